use std::{fmt::Display, io};

use paysluice_flow::{Error, ErrorKind};

/// Names the destination and never a file within it, whose path may hold a partition's value.
pub(crate) fn cannot_write(destination: impl Display, cause: &io::Error) -> Error {
    use io::ErrorKind as Io;
    let (kind, advice) = match cause.kind() {
        Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge => {
            (ErrorKind::Failed, "; free some space or write elsewhere")
        }
        Io::PermissionDenied | Io::ReadOnlyFilesystem => (
            ErrorKind::Failed,
            "; choose a folder that this user may write to",
        ),
        Io::BrokenPipe => (ErrorKind::OutputClosed, ""),
        Io::ResourceBusy => (ErrorKind::TryLater, ""),
        Io::InvalidInput if cause.raw_os_error().is_none() => (ErrorKind::InvalidJob, ""),
        _ => (ErrorKind::Failed, ""),
    };
    Error::new(kind, format!("cannot write {destination}: {cause}{advice}"))
}

/// A destination that can never work as the job names it.
pub(crate) fn unusable(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

/// A destination that somebody else is writing.
pub(crate) fn busy(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, reason)
}

/// A value that the format cannot hold. The value itself is not shown.
pub(crate) fn unfit(column: &str, problem: &str) -> io::Error {
    io::Error::other(format!("a value in column `{column}` {problem}"))
}
