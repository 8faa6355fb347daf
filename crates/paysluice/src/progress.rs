//! A progress bar on a terminal, and a plain line now and then elsewhere.

use std::{convert::Infallible, time::Duration};

use indicatif::{HumanCount, HumanDuration, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use paysluice_flow::{Mark, Monitor};
use paysluice_mirror::Task;
use serde_json::json;
use tokio::time::sleep;

use crate::terminal::{Message, Terminal};

const REDRAW_EVERY: Duration = Duration::from_millis(200);
const LINE_EVERY: Duration = Duration::from_secs(5);
const BAR_STEPS: u64 = 1000;

/// How far a command has come.
#[derive(Default)]
pub(crate) struct Status {
    /// The source or table that is being worked on.
    name: String,
    /// The rows of the whole command so far, and what was done with them.
    rows: Option<(u64, &'static str)>,
    share: Option<f64>,
    elapsed: Duration,
    /// Stands in for the share where the start of a history is not known.
    back_to: Option<Timestamp>,
}

impl Status {
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn of_pipeline(monitor: &Monitor) -> Option<Self> {
        let source = monitor.sources().pop()?;
        Some(Self {
            name: source.name,
            rows: Some((source.rows, "read")),
            share: source.mark.as_ref().and_then(Mark::share),
            elapsed: source.elapsed,
            back_to: source.mark.map(|mark| mark.covered.start),
        })
    }

    /// Tables are read side by side, so it shows the one that will take longest.
    pub(crate) fn of_round(progress: &paysluice_mirror::Progress) -> Self {
        let rows = progress.rows().values().sum();
        let tasks = progress.tasks().into_iter().map(Self::of_task);
        let slowest = tasks.max_by_key(|it| (it.rough_time_left(), it.elapsed));
        Self {
            rows: (rows > 0).then_some((rows, "in all")),
            ..slowest.unwrap_or_else(|| Self::named("Looking for changes"))
        }
    }

    fn of_task(task: Task) -> Self {
        Self {
            name: task.name,
            rows: None,
            share: task.share,
            elapsed: task.elapsed,
            back_to: task.back_to,
        }
    }

    pub(crate) fn of_publish(progress: &paysluice_lake::Progress) -> Option<Self> {
        let table = progress.writing()?;
        let is_under_way = table.rows_written < table.rows_due;
        Some(Self {
            name: table.table,
            rows: Some((progress.rows_written(), "written in all")),
            share: is_under_way.then(|| table.rows_written as f64 / table.rows_due as f64),
            elapsed: table.started.elapsed(),
            back_to: None,
        })
    }

    fn rough_time_left(&self) -> Option<Duration> {
        let share = self.share?;
        Duration::try_from_secs_f64(self.elapsed.as_secs_f64() * (1.0 - share) / share).ok()
    }

    /// A read starts slowly, so a guess from its first tenth would be far too long.
    fn time_left(&self) -> Option<Duration> {
        self.rough_time_left().filter(|_| self.share >= Some(0.1))
    }

    fn message(&self) -> Message {
        let percent = self.share.map(|share| (share * 100.0) as u64);
        let mut parts = Vec::new();
        match (percent, self.back_to) {
            (Some(percent), _) => parts.push(format!("{percent}%")),
            (None, Some(time)) => parts.push(format!("back to {}", time.strftime("%F"))),
            (None, None) => {}
        }
        if let Some(left) = self.time_left() {
            parts.push(format!("{:#} left", HumanDuration(left)));
        }
        if let Some((rows, done)) = self.rows {
            parts.push(format!("{} rows {done}", HumanCount(rows)));
        }
        let text = match parts.is_empty() {
            true => self.name.clone(),
            false => format!("{}: {}", self.name, parts.join(", ")),
        };
        let fields = json!({
            "task": self.name,
            "percent": percent,
            "seconds_left": self.time_left().map(|left| left.as_secs()),
            "rows": self.rows.map_or(0, |(rows, _)| rows),
        });
        Message::new(text, fields)
    }
}

/// Awaits the work, and meanwhile shows the status, whenever there is one.
pub(crate) async fn watch<T>(
    work: impl Future<Output = T>,
    status: impl Fn() -> Option<Status>,
    terminal: &Terminal,
) -> T {
    tokio::select! {
        done = work => done,
        never = show(status, terminal) => match never {},
    }
}

async fn show(status: impl Fn() -> Option<Status>, terminal: &Terminal) -> Infallible {
    let Some(bar) = terminal.bar(BAR_STEPS) else {
        loop {
            sleep(LINE_EVERY).await;
            if let Some(status) = status() {
                terminal.tell(status.message());
            }
        }
    };
    let bar = bar.with_finish(ProgressFinish::AndClear);
    loop {
        sleep(REDRAW_EVERY).await;
        let Some(status) = status() else {
            continue;
        };
        let template = match status.share {
            Some(_) => "{bar:16} {wide_msg}",
            None => "{spinner} {wide_msg}",
        };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style()));
        bar.set_position((status.share.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
        bar.set_message(status.message().text);
        bar.tick();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_share_and_the_time_left_or_else_the_day_that_it_has_reached() {
        let message = |share| {
            let status = Status {
                name: "stripe_charges".into(),
                rows: Some((24_000, "read")),
                share,
                elapsed: Duration::from_secs(10),
                back_to: Some(Timestamp::UNIX_EPOCH),
            };
            status.message()
        };
        let known = message(Some(0.25));
        assert_eq!(
            known.text,
            "stripe_charges: 25%, 30s left, 24,000 rows read"
        );
        assert_eq!(
            known.fields,
            json!({"task": "stripe_charges", "percent": 25, "seconds_left": 30, "rows": 24_000})
        );
        assert_eq!(
            message(None).text,
            "stripe_charges: back to 1970-01-01, 24,000 rows read"
        );
        assert_eq!(
            message(Some(0.0)).text,
            "stripe_charges: 0%, 24,000 rows read"
        );
    }
}
