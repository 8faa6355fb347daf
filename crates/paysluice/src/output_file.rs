//! A report's file, which is replaced whole or not at all, as an export's is.

use futures_util::{StreamExt, TryStreamExt, stream};
use paysluice_flow::{Error, Event, Events, Sink, Source};
use paysluice_job::is_database;
use paysluice_ledger::Statement;
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_sinks::{FileSink, FileType, FormatOptions, Location};

use crate::{Context, stop::stopped, usage::invalid};

/// Where a file is to go. Nothing has been written yet.
pub(crate) struct OutputFile {
    flag: &'static str,
    location: Location,
}

impl OutputFile {
    /// `flag` gave the `path`, which may also be on S3.
    pub(crate) fn new(flag: &'static str, path: &str) -> Result<Self, Error> {
        if path == "-" {
            return Err(invalid(format!(
                "{flag} takes a file; standard output is for data"
            )));
        }
        if is_database(path) {
            return Err(invalid(format!(
                "{flag} names a database; give it a file of its own"
            )));
        }
        let location = Location::parse(path, |name| std::env::var(name).ok());
        let location = location.map_err(|error| invalid(format!("{flag}: {error}")))?;
        Ok(Self { flag, location })
    }

    fn sink(&self, format: &FormatOptions, schema: &Schema) -> Result<FileSink, Error> {
        let sink = FileSink::file(self.location.clone(), format, schema);
        sink.map_err(|error| invalid(format!("{}: {error}", self.flag)))
    }

    /// Proves that it can be written, and changes nothing.
    pub(crate) async fn check(&self) -> Result<(), Error> {
        let mut sink = self.sink(&FormatOptions::new(FileType::Text), &lines_schema())?;
        let opened = sink.open().await;
        sink.abort().await;
        opened
    }

    pub(crate) async fn stage_text(
        &self,
        text: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<Staged, Error> {
        let lines = Column::Text(text.lines().map(|line| Some(line.to_owned())).collect());
        let event = Event::Batch(Batch::new(lines_schema(), [lines])?);
        let sink = self.sink(&FormatOptions::new(FileType::Text), &lines_schema())?;
        Staged::fill(sink, Some(stream::iter([Ok(event)]).boxed()), stop).await
    }

    pub(crate) async fn stage_rows(
        &self,
        rows: &dyn Source,
        format: &FormatOptions,
        context: &Context,
    ) -> Result<Staged, Error> {
        Staged::fill(
            self.sink(format, rows.schema())?,
            Some(rows.read()),
            context.stop.requested(),
        )
        .await
    }

    /// The statement's workbook, with a last sheet of the rows if there are any to give.
    pub(crate) async fn stage_workbook(
        &self,
        statement: &Statement,
        rows: Option<&dyn Source>,
        context: &Context,
    ) -> Result<Staged, Error> {
        let format = FormatOptions {
            sheet_name: "Rows".to_owned(),
            time_zone: statement.periods.zone.clone(),
            ..FormatOptions::new(FileType::Xlsx)
        };
        let schema = rows.map_or_else(|| Schema::new([]), |rows| rows.schema().clone());
        let sink = FileSink::workbook(
            self.location.clone(),
            paysluice_report::sheets(statement),
            &format,
            &schema,
        );
        Staged::fill(
            sink.map_err(Error::failed)?,
            rows.map(Source::read),
            context.stop.requested(),
        )
        .await
    }

    /// Writes it in view of the user, who may stop that.
    pub(crate) async fn replace(&self, text: &str, context: &Context) -> Result<(), Error> {
        self.stage_text(text, context.stop.requested())
            .await?
            .publish(context)
            .await
    }
}

pub(crate) fn is_workbook(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".xlsx")
}

fn lines_schema() -> Schema {
    Schema::new([Field::required("line", Type::Text)])
}

/// A finished file that readers cannot see yet.
pub(crate) struct Staged(FileSink);

impl Staged {
    async fn fill(
        mut sink: FileSink,
        events: Option<Events>,
        stop: impl Future<Output = ()>,
    ) -> Result<Self, Error> {
        let fill = async {
            sink.open().await?;
            let mut events = stream::iter(events).flatten();
            while let Some(event) = events.try_next().await? {
                if let Event::Batch(batch) = event {
                    sink.write(batch).await?;
                }
            }
            sink.prepare().await
        };
        let outcome = tokio::select! {
            () = stop => Err(stopped()),
            filled = fill => filled,
        };
        if outcome.is_err() {
            sink.abort().await;
        }
        outcome.map(|()| Self(sink))
    }

    pub(crate) async fn commit(&mut self) -> Result<(), Error> {
        let outcome = self.0.commit().await;
        if outcome.is_err() {
            self.0.abort().await;
        }
        outcome
    }

    /// Commits it, and tells the user.
    pub(crate) async fn publish(mut self, context: &Context) -> Result<(), Error> {
        self.commit().await?;
        context
            .terminal
            .say(format_args!("Wrote {}", self.0.destination()));
        Ok(())
    }

    pub(crate) async fn discard(mut self) {
        self.0.abort().await;
    }
}
