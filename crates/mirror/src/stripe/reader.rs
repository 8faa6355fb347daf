//! Reads a group's objects from Stripe, by range or by id, each with its children.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    mem,
};

use futures_util::{
    Stream, StreamExt, TryStreamExt, future,
    stream::{self, BoxStream},
};
use paysluice_flow::Chunk;
use paysluice_json::Parser;
use paysluice_schema::Value;
use paysluice_store::{Archive, Select};
use paysluice_stripe::{Client, Object, Query, Reason, Resource, Retrieved, sync::Absence};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    cost::PAGE,
    group::ListGroup,
    ledger_check,
    objects::{Failure, MemberObjects, Objects, WithChildren},
    spans::{Span, Spans, time, times},
    tables::{self, present},
};
use crate::{Error, progress::TaskHandle};

/// How many ranges, ids or parents of one list are read at once. The client sets the real limit.
const AT_ONCE: usize = 20;

/// The most pages in one commit. Pages that are waiting share one, and none waits for another.
const PAGES_A_COMMIT: usize = 20;

/// How many pages of one range may wait for their objects' children. With one, each long invoice
/// would hold up the whole list for a round trip.
const PAGES_AT_ONCE: usize = 8;

/// The next part of a listing.
#[derive(Default)]
pub(super) struct ListedPages {
    pub(super) objects: Objects,
    /// The seconds whose last objects have now come.
    pub(super) complete: Spans,
    /// All that were listed in those seconds, in this part or an earlier one.
    listed: HashSet<String>,
    /// Its share of the allowance for reading ahead, which it gives back when it is dropped.
    pub(super) room: Vec<OwnedSemaphorePermit>,
}

impl ListedPages {
    pub(super) fn report_to(&self, task: &TaskHandle) {
        let found = &self.objects.found;
        task.finish_times(&self.complete.0, !found.is_empty());
        task.reach(
            found
                .iter()
                .filter_map(WithChildren::second)
                .min()
                .map(time),
        );
    }
}

/// A listing of several ranges. An error ends only its own range.
pub(super) type Listing = BoxStream<'static, Result<ListedPages, Error>>;

#[derive(Clone)]
pub(super) struct Reader {
    client: Client,
    resource: Resource,
    children: Vec<Resource>,
    reads_discounts: bool,
}

impl Reader {
    /// Reads a list without its children and discounts.
    pub(super) fn new(client: &Client, resource: Resource) -> Self {
        Self {
            client: client.clone(),
            resource,
            children: Vec::new(),
            reads_discounts: false,
        }
    }

    pub(super) fn of(client: &Client, group: &ListGroup) -> Self {
        Self {
            children: group.resources().skip(1).collect(),
            reads_discounts: group.keeps_discounts(),
            ..Self::new(client, group.resource)
        }
    }

    fn query(&self, resource: Resource) -> Query {
        let query = Query::new(resource).keeping_unreadable();
        match resource.has_tiers() || self.reads_discounts {
            true => query.with_details(),
            false => query,
        }
    }

    /// Lists these seconds, in no order.
    pub(super) fn list(&self, spans: &Spans) -> Listing {
        let lists: Vec<_> = spans.iter().map(|span| self.list_span(span)).collect();
        gather_pages(stream::iter(lists.into_iter().rev()).flatten_unordered(AT_ONCE))
    }

