//! Standard error: messages, logs and the line that a progress bar takes.

use std::{
    fmt::{Debug, Display},
    io::{self, IsTerminal, Write},
};

use indicatif::{MultiProgress, ProgressBar};
use serde_json::{Value, json};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    fmt::format::debug_fn,
    layer::{self, SubscriberExt},
    util::SubscriberInitExt,
};

/// A line for people, and an object with its counts for programs that read JSON logs.
pub(crate) struct Message {
    pub(crate) text: String,
    pub(crate) fields: Value,
}

impl Message {
    pub(crate) fn new(text: String, fields: Value) -> Self {
        Self { text, fields }
    }

    pub(crate) fn plain(text: impl Display) -> Self {
        Self::new(text.to_string(), json!({}))
    }
}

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
    /// `None` where no bar may be drawn.
    bars: Option<MultiProgress>,
}

impl Terminal {
    /// Also starts logging, of our own crates only: libraries' logs may quote requests.
    pub(crate) fn start(verbosity: Verbosity, format: LogFormat) -> Self {
        let wants_bars = format == LogFormat::Text && verbosity != Verbosity::Quiet;
        let bars = MultiProgress::new();
        let terminal = Self {
            format,
            verbosity,
            bars: (wants_bars && !bars.is_hidden()).then_some(bars),
        };
        let level = match verbosity {
            Verbosity::Quiet => Level::WARN,
            Verbosity::Normal => Level::INFO,
            Verbosity::Verbose => Level::TRACE,
        };
        let writer = terminal.clone();
        let lines = tracing_subscriber::fmt::layer()
            .with_target(false)
            // A message spells out its own counts.
            .fmt_fields(debug_fn(|line, field, value| match field.name() {
                "message" => write!(line, "{value:?}"),
                _ => Ok(()),
            }))
            .with_writer(move || writer.clone());
        tracing_subscriber::registry()
            .with(Targets::new().with_target("paysluice", level))
            .with((format == LogFormat::Text).then_some(lines))
            .with((format == LogFormat::Json).then(|| JsonLog(terminal.clone())))
            .init();
        terminal
    }

    /// For a command that prints rows, which would tear a bar if they share its screen.
    pub(crate) fn beside_rows(&self) -> Self {
        Self {
            bars: self.bars.clone().filter(|_| !io::stdout().is_terminal()),
            ..self.clone()
        }
    }

    /// Prints a line, unless the user asked for quiet.
    pub(crate) fn say(&self, line: impl Display) {
        self.tell(Message::plain(line));
    }

    /// As [`Terminal::say`], for a line with counts.
    pub(crate) fn tell(&self, message: Message) {
        if self.verbosity != Verbosity::Quiet {
            self.log(Level::INFO, message);
        }
    }

    pub(crate) fn error(&self, error: impl Display) {
        self.log(Level::ERROR, Message::plain(error));
    }

    fn log(&self, level: Level, Message { text, mut fields }: Message) {
        let line = match self.format {
            LogFormat::Text if level == Level::ERROR => format!("error: {text}\n"),
            LogFormat::Text => format!("{text}\n"),
            LogFormat::Json => {
                fields["time"] = format!("{:.3}", jiff::Timestamp::now()).into();
                fields["level"] = level.as_str().to_ascii_lowercase().into();
                fields["message"] = text.trim().into();
                format!("{fields}\n")
            }
        };
        self.print(line.as_bytes());
    }

    /// A progress bar, if there is a terminal to draw it on.
    pub(crate) fn bar(&self, length: u64) -> Option<ProgressBar> {
        Some(self.bars.as_ref()?.add(ProgressBar::new(length)))
    }

    fn print(&self, text: &[u8]) {
        let write = || io::stderr().write_all(text);
        // With standard error gone there is nobody to tell, and the run can go on.
        let _ = match &self.bars {
            Some(bars) => bars.suspend(write),
            None => write(),
        };
    }
}

/// Gives the libraries' logs the shape of the binary's own JSON lines.
struct JsonLog(Terminal);

impl<S: Subscriber> Layer<S> for JsonLog {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let mut message = Message::plain("");
        event.record(&mut message);
        self.0.log(*event.metadata().level(), message);
    }
}

impl Visit for Message {
    fn record_u64(&mut self, field: &Field, count: u64) {
        self.fields[field.name()] = count.into();
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "message" {
            self.text = format!("{value:?}");
        }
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
