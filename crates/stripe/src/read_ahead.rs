//! Several accounts' reads, under way at once, whose output comes one account after another.
//!
//! Most connected accounts fit in one page, so reading them one at a time would make one request
//! a round trip. The accounts behind the current one are therefore read ahead, but only within a
//! part of the buffer: if they could fill it, the current one would be left with a single cursor.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use futures_util::{StreamExt, stream};
use paysluice_flow::{Error, Event, Events};

use crate::Client;

/// The part of the buffer for rows whose account's turn has not come.
const AHEAD_BYTES: usize = 16 << 20;
/// Accounts with no rows take none of those bytes, so their number needs a limit of its own.
const AHEAD_ACCOUNTS: usize = 500;
/// More than any buffer holds. A read that finds its buffer full uses one cursor, and stops while
/// nobody takes its pages.
const WHOLE_BUFFER: usize = 1 << 30;

/// The read of one account.
pub(crate) struct AccountRead {
    /// What has not arrived yet, until the read ends.
    rest: Option<Events>,
    arrived: VecDeque<Result<Event, Error>>,
    /// The bytes that this read believes the buffer to hold: its own, and `taken_by_others`.
    buffer: Arc<AtomicUsize>,
    taken_by_others: usize,
}

impl AccountRead {
    /// What `read` yields with a clone of `client` whose room in the buffer is given out here.
    pub(crate) fn new(client: &Client, read: impl FnOnce(&Client) -> Events) -> Self {
        let buffer = Arc::new(AtomicUsize::new(WHOLE_BUFFER));
        let mut client = client.clone();
        Arc::make_mut(&mut client.shared).held_bytes = buffer.clone();
        Self {
            rest: Some(read(&client)),
            arrived: VecDeque::new(),
            buffer,
            taken_by_others: WHOLE_BUFFER,
        }
    }

    fn set_taken_by_others(&mut self, bytes: usize) {
        self.buffer.fetch_add(bytes, Relaxed);
        self.buffer.fetch_sub(self.taken_by_others, Relaxed);
        self.taken_by_others = bytes;
    }

    /// Takes the next event in, if there is one now, and gives its size.
    fn receive(&mut self, cx: &mut Context<'_>) -> Option<usize> {
        match self.rest.as_mut()?.poll_next_unpin(cx) {
            Poll::Ready(Some(event)) => {
                let size = bytes(&event);
                self.arrived.push_back(event);
                Some(size)
            }
            Poll::Ready(None) => {
                self.rest = None;
                None
            }
            Poll::Pending => None,
        }
    }
}

/// The events of all `reads` in their order, up to the first error, with `at_once` of them under way.
pub(crate) fn in_order(
    reads: impl Iterator<Item = Result<AccountRead, Error>> + Send + 'static,
    at_once: usize,
) -> Events {
    let mut queue = Some(Queue {
        unstarted: reads.fuse(),
        started: VecDeque::new(),
        at_once,
        arrived_bytes: 0,
    });
    stream::poll_fn(move |cx| {
        let next = queue
            .as_mut()
            .map_or(Poll::Ready(None), |it| it.poll_next(cx));
        if let Poll::Ready(Some(Err(_))) = next {
            // Dropping the other reads stops their requests.
            queue = None;
        }
        next
    })
    .boxed()
}

struct Queue<Reads> {
    unstarted: Reads,
    /// The first is the current one.
    started: VecDeque<AccountRead>,
    at_once: usize,
    arrived_bytes: usize,
}

impl<Reads: Iterator<Item = Result<AccountRead, Error>>> Queue<Reads> {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Event, Error>>> {
        loop {
            self.advance(cx)?;
            let Some(current) = self.started.front_mut() else {
                return Poll::Ready(None);
            };
            if let Some(event) = current.arrived.pop_front() {
                self.arrived_bytes -= bytes(&event);
                return Poll::Ready(Some(event));
            }
            if current.rest.is_some() {
                return Poll::Pending;
            }
            self.started.pop_front();
        }
    }

    /// Takes in what has arrived. Room goes to the nearest accounts first, and then to new ones.
    fn advance(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        let mut under_way = 0;
        for place in 0..AHEAD_ACCOUNTS {
            let has_room = under_way < self.at_once && self.arrived_bytes < AHEAD_BYTES;
            if place == self.started.len() && has_room {
                self.started.extend(self.unstarted.next().transpose()?);
            }
            let Some(read) = self.started.get_mut(place) else {
                break;
            };
            if place > 0 {
                while self.arrived_bytes < AHEAD_BYTES
                    && let Some(size) = read.receive(cx)
                {
                    self.arrived_bytes += size;
                }
            } else {
                // The current read gets the rest of the buffer, and keeps its pages until they are due.
                read.set_taken_by_others(self.arrived_bytes);
                if read.arrived.is_empty() {
                    self.arrived_bytes += read.receive(cx).unwrap_or(0);
                }
            }
            under_way += usize::from(read.rest.is_some());
        }
        Ok(())
    }
}

/// About how much memory an event takes. Nearly all of it is the objects' JSON.
fn bytes(event: &Result<Event, Error>) -> usize {
    match event {
        Ok(Event::Batch(batch)) => {
            let cells = batch.len() * batch.columns().len();
            batch.text_bytes() + cells * size_of::<String>()
        }
        _ => 0,
    }
}
