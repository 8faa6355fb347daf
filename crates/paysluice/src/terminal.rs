//! Standard error: messages, logs and the line that a progress bar takes.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use indicatif::{MultiProgress, ProgressBar};
use serde_json::json;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    fmt::{
        FormatFields,
        format::{DefaultFields, Writer},
    },
    layer::{self, SubscriberExt},
    util::SubscriberInitExt,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Clone)]
pub(crate) struct Terminal {
    format: LogFormat,
    verbosity: Verbosity,
    bars: MultiProgress,
}

impl Terminal {
    /// Also starts logging, of our own crates only: libraries' logs may quote requests.
    pub(crate) fn start(verbosity: Verbosity, format: LogFormat) -> Self {
        let terminal = Self {
            format,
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
            .with((format == LogFormat::Text).then_some(lines))
            .with((format == LogFormat::Json).then(|| JsonLog(terminal.clone())))
            .init();
        terminal
    }

    /// Prints a line, unless the user asked for quiet.
    pub(crate) fn say(&self, line: impl Display) {
        if self.verbosity != Verbosity::Quiet {
            self.message(Level::INFO, "", line);
        }
    }

    pub(crate) fn error(&self, message: impl Display) {
        self.message(Level::ERROR, "error: ", message);
    }

    fn message(&self, level: Level, label: &str, message: impl Display) {
        let line = match self.format {
            LogFormat::Text => format!("{label}{message}"),
            LogFormat::Json => json!({
                "time": format!("{:.3}", jiff::Timestamp::now()),
                "level": level.as_str().to_ascii_lowercase(),
                "message": message.to_string().trim()
            })
            .to_string(),
        };
        self.print((line + "\n").as_bytes());
    }

    /// A progress bar, if there is a terminal to draw it on.
    pub(crate) fn bar(&self, length: u64) -> Option<ProgressBar> {
        let can_draw =
            self.format == LogFormat::Text && io::stderr().is_terminal() && !self.bars.is_hidden();
        (can_draw && self.verbosity != Verbosity::Quiet)
            .then(|| self.bars.add(ProgressBar::new(length)))
    }

    fn print(&self, text: &[u8]) {
        // With standard error gone there is nobody to tell, and the run can go on.
        let _ = self.bars.suspend(|| io::stderr().write_all(text));
    }
}

/// Gives the libraries' logs the shape of the runner's own JSON lines.
struct JsonLog(Terminal);

impl<S: Subscriber> Layer<S> for JsonLog {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let mut message = String::new();
        // Writing to a string does not fail.
        let _ = DefaultFields::new().format_fields(Writer::new(&mut message), event);
        self.0.message(*event.metadata().level(), "", message);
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
