//! Files, built on local disk and then published to a [`Location`].

mod claim;
mod footprint;
mod layout;
mod naming;
mod options;
mod partition;
mod save_mode;
mod spool;
mod stager;

use std::{io, path::PathBuf};

use async_trait::async_trait;
use paysluice_flow::{Error, InvalidOption, Sink};
use paysluice_schema::{Batch, Schema};

pub use footprint::Footprint;
pub use options::{DataMode, FolderMode, FolderOptions};

use self::{layout::FileLayout, naming::Naming, save_mode::SaveMode, stager::Stager};
use crate::{
    FormatOptions, Location,
    failure::{busy, cannot_build, cannot_write},
    location::{Listing, Publisher, Shape, Staged},
    worker::{StopFlag, Worker},
};

/// One file or a folder of them, on local disk or S3. Nothing shows before `commit`.
pub struct FileSink {
    destination: String,
    footprint: Footprint,
    schema: Schema,
    publisher: Box<dyn Publisher>,
    stager: Worker<Stager>,
    stop: StopFlag,
    /// Only a folder has one.
    save_mode: Option<SaveMode>,
    /// The files that concern this run, as they were when it began.
    old: Listing,
    /// The old files that `commit` removes. This is set only while the sink is prepared.
    obsolete: Option<Vec<String>>,
    /// Where the files are built, if that is not at the destination.
    temporary: Option<PathBuf>,
}

impl FileSink {
    /// One file that is replaced, even by no rows. A sheet leaves out the column `content`.
    ///
    /// # Errors
    /// If the options do not fit each other or the columns.
    pub fn file(
        location: Location,
        format: &FormatOptions,
        schema: &Schema,
    ) -> Result<Self, InvalidOption> {
        let layout = FileLayout::one_file(format, schema)?;
        Ok(Self::new(location, layout, None, schema))
    }

    /// One workbook of these sheets, and then one of the rows, unless `schema` has no column.
    ///
    /// # Errors
    /// If the options do not fit a workbook.
    #[cfg(feature = "xlsx")]
    pub fn workbook(
        location: Location,
        sheets: Vec<crate::Sheet>,
        format: &FormatOptions,
        schema: &Schema,
    ) -> Result<Self, InvalidOption> {
        let workbook =
            crate::format::Xlsx::new(schema.fields(), format)?.with_leading_sheets(sheets);
        let layout = FileLayout {
            format: Box::new(workbook),
            columns: (0..schema.fields().len()).collect(),
            ..FileLayout::one_file(format, schema)?
        };
        Ok(Self::new(location, layout, None, schema))
    }

    /// A folder of files, as SeaTunnel's `LocalFile` and `S3File` write it.
    ///
    /// # Errors
    /// If the options do not fit each other or the columns.
    pub fn folder(
        location: Location,
        format: &FormatOptions,
        options: &FolderOptions,
        schema: &Schema,
    ) -> Result<Self, InvalidOption> {
        let naming = Naming::new(options, format)?;
        let layout = FileLayout::folder(format, options, naming.clone(), schema)?;
        let save_mode = SaveMode::new(options, naming, layout.partition_depth());
        Ok(Self::new(location, layout, Some(save_mode), schema))
    }

    /// The files that it writes, in this run or another.
    pub fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn new(
        location: Location,
        layout: FileLayout,
        save_mode: Option<SaveMode>,
        schema: &Schema,
    ) -> Self {
        let stop = StopFlag::default();
        let depth = layout.partition_depth();
        Self {
            destination: location.to_string(),
            footprint: Footprint {
                location: location.clone(),
                parts: layout.naming.clone().map(|naming| (naming, depth)),
            },
            schema: schema.clone(),
            publisher: location.into_publisher(),
            stager: Worker::new(Stager::new(layout, stop.clone())),
            stop,
            save_mode,
            old: Listing::new(),
            obsolete: None,
            temporary: None,
        }
    }

    /// Wraps a task for the stager, so that its failure is worded for the user.
    fn explained<R, F: FnOnce(&mut Stager) -> io::Result<R>>(
        &self,
        task: F,
    ) -> impl FnOnce(&mut Stager) -> Result<R, Error> + use<R, F> {
        let (destination, temporary) = (self.destination.clone(), self.temporary.clone());
        move |stager| {
            task(stager).map_err(|cause| match temporary {
                Some(folder) => cannot_build(&destination, &folder, &cause),
                None => cannot_write(destination, &cause),
            })
        }
    }

