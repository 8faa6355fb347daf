use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::time::{Instant, sleep_until};

use crate::{Rate, SlowDown, pace::Pace};

/// Spaces requests evenly, first come first served. Clones share one schedule.
///
/// The default has no limit.
#[derive(Clone, Debug, Default)]
pub struct Pacer {
    limit: Option<Rate>,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    /// Only the first in line sleeps, so that a new rate applies to all who wait.
    line: tokio::sync::Mutex<()>,
    pace: Mutex<Pace>,
}

/// The right to send one request now.
#[derive(Debug)]
pub struct Turn {
    slow_downs_before: u64,
}

impl Pacer {
    /// Another handle on this schedule, with a limit of its own.
    pub fn with_limit(&self, limit: Option<Rate>) -> Self {
        Self {
            limit,
            shared: self.shared.clone(),
        }
    }

    /// Waits until a request may start.
    pub async fn turn(&self) -> Turn {
        let _first_in_line = self.shared.line.lock().await;
        while let Some(due) = self.due_later() {
            sleep_until(due).await;
        }
        Turn {
            slow_downs_before: self.pace().take_turn(self.limit, Instant::now()),
        }
    }

    /// The number of requests on this schedule that were answered with status 200.
    pub fn successes(&self) -> u64 {
        self.pace().successes()
    }

    pub(crate) fn succeeded(&self) {
        self.pace().succeeded();
    }

    pub(crate) fn slow_down(&self, refused: Turn, rule: SlowDown) {
        self.pace()
            .slow_down(self.limit, rule, refused.slow_downs_before);
    }

    fn due_later(&self) -> Option<Instant> {
        self.pace()
            .due(self.limit)
            .filter(|&due| due > Instant::now())
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.shared
            .pace
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
