//! A progress bar on a terminal, and a plain line now and then elsewhere.

use std::{
    convert::Infallible,
    io::{self, IsTerminal},
    time::Duration,
};

use indicatif::{HumanCount, HumanDuration, ProgressFinish, ProgressStyle};
use paysluice_flow::{Mark, Monitor, SourceStatus};
use tokio::time::sleep;

use crate::terminal::Terminal;

const REDRAW_EVERY: Duration = Duration::from_millis(200);
const LINE_EVERY: Duration = Duration::from_secs(5);
const BAR_STEPS: u64 = 1000;

/// Shows the source that is being read, until the future is dropped.
pub(crate) async fn show(monitor: &Monitor, prints_rows: bool, terminal: &Terminal) -> Infallible {
    // Rows on the same screen would tear the bar.
    let rows_on_screen = prints_rows && io::stdout().is_terminal();
    let bar = terminal.bar(BAR_STEPS).filter(|_| !rows_on_screen);
    let bar = bar.map(|bar| bar.with_finish(ProgressFinish::AndClear));
    loop {
        sleep(if bar.is_some() {
            REDRAW_EVERY
        } else {
            LINE_EVERY
        })
        .await;
        let Some(source) = monitor.sources().pop() else {
            continue;
        };
        let line = describe(&source);
        let Some(bar) = &bar else {
            terminal.say(line);
            continue;
        };
        let share = source.mark.as_ref().and_then(Mark::share);
        let template = if share.is_some() {
            "{bar:16} {wide_msg}"
        } else {
            "{spinner} {wide_msg}"
        };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style()));
        bar.set_position((share.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
        bar.set_message(line);
    }
}

/// Awaits work that has no known end, and meanwhile shows the line that `describe` gives.
pub(crate) async fn watch<T>(
    work: impl Future<Output = T>,
    describe: impl Fn() -> String,
    terminal: &Terminal,
) -> T {
    tokio::select! {
        done = work => done,
        never = tick(describe, terminal) => match never {},
    }
}

async fn tick(describe: impl Fn() -> String, terminal: &Terminal) -> Infallible {
    let Some(bar) = terminal.bar(BAR_STEPS) else {
        loop {
            sleep(LINE_EVERY).await;
            terminal.say(describe());
        }
    };
    let spinner = bar.with_style(ProgressStyle::default_spinner());
    let spinner = spinner.with_finish(ProgressFinish::AndClear);
    loop {
        sleep(REDRAW_EVERY).await;
        spinner.set_message(describe());
        spinner.tick();
    }
}

fn describe(source: &SourceStatus) -> String {
    let seconds = source.elapsed.as_secs_f64();
    let rate = HumanCount((source.rows as f64 / seconds) as u64);
    let mut line = format!(
        "{}: {} rows, {rate}/s",
        source.name,
        HumanCount(source.rows)
    );
    let Some(mark) = &source.mark else {
        return line;
    };
    match mark.share() {
        Some(share) => {
            line += &format!(", {:.0}%", (share * 100.0).floor());
            if let Ok(left) = Duration::try_from_secs_f64(seconds * (1.0 - share) / share) {
                line += &format!(", {:#} left", HumanDuration(left));
            }
        }
        None => line += &format!(", back to {}", mark.covered.start),
    }
    line
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn a_line_has_rows_and_rate_and_with_a_known_range_its_share_and_the_time_left() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let line = |whole| {
            describe(&SourceStatus {
                name: "Stripe".into(),
                rows: 24_000,
                elapsed: Duration::from_secs(10),
                mark: Some(Mark {
                    covered: at(75)..at(100),
                    whole,
                }),
                traffic: Default::default(),
            })
        };
        assert_eq!(
            line(Some(at(0)..at(100))),
            "Stripe: 24,000 rows, 2,400/s, 25%, 30s left"
        );
        assert_eq!(
            line(None),
            "Stripe: 24,000 rows, 2,400/s, back to 1970-01-01T00:01:15Z"
        );
    }
}
