//! Reads a family's objects from Stripe, by range or by id, each with its children.

use std::collections::{BTreeMap, HashSet};

use futures_util::{
    Stream, StreamExt, TryStreamExt, future,
    stream::{self, BoxStream},
};
use paysluice_flow::Chunk;
use paysluice_schema::Value;
use paysluice_store::{Archive, Select};
use paysluice_stripe::{Client, Object, Query, Resource, Retrieved};

use super::{
    cost::PAGE,
    spans::{Span, Spans, times},
    tables::{self, present},
};
use crate::Error;

/// How many ranges, ids or parents of one list are read at once. The client sets the real limit.
const AT_ONCE: usize = 20;

/// The most pages in one commit. Pages that are waiting share one, and none waits for another.
const PAGES_A_COMMIT: usize = 20;

/// Why the work on one family ended early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error(transparent)]
    Stripe(#[from] paysluice_stripe::Error),
    #[error(transparent)]
    Other(#[from] Error),
}

impl Stop {
    /// Whether the key may not read the list, or the account or server lacks it.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Stripe(error) if error.is_withheld())
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Stripe(error) => error.into(),
            Stop::Other(error) => error,
        }
    }
}

/// A top-level object with all its children.
#[derive(Clone)]
pub(super) struct Whole {
    pub(super) id: String,
    /// The objects for each member of the family. The first has only the object itself.
    pub(super) members: Vec<Vec<Object>>,
}

impl Whole {
    pub(super) fn object(&self) -> Option<&Object> {
        self.members.first()?.first()
    }

    pub(super) fn second(&self) -> Option<i64> {
        Some(self.object()?.created?.as_second())
    }
}

/// The next part of a listing.
#[derive(Default)]
pub(super) struct Piece {
    pub(super) found: Vec<Whole>,
    /// The seconds whose last objects have now come.
    pub(super) complete: Spans,
    /// All that were listed in those seconds, in this piece or an earlier one.
    listed: HashSet<String>,
}

/// What fetching some ids gave.
#[derive(Default)]
pub(super) struct Fetched {
    pub(super) found: Vec<Whole>,
    pub(super) gone: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Reader {
    client: Client,
    resource: Resource,
    children: Vec<Resource>,
}

impl Reader {
    pub(super) fn new(
        client: &Client,
        resource: Resource,
        members: impl Iterator<Item = Resource>,
    ) -> Self {
        Self {
            client: client.clone(),
            resource,
            children: members.filter(|member| *member != resource).collect(),
        }
    }

    /// Lists these seconds, in no order.
    pub(super) fn list(&self, spans: &Spans) -> BoxStream<'static, Result<Piece, Stop>> {
        let lists: Vec<_> = spans.iter().map(|span| self.list_span(span)).collect();
        let pieces = stream::iter(lists.into_iter().rev()).flatten_unordered(AT_ONCE);
        gather(pieces, PAGES_A_COMMIT, |all: &mut Piece, piece| {
            all.found.extend(piece.found);
            all.complete.add_all(&piece.complete);
            all.listed.extend(piece.listed);
        })
    }

