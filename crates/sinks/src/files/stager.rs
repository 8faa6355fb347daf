use std::{
    fs::File,
    io::{self, Write},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
};

use paysluice_schema::{Batch, Value};

use super::{
    claim::{Claim, sweep},
    layout::FileLayout,
    spool::Spool,
};
use crate::{
    format::Encoder,
    location::{FILE_MODE, Staged, StagingArea},
    worker::StopFlag,
};

/// Turns batches into finished files in a hidden folder. All of it blocks.
pub(super) struct Stager {
    layout: FileLayout,
    spool: Spool,
    files: Files,
    /// The files are built inside the first of these.
    claims: Vec<Claim>,
}

impl Stager {
    pub(super) fn new(layout: FileLayout, stop: StopFlag) -> Self {
        Self {
            layout,
            spool: Spool::default(),
            files: Files {
                stop,
                ..Files::default()
            },
            claims: Vec::new(),
        }
    }

    /// Claims this run's names and, if given, a pattern of others that it must have to itself.
    pub(super) fn open(&mut self, area: &StagingArea, pattern: Option<String>) -> io::Result<()> {
        area.to_sweep.iter().for_each(|folder| sweep(folder));
        let claim = Claim::take(area, &self.layout.name(0))?;
        self.files.scratch = Some(claim.make_scratch()?);
        self.claims.push(claim);
        if let Some(pattern) = pattern {
            self.claims.push(Claim::take(area, &pattern)?);
        }
        Ok(())
    }

    pub(super) fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let layout = &self.layout;
        let scratch = self.files.scratch()?;
        let mut cells = Vec::new();
        for row in 0..batch.len() {
            cells.clear();
            cells.extend(
                layout
                    .columns
                    .iter()
                    .map(|&column| batch.columns()[column].get(row)),
            );
            match &layout.partitioning {
                Some(by) => self.spool.push(by.folder(batch, row)?, &cells, &scratch)?,
                None => self.files.write(layout, &cells)?,
            }
        }
        Ok(())
    }

    /// Ends the last file. No row is taken after that.
    pub(super) fn finish(&mut self) -> io::Result<Vec<Staged>> {
        let (layout, files) = (&self.layout, &mut self.files);
        let scratch = files.scratch()?;
        for (folder, partition) in self.spool.drain() {
            (files.folder, files.parts) = (folder, 0);
            partition.replay(&scratch, |row| files.write(layout, row))?;
            files.close()?;
        }
        if layout.writes_empty_file && files.staged.is_empty() {
            files.current = Some(files.begin(layout)?);
        }
        files.close()?;
        Ok(mem::take(files).staged)
    }

    /// Removes whatever was not published, and lets other runs in.
    pub(super) fn release(&mut self) {
        self.files = Files::default();
        self.claims.clear();
    }
}

/// The files of a run, written one after another.
#[derive(Default)]
struct Files {
    /// Where they are built, from `open` until `finish`.
    scratch: Option<PathBuf>,
    stop: StopFlag,
    /// The current partition's folder with its `/`, and how many parts it has.
    folder: String,
    parts: usize,
    current: Option<Part>,
    staged: Vec<Staged>,
}

struct Part {
    encoder: Box<dyn Encoder>,
    rows: u64,
}

impl Files {
    fn scratch(&self) -> io::Result<PathBuf> {
        self.scratch
            .clone()
            .ok_or_else(|| io::Error::other("the sink is not open"))
    }

    fn write(&mut self, layout: &FileLayout, row: &[Value<'_>]) -> io::Result<()> {
        self.stop.check()?;
        let mut part = self.current.take().map_or_else(|| self.begin(layout), Ok)?;
        part.encoder.write(row)?;
        part.rows += 1;
        if part.rows == layout.rows_per_file {
            return part.encoder.finish();
        }
        self.current = Some(part);
        Ok(())
    }

    fn begin(&mut self, layout: &FileLayout) -> io::Result<Part> {
        let scratch = self.scratch()?;
        // With no extension, no reader's pattern matches it.
        let path = scratch.join(format!(".part-{}", self.staged.len()));
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(FILE_MODE)
            .open(&path)?;
        let name = format!("{}{}", self.folder, layout.name(self.parts));
        self.parts += 1;
        self.staged.push(Staged {
            path: Arc::from(path),
            name,
        });
        let stop = self.stop.clone();
        let encoder = layout
            .format
            .begin(Box::new(Stoppable { file, stop }), &scratch)?;
        Ok(Part { encoder, rows: 0 })
    }

    fn close(&mut self) -> io::Result<()> {
        self.current
            .take()
            .map_or(Ok(()), |part| part.encoder.finish())
    }
}

/// Lets an abort cut short an encoder's long last step, such as zipping a sheet.
struct Stoppable {
    file: File,
    stop: StopFlag,
}

impl Write for Stoppable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stop.check()?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
