//! Keeps a listing going while its last pages are being committed.
//!
//! A database that falls behind then gets many pages in one commit, which costs it far less for each.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::{
    sync::{Semaphore, mpsc},
    task::JoinSet,
};

use super::reader::{ListedPages, Listing, gather_pages};

/// The most content that waits for the database or is on its way there.
const BYTES: u32 = 12 << 20;

/// Clones share one allowance, so it holds for any number of lists and accounts.
#[derive(Clone)]
pub(super) struct ReadAhead(Arc<Semaphore>);

impl ReadAhead {
    pub(super) fn new() -> Self {
        Self(Arc::new(Semaphore::new(BYTES as usize)))
    }

    pub(super) fn of(&self, mut listing: Listing) -> Listing {
        let (allowance, (sender, mut receiver)) = (Arc::clone(&self.0), mpsc::unbounded_channel());
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Some(mut part) = listing.next().await {
                if let Ok(part) = &mut part {
                    let room = Arc::clone(&allowance).acquire_many_owned(weight(part));
                    part.room.extend(room.await);
                }
                let _ = sender.send(Some(part));
            }
            let _ = sender.send(None);
        });
        let parts = stream::poll_fn(move |context| {
            // Dropping the stream ends the task.
            let _task = &task;
            // A listing that breaks off must not pass for a complete one.
            let lost = || {
                Some(Err(crate::Error::failed(
                    "the read of Stripe stopped before its end",
                )))
            };
            receiver
                .poll_recv(context)
                .map(|sent| sent.unwrap_or_else(lost))
        });
        gather_pages(parts)
    }
}

fn weight(part: &ListedPages) -> u32 {
    let objects = part.objects.found.iter().flat_map(|parent| parent.all());
    let bytes: usize = objects.map(paysluice_stripe::Object::bytes).sum();
    u32::try_from(bytes).map_or(BYTES, |bytes| bytes.min(BYTES))
}
