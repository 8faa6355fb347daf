//! Fetches concurrently and yields in order, in bounded memory.
//!
//! A [`Plan`] makes the decisions and does no I/O, a [`Fetch`] does the I/O and makes none, and
//! [`run`] joins them.

use std::{
    future::poll_fn,
    task::{Poll, ready},
};

use futures_util::{
    FutureExt, Stream, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use tokio::{sync::mpsc, task::JoinSet};

/// The bytes of rows that a read may hold back until the rows before them have been yielded.
const BUFFER_BYTES: usize = 54 << 20;

/// How much of the reorder buffer is taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fill(f64);

impl Fill {
    /// The fill when this many bytes are held back or under way.
    pub fn of(bytes: usize) -> Self {
        Self(bytes as f64 / BUFFER_BYTES as f64)
    }

    /// From 0, empty, to 1, full.
    pub fn share(self) -> f64 {
        self.0
    }

    /// Whether only a request for the very next rows of the output may be made.
    pub fn is_full(self) -> bool {
        self.0 >= 1.0
    }
}

/// The decisions of one read: what to ask for next, and which rows may be yielded.
pub trait Plan: Send + 'static {
    /// One thing to fetch.
    type Request: Send + 'static;
    /// What fetching it gives. It tells which request it answers.
    type Reply: Send + 'static;
    /// What the read yields.
    type Item: Send + 'static;
    /// What ends the read early.
    type Error: Send + 'static;

    /// The bytes of the rows that it holds, and those expected from the requests under way.
    fn held_bytes(&self) -> usize;

    /// Whether [`Plan::next_request`] would give a request.
    ///
    /// With a full buffer it must allow a request that the next item waits for, and no other.
    fn has_request(&self, fill: Fill) -> bool;

    /// The most useful request, now that one may be sent.
    fn next_request(&mut self, fill: Fill) -> Option<Self::Request>;

    /// Takes a reply. Replies come in any order.
    ///
    /// # Errors
    /// If the read cannot go on.
    fn accept(&mut self, reply: Self::Reply) -> Result<(), Self::Error>;

    /// The next item of the output, if all before it have been taken.
    fn pop(&mut self) -> Option<Self::Item>;

    /// Whether every item has been taken.
    fn is_complete(&self) -> bool;
}

/// The I/O of one read.
pub trait Fetch<P: Plan>: Clone + Send + 'static {
    /// The right to send one request.
    type Turn: Send + 'static;

    /// Waits until a request may be sent.
    fn turn(self) -> impl Future<Output = Result<Self::Turn, P::Error>> + Send;

    /// Sends a request, with its retries.
    fn fetch(
        self,
        request: P::Request,
        turn: Self::Turn,
    ) -> impl Future<Output = Result<P::Reply, P::Error>> + Send;

    /// The error for a read that stopped short with no other cause, as when its runtime shuts down.
    fn lost() -> P::Error;
}

/// Carries out `plan` with at most `concurrency` requests under way.
///
/// The work runs on tasks of its own from the first poll, so that a slow consumer makes no request
/// time out. Dropping the stream aborts them. The stream ends after its first error.
pub fn run<P: Plan, F: Fetch<P>>(
    plan: P,
    fetch: F,
    concurrency: usize,
) -> BoxStream<'static, Result<P::Item, P::Error>> {
    let start = async move {
        let (output, items) = mpsc::channel(1);
        let mut driver = JoinSet::new();
        driver.spawn(drive(plan, fetch, concurrency, output));
        items_then_outcome(items, driver, F::lost)
    };
    start.flatten_stream().fuse().boxed()
}

fn items_then_outcome<T, E: 'static>(
    mut items: mpsc::Receiver<T>,
    mut driver: JoinSet<Result<(), E>>,
    lost: fn() -> E,
) -> impl Stream<Item = Result<T, E>> {
    stream::poll_fn(move |cx| {
        if let Some(item) = ready!(items.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(item)));
        }
        Poll::Ready(match ready!(driver.poll_join_next(cx)) {
            None | Some(Ok(Ok(()))) => None,
            Some(Ok(Err(error))) => Some(Err(error)),
            Some(Err(_)) => Some(Err(lost())),
        })
    })
}

async fn drive<P: Plan, F: Fetch<P>>(
    mut plan: P,
    fetch: F,
    concurrency: usize,
    output: mpsc::Sender<P::Item>,
) -> Result<(), P::Error> {
    let mut under_way = JoinSet::new();
    let mut next_item = None;
    // Kept across rounds, so that it keeps its place in the pacer's line.
    let mut turn: Option<BoxFuture<'static, _>> = None;
    loop {
        next_item = next_item.or_else(|| plan.pop());
        let fill = Fill::of(plan.held_bytes());
        // While the consumer is behind, no request is urgent enough to exceed the buffer.
        let stalled = next_item.is_some() && fill.is_full();
        if stalled || under_way.len() >= concurrency.max(1) || !plan.has_request(fill) {
            turn = None;
        } else if turn.is_none() {
            turn = Some(fetch.clone().turn().boxed());
        }

        let wants_turn = turn.is_some();
        let next_turn = poll_fn(|cx| turn.as_mut().map_or(Poll::Pending, |it| it.poll_unpin(cx)));
        tokio::select! {
            biased;
            room = output.reserve(), if next_item.is_some() => match (room, next_item.take()) {
                (Ok(room), Some(item)) => room.send(item),
                _ => return Ok(()),
            },
            Some(reply) = under_way.join_next() => plan.accept(reply.map_err(|_| F::lost())??)?,
            granted = next_turn, if wants_turn => {
                turn = None;
                if let Some(request) = plan.next_request(fill) {
                    under_way.spawn(fetch.clone().fetch(request, granted?));
                }
            }
            else => return if plan.is_complete() { Ok(()) } else { Err(F::lost()) },
        }
    }
}
