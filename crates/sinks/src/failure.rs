use std::{fmt::Display, io, path::Path};

use paysluice_flow::{Error, ErrorKind};

/// Words a failure for the user. It names the destination and never a file within it, whose path
/// may hold a partition's value.
pub(crate) fn cannot_write(destination: impl Display, cause: &io::Error) -> Error {
    use io::ErrorKind as Io;
    // The errors of `unusable` and `busy` have no number from the system.
    let is_ours = cause.raw_os_error().is_none();
    let (kind, advice) = match cause.kind() {
        Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge => {
            (ErrorKind::Failed, "; free some space or write elsewhere")
        }
        Io::PermissionDenied | Io::ReadOnlyFilesystem => (
            ErrorKind::Failed,
            "; choose a folder that this user may write to",
        ),
        Io::BrokenPipe => (ErrorKind::OutputClosed, ""),
        Io::InvalidInput if is_ours => (ErrorKind::InvalidJob, ""),
        Io::ResourceBusy if is_ours => (ErrorKind::TryLater, ""),
        Io::ResourceBusy => (
            ErrorKind::Failed,
            "; a mounted file cannot be replaced, so mount its folder",
        ),
        _ => (ErrorKind::Failed, ""),
    };
    Error::new(kind, format!("cannot write {destination}: {cause}{advice}"))
}

/// As [`cannot_write`], for files that are built in `temporary` and not at the destination.
pub(crate) fn cannot_build(destination: &str, temporary: &Path, cause: &io::Error) -> Error {
    if cause.raw_os_error().is_none() {
        return cannot_write(destination, cause);
    }
    Error::failed(format!(
        "cannot write {destination}, which is built in {} first: {cause}; free some space there, \
         or set TMPDIR to a writable folder with room for the whole output",
        temporary.display()
    ))
}

/// A destination that can never work as the job names it.
pub(crate) fn unusable(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}

pub(crate) fn file_in_the_way() -> io::Error {
    unusable("a file stands where it needs a folder; move that away, or name another path")
}

/// Takes a missing file for no error, since another writer may remove one at any moment.
pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// A destination that somebody else is writing.
pub(crate) fn busy(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, reason)
}

/// A value that the format cannot hold. The value itself is not shown.
pub(crate) fn unfit(column: &str, problem: &str) -> io::Error {
    io::Error::other(format!("a value in column `{column}` {problem}"))
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn only_another_run_makes_a_busy_destination_worth_trying_later() {
        let kind = |cause| cannot_write("a.csv", &cause).kind();
        assert_eq!(kind(busy("another run")), ErrorKind::TryLater);
        assert_eq!(kind(Errno::BUSY.into()), ErrorKind::Failed);
    }

    #[test]
    fn a_full_temporary_folder_is_named_with_its_variable() {
        let error = cannot_build("s3://b/k", Path::new("/small"), &Errno::NOSPC.into());
        let message = error.to_string();
        assert!(message.contains("/small") && message.contains("set TMPDIR"));
    }
}
