use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::time::{Instant, sleep_until};

use crate::{Rate, SlowDown, pace::Pace};

/// Spaces requests evenly, first come first served. Clones share one schedule.
///
/// The default has no limit.
#[derive(Clone, Debug, Default)]
pub struct Pacer {
    /// The schedule that all requests keep to.
    overall: LimitedSchedule,
    /// A second schedule to keep to, which only the requests to one endpoint share.
    endpoint: Option<LimitedSchedule>,
    endpoints: Arc<Mutex<HashMap<String, Arc<Schedule>>>>,
}

#[derive(Clone, Debug, Default)]
struct LimitedSchedule {
    limit: Option<Rate>,
    schedule: Arc<Schedule>,
}

#[derive(Debug, Default)]
struct Schedule {
    /// Only the first in line sleeps, so that a new rate applies to all who wait.
    queue: tokio::sync::Mutex<()>,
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
        let mut pacer = self.clone();
        pacer.overall.limit = limit;
        pacer
    }

    /// Waits until a request may start.
    pub async fn turn(&self) -> Turn {
        // An endpoint that has to wait does so in its own line, where it holds up no other.
        let _first_of_endpoint = match &self.endpoint {
            Some(endpoint) => Some(endpoint.wait().await),
            None => None,
        };
        let _first_in_line = self.overall.wait().await;
        let now = Instant::now();
        let take_turn = |it: &LimitedSchedule| it.pace().take_turn(it.limit, now);
        if let Some(endpoint) = &self.endpoint {
            take_turn(endpoint);
        }
        Turn {
            slow_downs_before: take_turn(&self.overall),
        }
    }

    /// The number of requests on this schedule that were answered with status 200.
    pub fn successes(&self) -> u64 {
        self.overall.pace().successes()
    }

    pub(crate) fn endpoint(&self, name: &str, limit: Option<Rate>) -> Self {
        let mut endpoints = lock(&self.endpoints);
        let schedule = endpoints.entry(name.to_owned()).or_default().clone();
        Self {
            endpoint: Some(LimitedSchedule { limit, schedule }),
            ..self.clone()
        }
    }

    pub(crate) fn succeeded(&self) {
        self.overall.pace().succeeded();
    }

    /// Slows down every endpoint.
    pub(crate) fn slow_down(&self, refused: Turn, mut rule: SlowDown) {
        if let Some(Rate(limit)) = self.endpoint.as_ref().and_then(|it| it.limit) {
            rule.usual_rate = rule.usual_rate.min(limit);
        }
        let mut pace = self.overall.pace();
        pace.slow_down(self.overall.limit, rule, refused.slow_downs_before);
    }
}

impl LimitedSchedule {
    /// Waits to be first in line and due.
    async fn wait(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let first_in_line = self.schedule.queue.lock().await;
        while let Some(due) = self.due_later() {
            sleep_until(due).await;
        }
        first_in_line
    }

    fn due_later(&self) -> Option<Instant> {
        self.pace()
            .due(self.limit)
            .filter(|&due| due > Instant::now())
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        lock(&self.schedule.pace)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
