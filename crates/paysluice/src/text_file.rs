//! A file of lines, which is replaced whole or not at all, as an export's is.

use paysluice_flow::{Error, ErrorKind, Sink};
use paysluice_job::is_database;
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_sinks::{FileSink, FileType, FormatOptions, Location};

use crate::{Context, usage::invalid};

pub(crate) struct TextFile {
    sink: FileSink,
    schema: Schema,
}

impl TextFile {
    /// `flag` gave the `path`, which may also be on S3.
    pub(crate) fn new(flag: &str, path: &str) -> Result<Self, Error> {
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
        let schema = Schema::new([Field::required("line", Type::Text)]);
        let sink = Location::parse(path, |name| std::env::var(name).ok())
            .and_then(|location| {
                FileSink::file(location, &FormatOptions::new(FileType::Text), &schema)
            })
            .map_err(|error| invalid(format!("{flag}: {error}")))?;
        Ok(Self { sink, schema })
    }

    /// Proves that it can be written, and changes nothing.
    pub(crate) async fn check(mut self) -> Result<(), Error> {
        let opened = self.sink.open().await;
        self.sink.abort().await;
        opened
    }

    /// Writes it in view of the user, who may stop that.
    pub(crate) async fn replace(mut self, text: &str, context: &Context) -> Result<(), Error> {
        self.write(text, context.stop.requested()).await?;
        (context.terminal).say(format_args!("Wrote {}", self.sink.destination()));
        Ok(())
    }

    pub(crate) async fn write(
        &mut self,
        text: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let lines = Column::Text(text.lines().map(|line| Some(line.to_owned())).collect());
        let batch = Batch::new(self.schema.clone(), [lines])?;
        let stage = async {
            self.sink.open().await?;
            self.sink.write(batch).await?;
            self.sink.prepare().await
        };
        let mut outcome = tokio::select! {
            () = stop => Err(Error::new(ErrorKind::Cancelled, "stopped")),
            staged = stage => staged,
        };
        if outcome.is_ok() {
            outcome = self.sink.commit().await;
        }
        if outcome.is_err() {
            self.sink.abort().await;
        }
        outcome
    }
}