    /// Reads the list from its start until it reaches an object that is older than this second.
    pub(super) fn newest(&self, second: i64) -> BoxStream<'static, Result<Objects, Error>> {
        // Unlike `try_take_while`, this drops the list at its end, which stops it reading ahead.
        let list = self.client.list(self.query(self.resource));
        let objects = stream::try_unfold(list, move |mut list| async move {
            let is_new = |it: &Object| it.created.is_none_or(|it| it.as_second() >= second);
            Ok(list.try_next().await?.filter(is_new).map(|it| (it, list)))
        });
        let reader = self.clone();
        let complete = move |object| {
            let reader = reader.clone();
            async move { reader.complete(object).await }
        };
        let parents = objects.map_ok(complete).try_buffer_unordered(AT_ONCE);
        gather(parents, PAGES_A_COMMIT * PAGE, Objects::extend)
    }

    pub(super) fn fetch(&self, ids: Vec<String>) -> BoxStream<'static, Result<Objects, Error>> {
        let reader = self.clone();
        let one = move |id| {
            let reader = reader.clone();
            async move { reader.fetch_one(id).await }
        };
        let outcomes = stream::iter(ids).map(one).buffer_unordered(AT_ONCE);
        gather(outcomes, AT_ONCE, Objects::extend)
    }

    /// The ids that are stored in the part's complete seconds, but were not listed there.
    pub(super) async fn unlisted(
        &self,
        archive: &Archive,
        part: &ListedPages,
    ) -> Result<Vec<String>, Error> {
        let mut filters: Vec<_> = part
            .complete
            .iter()
            .map(|span| present().within("created", &times(&span)))
            .collect();
        if !self.resource.takes_created() && !filters.is_empty() {
            filters.push(present().is("created", Value::Null));
        }
        let (table, mut ids) = (tables::table(self.resource), Vec::new());
        for filter in filters {
            ids.extend(tables::select_ids(archive, Select::new(&table, filter)).await?);
        }
        ids.retain(|id| !part.listed.contains(id));
        Ok(ids)
    }

    fn list_span(&self, span: Span) -> Listing {
        let query = self.query(self.resource);
        let query = match query.within_seconds(Some(span.start), Some(span.end)) {
            Ok(query) => query,
            Err(invalid) => return stream::iter([Err(invalid.into())]).boxed(),
        };
        let with_seconds = |Chunk { rows, mark }: Chunk<Object>| {
            let covered = mark.map(|it| it.covered.start.as_second()..it.covered.end.as_second());
            (rows, covered.unwrap_or_default())
        };
        let end = stream::iter([Ok((Vec::new(), span.clone()))]);
        let pages = self.client.pages(query).map_ok(with_seconds).chain(end);
        let (reader, mut unfinished) = (self.clone(), Unfinished::new(span));
        let mut complete = move |(objects, covered): (Vec<Object>, Span)| {
            let (reader, part) = (reader.clone(), unfinished.part(&objects, &covered));
            let undated = unfinished.seconds_around(&objects, &part);
            async move { reader.complete_page(objects, part, undated).await }
        };
        // Pages leave in order, since each one's complete seconds count on those before it.
        let parts = pages.map(move |page| {
            let completing = page.map(&mut complete);
            async move { completing?.await }
        });
        let mut is_sound = true;
        parts
            .buffered(PAGES_AT_ONCE)
            .take_while(move |part| future::ready(mem::replace(&mut is_sound, part.is_ok())))
            .boxed()
    }

    /// An object that fails and has no time may lie in any of the seconds `undated`.
    async fn complete_page(
        &self,
        objects: Vec<Object>,
        mut part: ListedPages,
        undated: Span,
    ) -> Result<ListedPages, Error> {
        let parents: Vec<_> = objects.into_iter().map(|it| self.complete(it)).collect();
        let mut parents = stream::iter(parents).buffer_unordered(AT_ONCE);
        while let Some(parent) = parents.try_next().await? {
            part.objects.extend(parent);
        }
        for failure in part
            .objects
            .failed
            .iter_mut()
            .filter(|it| it.created.is_none())
        {
            failure.seconds = undated.clone();
        }
        Ok(part)
    }

    async fn fetch_one(&self, id: String) -> Result<Objects, Error> {
        let mut objects = Objects::default();
        match self
            .client
            .retrieve_as(&self.query(self.resource), &id)
            .await
        {
            Ok(Retrieved::Found(object)) => return self.complete(object).await,
            Ok(Retrieved::Deleted) => {
                objects.stubs.push(id.clone());
                objects.gone.push(id);
            }
            Ok(Retrieved::Gone) => objects.gone.push(id),
            Err(error) if self.resource == Resource::ACCOUNTS && error.status() == Some(403) => {
                objects.withdrawn.push(id);
            }
            Err(error) => objects.failed.push(failure(id, None, error)?),
        }
        Ok(objects)
    }

    /// Reads an object's children. If some cannot be read, the object and the others still count.
    async fn complete(&self, object: Object) -> Result<Objects, Error> {
        let (id, created) = (object.id.clone(), object.created.map(|it| it.as_second()));
        let mut objects = Objects::default();
        if let Err(error) = self.check(&object) {
            objects.failed.push(Failure {
                id,
                created,
                seconds: own_second(created),
                error,
                may_hit_all: false,
            });
            return Ok(objects);
        }
        let queries: Vec<_> = self
            .children
            .iter()
            .map(|&child| self.query(child))
            .collect();
        let lists = queries
            .iter()
            .map(|it| self.client.served_children(it, &object));
        let lists = future::join_all(Vec::from_iter(lists)).await;

        let mut members = vec![MemberObjects {
            objects: vec![object],
            is_complete: true,
        }];
        let mut first_error = None;
        for (&child, list) in self.children.iter().zip(lists) {
            let (listing, error) = match list {
                Ok(Some(children)) => listing(child, children),
                Ok(None) => (MemberObjects::default(), None),
                Err(error) => (MemberObjects::default(), Some(error)),
            };
            members.push(listing);
            first_error = first_error.or(error);
        }
        if let Some(error) = first_error {
            objects.failed.push(failure(id.clone(), created, error)?);
        }
        objects.found.push(WithChildren { id, members });
        Ok(objects)
    }

    /// Fails for an object that its table, or the ledger, could not take.
    fn check(&self, object: &Object) -> Result<(), Error> {
        match object.defect() {
            Some(defect) => Err(defect.into()),
            None if self.resource == Resource::BALANCE_TRANSACTIONS => {
                ledger_check::entry(&mut Parser::default(), None, &object.content).map(drop)
            }
            None => Ok(()),
        }
    }
}