    fn refusal(&self, reason: &str) -> Error {
        cannot_write(&self.destination, &io::Error::other(reason))
    }

    async fn list(&mut self) -> Result<Listing, Error> {
        match self.save_mode.as_ref().and_then(SaveMode::list_filter) {
            Some(filter) => self.publisher.list(filter).await,
            None => Ok(Listing::new()),
        }
    }

    /// Removes old files, except any that another sink of the job has just replaced.
    async fn remove(&mut self, mut names: Vec<String>) -> Result<(), Error> {
        if names.is_empty() {
            return Ok(());
        }
        let now = self.list().await?;
        names.retain(|name| now.get(name) == self.old.get(name));
        self.publisher.remove(names).await
    }
}

#[async_trait]
impl Sink for FileSink {
    fn destination(&self) -> String {
        self.destination.clone()
    }

    async fn open(&mut self) -> Result<(), Error> {
        let mode = self.save_mode.as_ref();
        let shape = mode.map_or(Shape::File, |_| Shape::Folder);
        let pattern = mode.and_then(SaveMode::exclusive_pattern);
        let must_exist = mode.is_some_and(|mode| mode.folder_must_exist);

        let area = self.publisher.open(shape).await?;
        if must_exist && !self.publisher.exists().await? {
            return Err(self.refusal(
                "the folder does not exist; create it, or remove \
                 `schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST`",
            ));
        }
        self.temporary = area.is_temporary.then(|| area.folder.clone());
        let open = self.explained(move |stager| stager.open(&area, pattern));
        self.stager.run(open).await?;
        self.old = self.list().await?;
        match self
            .save_mode
            .as_ref()
            .and_then(|mode| mode.reason_to_refuse(&self.old))
        {
            Some(reason) => Err(self.refusal(&reason)),
            None => Ok(()),
        }
    }

    async fn write(&mut self, batch: Batch) -> Result<(), Error> {
        let types = |schema: &Schema| schema.fields().iter().map(|f| f.ty).collect::<Vec<_>>();
        if types(batch.schema()) != types(&self.schema) {
            return Err(paysluice_schema::ShapeError.into());
        }
        let write = self.explained(move |stager| stager.write(&batch));
        self.stager.start(write).await
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        let finish = self.explained(Stager::finish);
        let files = self.stager.run(finish).await?;
        let mut obsolete = Vec::new();
        if let Some(mode) = &self.save_mode {
            obsolete = mode.obsolete(&self.old, &files);
            let replaces = |file: &&Staged| self.old.contains_key(&file.name);
            let replaced = files.iter().filter(replaces).count() + obsolete.len();
            if mode.data == DataMode::Append && replaced > 0 {
                tracing::warn!(
                    "replacing {replaced} file(s) of the same name in {}; \
                     to keep them, put ${{transactionId}} in `file_name_expression`",
                    self.destination
                );
            }
        }
        self.publisher.stage(files).await?;
        // Claims do not reach other machines, or programs other than this one.
        let now = self.list().await?;
        if now
            .iter()
            .any(|(name, version)| self.old.get(name) != Some(version))
        {
            let reason = "somebody else wrote files there during this run; run again";
            return Err(cannot_write(&self.destination, &busy(reason)));
        }
        self.obsolete = Some(obsolete);
        Ok(())
    }

    async fn commit(&mut self) -> Result<(), Error> {
        let Some(obsolete) = self.obsolete.take() else {
            return Err(self.refusal("the sink is not prepared"));
        };
        self.publisher.publish(self.old.clone()).await?;
        self.remove(obsolete).await.map_err(|error| {
            let message = format!("the new files are published, but old ones remain: {error}");
            Error::new(error.kind(), message)
        })?;
        self.stager.clean_up(Stager::release).await;
        Ok(())
    }

    async fn abort(&mut self) {
        self.stop.raise();
        self.obsolete = None;
        self.publisher.abort().await;
        self.stager.clean_up(Stager::release).await;
    }
}
