//! Running the binary.

use std::{
    ffi::OsStr,
    fs::File,
    io::{Read, Seek},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use super::wait_until;

/// Fixes the umask, applies the limits, and then becomes the binary. With SIGXFSZ ignored, a
/// write past that limit fails as on a full disk.
const LAUNCHER: &str = r#"
    umask 022
    if [ -n "$FILE_BLOCKS" ]; then trap "" XFSZ; ulimit -f "$FILE_BLOCKS"; fi
    if [ -n "$DATA_KIB" ]; then ulimit -d "$DATA_KIB"; fi
    exec "$@""#;

/// A run that has not started.
#[must_use]
pub(crate) struct Call {
    command: Command,
    stdout: File,
    stderr: File,
}

impl Call {
    pub(super) fn new(folder: &Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", LAUNCHER, "sh", env!("CARGO_BIN_EXE_paysluice")])
            .current_dir(folder)
            .env_clear()
            .stdin(Stdio::null())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        Self {
            command,
            stdout,
            stderr,
        }
    }

    pub(crate) fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Adds arguments that spaces separate.
    pub(crate) fn args(self, arguments: &str) -> Self {
        arguments.split_whitespace().fold(self, Self::arg)
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub(crate) fn stdin(mut self, input: impl Into<Stdio>) -> Self {
        self.command.stdin(input);
        self
    }

    pub(crate) fn stdout(mut self, output: impl Into<Stdio>) -> Self {
        self.command.stdout(output);
        self
    }

    /// The disk is full for any file that reaches this size.
    pub(crate) fn disk_full_at(self, bytes: u64) -> Self {
        self.env("FILE_BLOCKS", (bytes / 512).to_string())
    }

    /// Allocations fail beyond this many bytes in all, which aborts the run.
    pub(crate) fn memory_ends_at(self, bytes: u64) -> Self {
        self.env("DATA_KIB", (bytes / 1024).to_string())
    }

    pub(crate) fn spawn(mut self) -> Running {
        Running {
            child: self.command.spawn().unwrap(),
            stdout: self.stdout,
            stderr: self.stderr,
        }
    }

    #[track_caller]
    pub(crate) fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs it, and demands exit 0.
    #[track_caller]
    pub(crate) fn succeeds(self) -> Outcome {
        self.run().exited(0)
    }

    /// Runs it, and demands this exit code and one message that has each of these words.
    #[track_caller]
    pub(crate) fn fails(self, code: i32, words: &[&str]) -> Outcome {
        self.run().failed(code, words)
    }
}

/// A run that is killed when dropped.
pub(crate) struct Running {
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    /// Returns once `happened` says so, which must be before the run ends.
    #[track_caller]
    pub(crate) fn reaches(&mut self, what: &str, mut happened: impl FnMut() -> bool) {
        let mut ended = false;
        wait_until(what, || {
            ended = self.has_ended();
            ended || happened()
        });
        assert!(!ended, "ended before {what}:\n{}", text(&self.stderr));
    }

    /// What it has written to standard error so far.
    pub(crate) fn stderr(&self) -> String {
        text(&self.stderr)
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Outcome {
        wait_until("the run ends", || self.has_ended());
        let status = self.child.wait().unwrap();
        Outcome {
            code: status.code().unwrap_or_else(|| -status.signal().unwrap()),
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(mut file: &File) -> String {
    let mut text = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

/// A run that has ended.
pub(crate) struct Outcome {
    /// The exit code, or minus the number of the signal that killed it.
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, code, "wrong exit code:\n{}", self.stderr);
        self
    }

    /// Demands this exit code and one message that has each of these words.
    #[track_caller]
    pub(crate) fn failed(self, code: i32, words: &[&str]) -> Self {
        let this = self.exited(code);
        let lines = this.stderr.lines();
        let messages: Vec<_> = lines.filter(|line| line.starts_with("error: ")).collect();
        assert_eq!(messages.len(), 1, "not one message:\n{}", this.stderr);
        for word in words {
            assert!(messages[0].contains(word), "no {word:?}: {}", messages[0]);
        }
        this
    }

    /// For a `sync --every` whose signal may have come during a round or between two.
    #[track_caller]
    pub(crate) fn stopped(self, signal_code: i32) -> Self {
        match self.stderr.contains("Stopped between two syncs") {
            true => self.exited(0),
            false => self.exited(signal_code).said("error: stopped by a signal"),
        }
    }

    /// Demands this text on standard error.
    #[track_caller]
    pub(crate) fn said(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?}:\n{}", self.stderr);
        self
    }
}