fn own_second(created: Option<i64>) -> Span {
    created.map_or(0..0, |second| second..second + 1)
}

/// One object's failure, unless the key has stopped working.
fn failure(
    id: String,
    created: Option<i64>,
    error: paysluice_stripe::Error,
) -> Result<Failure, Error> {
    if error.reason() == Reason::BadCredentials {
        return Err(error.into());
    }
    Ok(Failure {
        id,
        created,
        seconds: own_second(created),
        may_hit_all: error.is_retryable() || error.is_withheld(),
        error: error.into(),
    })
}

/// The readable children of one parent, each under an id of its own, and why any is not readable.
fn listing(
    child: Resource,
    mut objects: Vec<Object>,
) -> (MemberObjects, Option<paysluice_stripe::Error>) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for object in &mut objects {
        let count = counts.entry(object.id.clone()).or_default();
        *count += 1;
        if *count > 1 {
            object.id = format!("{}#{count}", object.id);
        }
    }
    let defect = objects.iter().find_map(Object::defect);
    objects.retain(|object| object.defect().is_none());
    // If children of a kind that is never deleted are all missing, Stripe has only stopped serving them.
    let is_served = child.absence() != Absence::Never || !objects.is_empty();
    let listing = MemberObjects {
        objects,
        is_complete: is_served && defect.is_none(),
    };
    (listing, defect)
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

    /// The seconds in which an object of this page may lie that has no readable time: those that
    /// the page spans or completes.
    fn seconds_around(&self, page: &[Object], part: &ListedPages) -> Span {
        let times = page.iter().filter_map(|it| Some(it.created?.as_second()));
        let mut around = part.complete.clone();
        times.for_each(|second| around.add(second..second + 1));
        if around.is_empty() {
            around = self.seconds.clone();
        }
        let span = around.0.span().unwrap_or_default();
        span.start.as_second()..span.end.as_second()
    }

    /// The part for a page, as yet without its objects.
    fn part(&mut self, page: &[Object], covered: &Span) -> ListedPages {
        for object in page {
            let second = object.created.map(|time| time.as_second());
            self.listed
                .entry(second)
                .or_default()
                .push(object.id.clone());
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
        ListedPages {
            complete,
            listed,
            ..ListedPages::default()
        }
    }
}

pub(super) fn gather_pages(
    parts: impl Stream<Item = Result<ListedPages, Error>> + Send + 'static,
) -> Listing {
    gather(parts, PAGES_A_COMMIT, |all: &mut ListedPages, part| {
        all.objects.extend(part.objects);
        all.complete.add_all(&part.complete);
        all.listed.extend(part.listed);
        all.room.extend(part.room);
    })
}

/// Joins the items that are ready together. Errors come after them.
fn gather<T: Send + 'static, All: Default + Send + 'static>(
    items: impl Stream<Item = Result<T, Error>> + Send + 'static,
    most: usize,
    add: fn(&mut All, T),
) -> BoxStream<'static, Result<All, Error>> {
    let join = move |ready: Vec<Result<T, Error>>| {
        let (mut all, mut errors) = (None, Vec::new());
        for item in ready {
            match item {
                Ok(item) => add(all.get_or_insert_default(), item),
                Err(error) => errors.push(Err(error)),
            }
        }
        stream::iter(all.map(Ok).into_iter().chain(errors))
    };
    items.ready_chunks(most).flat_map(join).boxed()
}
