use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::FileTypeExt,
    },
    time::Duration,
};

use async_trait::async_trait;
use paysluice_flow::{Error, Sink};
use paysluice_schema::{Batch, Schema};
use rustix::{
    event::{PollFd, PollFlags, poll},
    pipe::PIPE_BUF,
};

use crate::{
    failure::cannot_write,
    format::{JsonRow, RowText},
    worker::{StopFlag, Worker},
};

const DESTINATION: &str = "standard output";
/// How long an aborted run lets a slow reader take the end of a row.
const GRACE: Duration = Duration::from_secs(1);

/// The options of a [`Console`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsoleOptions {
    /// `log.print.data`: false discards the rows. Default true.
    pub print_data: bool,
    /// `log.print.delay.ms`: a pause after each row. Default none.
    pub row_delay: Duration,
}

impl Default for ConsoleOptions {
    fn default() -> Self {
        Self {
            print_data: true,
            row_delay: Duration::ZERO,
        }
    }
}

/// Prints rows as JSON Lines as they come, and only whole rows.
///
/// A reader that goes away is [`ErrorKind::OutputClosed`](paysluice_flow::ErrorKind). One that
/// stalls holds up a blocking thread, which `abort` leaves behind: end the process, or the runtime
/// with `shutdown_background`, without waiting for it.
pub struct Console {
    options: ConsoleOptions,
    printer: Worker<Printer>,
    stop: StopFlag,
}

impl Console {
    /// Prints to standard output.
    pub fn new(schema: &Schema, options: ConsoleOptions) -> Self {
        Self::build(schema, options, None)
    }

    /// Prints to a pipe, socket or open file in place of standard output.
    pub fn with_output(
        schema: &Schema,
        options: ConsoleOptions,
        output: impl Into<OwnedFd>,
    ) -> Self {
        Self::build(schema, options, Some(output.into().into()))
    }

    fn build(schema: &Schema, options: ConsoleOptions, output: Option<File>) -> Self {
        let stop = StopFlag::default();
        let printer = Printer {
            json: JsonRow::new(schema.fields(), "\n"),
            lines: Vec::new(),
            output,
            stop: stop.clone(),
        };
        Self {
            options,
            printer: Worker::new(printer),
            stop,
        }
    }

    async fn print(&mut self, batch: Batch) -> Result<(), Error> {
        if !self.options.print_data {
            return Ok(());
        }
        let task = move |printer: &mut Printer| {
            printer
                .print(&batch)
                .map_err(|cause| cannot_write(DESTINATION, &cause))
        };
        self.printer.start(task).await
    }
}

#[async_trait]
impl Sink for Console {
    fn destination(&self) -> String {
        DESTINATION.to_owned()
    }

    async fn open(&mut self) -> Result<(), Error> {
        Ok(())
    }

    async fn write(&mut self, batch: Batch) -> Result<(), Error> {
        if self.options.row_delay.is_zero() {
            return self.print(batch).await;
        }
        for row in 0..batch.len() {
            self.print(batch.take(&[row])).await?;
            tokio::time::sleep(self.options.row_delay).await;
        }
        Ok(())
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        self.printer.wait().await
    }

    async fn commit(&mut self) -> Result<(), Error> {
        Ok(())
    }

    async fn abort(&mut self) {
        // Rows that were handed over still go out if the reader takes them promptly.
        let _ = tokio::time::timeout(GRACE / 2, self.printer.wait()).await;
        self.stop.raise();
        let _ = tokio::time::timeout(GRACE / 2, self.printer.wait()).await;
    }
}

struct Printer {
    json: JsonRow,
    lines: Vec<u8>,
    output: Option<File>,
    stop: StopFlag,
}

impl Printer {
    fn print(&mut self, batch: &Batch) -> io::Result<()> {
        let output = match &mut self.output {
            Some(output) => output,
            // A second handle bypasses the standard library's buffer, which cuts where it likes.
            none => none.insert(io::stdout().as_fd().try_clone_to_owned()?.into()),
        };
        // A pipe takes up to `PIPE_BUF` bytes all at once or not at all, even if we are killed.
        let is_pipe = output.metadata()?.file_type().is_fifo();
        let bytes_per_write = if is_pipe { PIPE_BUF } else { 64 << 10 };
        let send = |rows: &[u8]| {
            #[cfg(target_os = "linux")]
            if is_pipe && rows.len() > PIPE_BUF {
                wait_for_room(output, rows.len(), &self.stop)?;
            }
            self.stop.check()?;
            write_rows(output, rows)
        };

        let mut cells = Vec::new();
        self.lines.clear();
        for row in 0..batch.len() {
            cells.clear();
            cells.extend(batch.row(row));
            let earlier = self.lines.len();
            self.json.append(&cells, &mut self.lines)?;
            if self.lines.len() > bytes_per_write {
                send(self.lines.drain(..earlier).as_slice())?;
            }
        }
        send(&self.lines)
    }
}

/// As `write_all`, but a full disk leaves no half row, and a full pipe is waited for even if the
/// program that handed it over made it non-blocking.
fn write_rows(mut output: &File, rows: &[u8]) -> io::Result<()> {
    let mut sent = 0;
    while sent < rows.len() {
        match output.write(&rows[sent..]) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => sent += count,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                // Whatever ends the wait, the next write tells.
                let _ = poll(&mut [PollFd::new(output, PollFlags::OUT)], None);
            }
            Err(cause) => {
                let half_row = rows[..sent].iter().rev().take_while(|&&byte| byte != b'\n');
                // Only a file can give bytes back.
                let _ = truncate_last(output, half_row.count() as u64);
                return Err(cause);
            }
        }
    }
    Ok(())
}

/// Removes the last bytes that were written, unless somebody else's follow them.
fn truncate_last(mut file: &File, count: u64) -> io::Result<()> {
    let end = file.stream_position()?;
    if count > 0 && end == file.metadata()?.len() {
        let end = file.seek(SeekFrom::Start(end.saturating_sub(count)))?;
        file.set_len(end)?;
    }
    Ok(())
}

/// Waits until a long row fits the pipe, so that a stalled reader is never left with half of it.
#[cfg(target_os = "linux")]
fn wait_for_room(pipe: &File, length: usize, stop: &StopFlag) -> io::Result<()> {
    use rustix::{
        event::Timespec,
        pipe::{fcntl_getpipe_size, fcntl_setpipe_size},
    };
    const LARGEST_PIPE: usize = 1 << 20;
    const PAUSE: Timespec = Timespec {
        tv_sec: 0,
        tv_nsec: 2_000_000,
    };

    let mut capacity = fcntl_getpipe_size(pipe)?;
    if capacity < LARGEST_PIPE {
        capacity = fcntl_setpipe_size(pipe, LARGEST_PIPE).unwrap_or(capacity);
    }
    loop {
        stop.check()?;
        let unread = rustix::io::ioctl_fionread(pipe)? as usize;
        // A pipe is a ring of pages. Those in use are half full on average, at worst.
        if unread == 0 || 2 * unread + length + 4 * PIPE_BUF <= capacity {
            return Ok(());
        }
        // With no flags, `poll` returns early only when the reader has gone.
        let mut watched = [PollFd::new(pipe, PollFlags::empty())];
        if poll(&mut watched, Some(&PAUSE)).is_ok_and(|ready| ready > 0) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
    }
}