    /// Reads the list from its start until it reaches an object that is older than this second.
    pub(super) fn newest(&self, second: i64) -> BoxStream<'static, Result<Vec<Whole>, Stop>> {
        // Unlike `try_take_while`, this drops the list at its end, which stops it reading ahead.
        let list = self.client.list(Query::new(self.resource));
        let objects = stream::try_unfold(list, move |mut list| async move {
            let is_new = |it: &Object| it.created.is_none_or(|it| it.as_second() >= second);
            Ok(list.try_next().await?.filter(is_new).map(|it| (it, list)))
        });
        let reader = self.clone();
        let complete = move |object| {
            let reader = reader.clone();
            async move { reader.complete(object).await }
        };
        let wholes = objects.map_ok(complete).try_buffer_unordered(AT_ONCE);
        gather(wholes, PAGES_A_COMMIT * PAGE, Vec::push)
    }

    pub(super) fn fetch(&self, ids: Vec<String>) -> BoxStream<'static, Result<Fetched, Stop>> {
        let reader = self.clone();
        let one = move |id: String| {
            let reader = reader.clone();
            async move {
                Ok(match reader.client.retrieve(reader.resource, &id).await? {
                    Retrieved::Found(object) => Ok(reader.complete(object).await?),
                    Retrieved::Deleted | Retrieved::Gone => Err(id),
                })
            }
        };
        let outcomes = stream::iter(ids).map(one).buffer_unordered(AT_ONCE);
        gather(
            outcomes,
            AT_ONCE,
            |all: &mut Fetched, outcome| match outcome {
                Ok(whole) => all.found.push(whole),
                Err(id) => all.gone.push(id),
            },
        )
    }

    /// The ids that are stored in the piece's complete seconds, but were not listed there.
    pub(super) async fn unlisted(
        &self,
        archive: &Archive,
        piece: &Piece,
    ) -> Result<Vec<String>, Error> {
        let mut filters: Vec<_> = (piece.complete.iter())
            .map(|span| present().within("created", &times(&span)))
            .collect();
        if !self.resource.takes_created() && !filters.is_empty() {
            filters.push(present().is("created", Value::Null));
        }
        let (table, mut ids) = (tables::table(self.resource), Vec::new());
        for filter in filters {
            ids.extend(tables::select_ids(archive, Select::new(&table, filter)).await?);
        }
        ids.retain(|id| !piece.listed.contains(id));
        Ok(ids)
    }

    fn list_span(&self, span: Span) -> BoxStream<'static, Result<Piece, Stop>> {
        let mut query = Query::new(self.resource);
        if let Err(invalid) = (query.created_gte(span.start)).and_then(|it| it.created_lt(span.end))
        {
            return stream::iter([Err(Error::from(invalid).into())]).boxed();
        }
        let with_seconds = |Chunk { rows, mark }: Chunk<Object>| {
            let covered = mark.map(|it| it.covered.start.as_second()..it.covered.end.as_second());
            (rows, covered.unwrap_or_default())
        };
        let end = stream::iter([Ok((Vec::new(), span.clone()))]);
        let pages = self.client.pages(query).map_ok(with_seconds).chain(end);
        let start = (self.clone(), pages.boxed(), Unfinished::new(span));
        stream::try_unfold(start, |(reader, mut pages, mut unfinished)| async move {
            let Some((objects, covered)) = pages.try_next().await? else {
                return Ok(None);
            };
            let wholes: Vec<_> = objects.into_iter().map(|it| reader.complete(it)).collect();
            let found = stream::iter(wholes)
                .buffer_unordered(AT_ONCE)
                .try_collect()
                .await?;
            let piece = unfinished.piece(found, &covered);
            Ok(Some((piece, (reader, pages, unfinished))))
        })
        .boxed()
    }

    async fn complete(&self, object: Object) -> Result<Whole, Stop> {
        let children = self
            .children
            .iter()
            .map(|&it| self.client.children(it, &object));
        let mut members = future::try_join_all(children).await?;
        let id = object.id.clone();
        members.insert(0, vec![object]);
        Ok(Whole { id, members })
    }
}

/// The seconds of a listing that are not complete yet, and what has been listed in them.
struct Unfinished {
    seconds: Spans,
    listed: BTreeMap<Option<i64>, Vec<String>>,
}

impl Unfinished {
    fn new(span: Span) -> Self {
        Self {
            seconds: span.into(),
            listed: BTreeMap::new(),
        }
    }

    fn piece(&mut self, found: Vec<Whole>, covered: &Span) -> Piece {
        for whole in &found {
            self.listed
                .entry(whole.second())
                .or_default()
                .push(whole.id.clone());
        }
        let complete = self.seconds.within(covered);
        self.seconds = self.seconds.without(&complete);
        let mut listed = HashSet::new();
        if !complete.is_empty() {
            let seconds = self.listed.range(Some(covered.start)..Some(covered.end));
            // Objects with no time are in every range.
            let done: Vec<_> = seconds.map(|(second, _)| *second).chain([None]).collect();
            listed.extend(
                done.iter()
                    .filter_map(|it| self.listed.remove(it))
                    .flatten(),
            );
        }
        Piece {
            found,
            complete,
            listed,
        }
    }
}

/// Joins the items that are ready together. Those before an error still come, ahead of it.
fn gather<T: Send + 'static, All: Default + Send + 'static>(
    items: impl Stream<Item = Result<T, Stop>> + Send + 'static,
    most: usize,
    add: fn(&mut All, T),
) -> BoxStream<'static, Result<All, Stop>> {
    let join = move |ready: Vec<Result<T, Stop>>| {
        let (mut all, mut failure) = (None, None);
        for item in ready {
            match item {
                Ok(item) => add(all.get_or_insert_default(), item),
                Err(stop) => {
                    failure = Some(Err(stop));
                    break;
                }
            }
        }
        stream::iter(all.map(Ok).into_iter().chain(failure))
    };
    items.ready_chunks(most).flat_map(join).boxed()
}
