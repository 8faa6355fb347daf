use std::{
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use flate2::{Compression, write::GzEncoder};
use paysluice_flow::InvalidOption;
use paysluice_schema::Value;

use super::{Codec, Encoder, Format, FormatOptions, Output};

/// Large enough to make system calls rare, small enough to stay in the processor's cache.
const BUFFER_BYTES: usize = 128 << 10;
/// Nearly the size of the usual level 6, in much less time.
const GZIP_LEVEL: u32 = 3;

/// Turns one row into text, its delimiter included.
pub(crate) trait RowText: Send + Sync + 'static {
    fn append(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> io::Result<()>;

    /// Appends what comes before a file's first row.
    fn append_header(&self, _out: &mut Vec<u8>) -> io::Result<()> {
        Ok(())
    }
}

/// A format of one row after another, gzipped or not.
pub(super) struct Lines<T> {
    text: Arc<T>,
    gzip: bool,
}

impl<T> Lines<T> {
    pub(super) fn new(text: T, options: &FormatOptions) -> Result<Self, InvalidOption> {
        if options.row_delimiter.is_empty() {
            return Err(InvalidOption::new("row_delimiter", "must not be empty"));
        }
        if !matches!(options.codec, Codec::None | Codec::Gzip) {
            let requirement = "must be none or gzip for json, csv and text";
            return Err(InvalidOption::new("compress_codec", requirement));
        }
        Ok(Self {
            text: Arc::new(text),
            gzip: options.codec == Codec::Gzip,
        })
    }
}

impl<T: RowText> Format for Lines<T> {
    fn begin(&self, output: Output, _scratch: &Path) -> io::Result<Box<dyn Encoder>> {
        let mut buffer = Vec::new();
        self.text.append_header(&mut buffer)?;
        let stream = if self.gzip {
            let level = Compression::new(GZIP_LEVEL);
            Stream::Gzip(Box::new(GzEncoder::new(output, level)))
        } else {
            Stream::Plain(output)
        };
        Ok(Box::new(LinesFile {
            text: Arc::clone(&self.text),
            buffer,
            stream,
        }))
    }
}

enum Stream {
    Plain(Output),
    Gzip(Box<GzEncoder<Output>>),
}

struct LinesFile<T> {
    text: Arc<T>,
    buffer: Vec<u8>,
    stream: Stream,
}

impl<T> LinesFile<T> {
    fn drain(&mut self) -> io::Result<()> {
        match &mut self.stream {
            Stream::Plain(output) => output.write_all(&self.buffer)?,
            Stream::Gzip(output) => output.write_all(&self.buffer)?,
        }
        self.buffer.clear();
        Ok(())
    }
}

impl<T: RowText> Encoder for LinesFile<T> {
    fn write(&mut self, row: &[Value<'_>]) -> io::Result<()> {
        self.text.append(row, &mut self.buffer)?;
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.drain()?;
        match &mut self.stream {
            Stream::Plain(_) => Ok(()),
            Stream::Gzip(output) => output.try_finish(),
        }
    }
}
