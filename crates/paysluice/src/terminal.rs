//! Standard error: messages, logs and the line that a progress bar takes.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use indicatif::{MultiProgress, ProgressBar};
use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone)]
pub(crate) struct Terminal {
    verbosity: Verbosity,
    bars: MultiProgress,
}

impl Terminal {
    /// Also starts logging, of our own crates only: libraries' logs may quote requests.
    pub(crate) fn start(verbosity: Verbosity) -> Self {
        let terminal = Self {
            verbosity,
            bars: MultiProgress::new(),
        };
        let level = match verbosity {
            Verbosity::Quiet => Level::WARN,
            Verbosity::Normal => Level::INFO,
            Verbosity::Verbose => Level::TRACE,
        };
        let writer = terminal.clone();
        let lines = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(move || writer.clone());
        tracing_subscriber::registry()
            .with(Targets::new().with_target("paysluice", level))
            .with(lines)
            .init();
        terminal
    }

    /// Prints a line, unless the user asked for quiet.
    pub(crate) fn say(&self, line: impl Display) {
        if self.verbosity != Verbosity::Quiet {
            self.print(format!("{line}\n").as_bytes());
        }
    }

    pub(crate) fn warn(&self, message: impl Display) {
        self.print(format!("warning: {message}\n").as_bytes());
    }

    pub(crate) fn error(&self, message: impl Display) {
        self.print(format!("error: {message}\n").as_bytes());
    }

    /// A progress bar, if there is a terminal to draw it on.
    pub(crate) fn bar(&self, length: u64) -> Option<ProgressBar> {
        let can_draw = io::stderr().is_terminal() && !self.bars.is_hidden();
        (can_draw && self.verbosity != Verbosity::Quiet)
            .then(|| self.bars.add(ProgressBar::new(length)))
    }

    fn print(&self, text: &[u8]) {
        // With standard error gone there is nobody to tell, and the run can go on.
        let _ = self.bars.suspend(|| io::stderr().write_all(text));
    }
}

impl Write for Terminal {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.print(text);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
