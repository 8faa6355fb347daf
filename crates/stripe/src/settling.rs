//! When a range can be read whole. Stripe lists a new object some time after its `created`.

use jiff::{SignedDuration, Timestamp};

use crate::{Error, Resource, error::Cause};

/// A read that would have to wait longer fails, and says when to come back.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(1);

#[doc(hidden)]
impl Resource {
    /// The time from which Stripe lists all objects of the range from `since` to `until`.
    ///
    /// A range with no end takes what is there, and only has to have begun.
    pub fn ready_at(self, since: Option<Timestamp>, until: Option<Timestamp>) -> Option<Timestamp> {
        let settled = |end: Timestamp| end.checked_add(self.lateness()).unwrap_or(Timestamp::MAX);
        until.map(settled).or(since)
    }
}

/// Waits until it is `ready_at` by Stripe's clock, which says `now`.
///
/// # Errors
/// One that is worth retrying, at once, if that is over a minute away.
pub async fn wait_until(ready_at: Timestamp, now: Timestamp) -> Result<(), Error> {
    let wait = ready_at.duration_since(now);
    if wait > LONGEST_WAIT {
        return Err(not_ready(ready_at));
    }
    if wait.is_positive() {
        tracing::info!(
            "Waiting {} s, since Stripe lists new objects late",
            wait.as_secs()
        );
        tokio::time::sleep(wait.unsigned_abs()).await;
    }
    Ok(())
}

pub(crate) fn not_ready(ready_at: Timestamp) -> Error {
    Error {
        gave_up_after: Some(1),
        ..Error::new(Cause::NotReady(ready_at), None)
    }
}
