//! How far a sync or a verification has come, for another task to show.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tokio::time::Instant;

use crate::Coverage;

/// May be read while a round runs. Clones share what they know.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<State>>);

/// A piece of work that is under way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Task {
    /// A table's name, or `connected accounts`.
    pub name: String,
    /// How long it has run.
    pub elapsed: Duration,
    /// How much of it is done, from 0 to 1, if its size is known.
    pub share: Option<f64>,
    /// For a list that is read from its newest record: how far back it has come.
    pub back_to: Option<Timestamp>,
}

#[derive(Debug, Default)]
struct State {
    rows: BTreeMap<String, u64>,
    tasks: BTreeMap<u64, Running>,
    next_id: u64,
    /// Stripe does not tell where a list ends, so the lists that have ended stand for the account's age.
    oldest_record: Option<Timestamp>,
}

#[derive(Debug)]
struct Running {
    name: String,
    started: Instant,
    size: Size,
}

#[derive(Debug)]
enum Size {
    Unknown,
    Items {
        done: usize,
        all: usize,
    },
    Times {
        left: Coverage,
        /// Times that turn out empty cost next to nothing, so they do not count as done.
        seconds_with_rows: i64,
        back_to: Option<Timestamp>,
    },
}

/// Shows its task until it is dropped.
pub(crate) struct TaskHandle {
    progress: Progress,
    id: u64,
}

impl Progress {
    /// The rows committed to each table that has had any, whether they were new or not.
    pub fn rows(&self) -> BTreeMap<String, u64> {
        self.state().rows.clone()
    }

    /// The tasks that are under way, oldest first.
    pub fn tasks(&self) -> Vec<Task> {
        let state = self.state();
        let task = |running: &Running| Task {
            name: running.name.clone(),
            elapsed: running.started.elapsed(),
            share: running.size.share(state.oldest_record),
            back_to: match running.size {
                Size::Times { back_to, .. } => back_to,
                _ => None,
            },
        };
        state.tasks.values().map(task).collect()
    }

    pub(crate) fn add_rows(&self, table: String, rows: usize) {
        *self.state().rows.entry(table).or_default() += rows as u64;
    }

    pub(crate) fn start(&self, name: &str) -> TaskHandle {
        self.start_sized(name, Size::Unknown)
    }

    pub(crate) fn start_items(&self, name: &str, all: usize) -> TaskHandle {
        self.start_sized(name, Size::Items { done: 0, all })
    }

    pub(crate) fn start_reading(&self, table: &str, times: &Coverage) -> TaskHandle {
        let size = Size::Times {
            left: times.clone(),
            seconds_with_rows: 0,
            back_to: None,
        };
        self.start_sized(table, size)
    }

    fn start_sized(&self, name: &str, size: Size) -> TaskHandle {
        let mut state = self.state();
        let id = state.next_id;
        state.next_id += 1;
        let running = Running {
            name: name.to_owned(),
            started: Instant::now(),
            size,
        };
        state.tasks.insert(id, running);
        TaskHandle {
            progress: self.clone(),
            id,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TaskHandle {
    pub(crate) fn finish_item(&self) {
        self.update(|size| {
            if let Size::Items { done, .. } = size {
                *done += 1;
            }
        });
    }

    pub(crate) fn finish_times(&self, times: &Coverage, had_rows: bool) {
        self.update(|size| {
            if let Size::Times {
                left,
                seconds_with_rows,
                ..
            } = size
            {
                if had_rows {
                    *seconds_with_rows += left.shared_with(times).seconds();
                }
                *left = left.without(times);
            }
        });
    }

    /// Notes the oldest of the records that a list has just given.
    pub(crate) fn reach(&self, oldest: Option<Timestamp>) {
        self.update(|size| {
            if let Size::Times { back_to, .. } = size {
                *back_to = earlier(*back_to, oldest);
            }
        });
    }

    fn update(&self, change: impl FnOnce(&mut Size)) {
        if let Some(running) = self.progress.state().tasks.get_mut(&self.id) {
            change(&mut running.size);
        }
    }
}

impl Drop for TaskHandle {
    fn drop(&mut self) {
        let mut state = self.progress.state();
        if let Some(Size::Times { back_to, .. }) = state.tasks.remove(&self.id).map(|it| it.size) {
            state.oldest_record = earlier(state.oldest_record, back_to);
        }
    }
}

impl Size {
    fn share(&self, oldest_record: Option<Timestamp>) -> Option<f64> {
        let (done, left) = match self {
            Self::Unknown => return None,
            Self::Items { done, all } => (*done as f64, all.saturating_sub(*done) as f64),
            Self::Times {
                left,
                seconds_with_rows,
                ..
            } => {
                let mut start = left.span()?.start;
                if start == Coverage::BEGINNING {
                    start = oldest_record?;
                }
                let left = left.within(&(start..Timestamp::MAX));
                (*seconds_with_rows as f64, left.seconds() as f64)
            }
        };
        (left > 0.0).then(|| done / (done + left))
    }
}

fn earlier(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn times(seconds: Range<i64>) -> Coverage {
        Coverage::from_iter([at(seconds.start)..at(seconds.end)])
    }

    fn shares(progress: &Progress) -> Vec<Option<f64>> {
        progress.tasks().iter().map(|task| task.share).collect()
    }

    #[test]
    fn empty_times_are_no_part_of_the_share() {
        let progress = Progress::default();
        let task = progress.start_reading("rows", &times(100..1000));
        task.finish_times(&times(100..600), false);
        task.finish_times(&times(600..700), true);
        assert_eq!(shares(&progress), [Some(0.25)]);
        drop(task);
        assert_eq!(progress.tasks(), []);
    }

    #[test]
    fn a_list_with_no_start_has_a_share_while_another_has_shown_that_the_account_is_older() {
        let progress = Progress::default();
        let charges = progress.start_reading("charges", &times(0..1000));
        charges.finish_times(&times(900..1000), true);
        assert_eq!(shares(&progress), [None]);

        progress
            .start_reading("payouts", &times(0..1000))
            .reach(Some(at(800)));
        assert_eq!(shares(&progress), [Some(0.5)]);

        charges.finish_times(&times(700..900), true);
        assert_eq!(shares(&progress), [None]);
    }
}
