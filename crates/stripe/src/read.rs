//! Reads a whole resource from its parts: the children of each of its parents, or its passes.
//!
//! A pass is one walk through a list with fixed parameters. Some lists need two, such as one for
//! active prices and one for inactive ones.

use std::collections::{HashSet, VecDeque};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use paysluice_flow::{Chunk, Layout};

use crate::{
    Chunks, Client, Error, Object, Query, Resource, emitted::EmittedRange, object::ReadOptions,
    plan::Order, query::Span,
};

impl Client {
    pub(crate) fn read(&self, query: Query, layout: Layout, order: Order) -> Chunks {
        let spec = query.resource.0;
        if let Some(parent) = spec.parent {
            return self.read_children(query, parent.resource, layout);
        }
        let options = self.read_options(&query, layout);
        let walk = |pass, order| self.walk(&query, pass, options.clone(), order);
        match spec.passes {
            [pass] if spec.takes_created => walk(pass, order),
            passes => {
                let walks = passes.iter().map(|pass| walk(pass, Order::NewestFirst));
                with_marks(
                    newest_first(walks.collect()),
                    query.created,
                    spec.takes_created,
                )
            }
        }
    }

    pub(crate) fn read_options(&self, query: &Query, layout: Layout) -> ReadOptions {
        ReadOptions {
            layout,
            redact_secrets: self.config.redact_secrets == Some(true),
            ..ReadOptions::of(query)
        }
    }

    fn read_children(&self, mut query: Query, parent: Resource, layout: Layout) -> Chunks {
        let (range, has_own_time) = (query.created, query.resource.0.time.is_some());
        let mut parents = Query::new(parent);
        parents.skips_columns = true;
        parents.ready_at = query.ready_at.take();
        // A child's own time says nothing of its parent's: a card may be saved before its customer exists.
        if !has_own_time {
            parents.created = range;
        }
        let client = self.clone();
        let children = self
            .list(parents)
            .map_ok(move |parent| {
                let (client, query) = (client.clone(), query.clone());
                async move { client.nested(&query, layout, &parent).await }
            })
            .try_buffered(self.config.concurrency)
            .try_ready_chunks(100)
            .map_ok(|children| children.into_iter().flatten().flatten().collect())
            .map_err(|failure| failure.1);
        with_marks(children, range, !has_own_time && parent.takes_created())
    }
}

/// Keeps the objects in `range`, and those without a time, and says how far they are complete.
fn with_marks(
    pieces: impl Stream<Item = Result<Vec<Object>, Error>> + Send + 'static,
    range: Span,
    is_newest_first: bool,
) -> Chunks {
    let start = Some((pieces.boxed(), EmittedRange::new(range)));
    stream::try_unfold(start, move |state| async move {
        let Some((mut pieces, mut emitted)) = state else {
            return Ok(None);
        };
        let Some(mut rows) = pieces.try_next().await? else {
            let (rows, mark) = (Vec::new(), emitted.mark(true));
            return Ok(Some((Chunk { rows, mark }, None)));
        };
        rows.retain(|object| object.second().is_none_or(|it| range.contains(it)));
        emitted.note(&rows);
        let mark = emitted.mark(false).filter(|_| is_newest_first);
        Ok(Some((Chunk { rows, mark }, Some((pieces, emitted)))))
    })
    .fuse()
    .boxed()
}

/// Merges passes that each come newest first. An object that moved from one to another comes once.
fn newest_first(passes: Vec<Chunks>) -> impl Stream<Item = Result<Vec<Object>, Error>> {
    let merger = Merger {
        passes: passes.into_iter().map(|it| (it, VecDeque::new())).collect(),
        second: None,
        ids_in_second: HashSet::new(),
    };
    stream::try_unfold(merger, |mut merger| async move {
        merger.refill().await?;
        Ok((!merger.passes.is_empty()).then(|| (merger.take(), merger)))
    })
}

struct Merger {
    /// The passes that have not ended, each with the objects that it has given and that are not merged yet.
    passes: Vec<(Chunks, VecDeque<Object>)>,
    /// The second of the latest object. Only within one second can an object come twice.
    second: Option<i64>,
    ids_in_second: HashSet<String>,
}

impl Merger {
    async fn refill(&mut self) -> Result<(), Error> {
        for (pass, waiting) in &mut self.passes {
            while waiting.is_empty() {
                match pass.try_next().await? {
                    Some(chunk) => waiting.extend(chunk.rows),
                    None => break,
                }
            }
        }
        self.passes.retain(|(_, waiting)| !waiting.is_empty());
        Ok(())
    }

    /// The newest objects, up to where one pass has to be asked for more.
    fn take(&mut self) -> Vec<Object> {
        let mut objects = Vec::new();
        while self.passes.iter().all(|(_, waiting)| !waiting.is_empty()) {
            let queues = self.passes.iter_mut().rev().map(|(_, waiting)| waiting);
            let newest = queues.max_by_key(|waiting| waiting.front().map(Object::second));
            let Some(object) = newest.and_then(VecDeque::pop_front) else {
                break;
            };
            if self.second != object.second() {
                self.second = object.second();
                self.ids_in_second.clear();
            }
            if self.ids_in_second.insert(object.id.clone()) {
                objects.push(object);
            }
        }
        objects
    }
}
