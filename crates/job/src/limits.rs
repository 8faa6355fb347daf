//! The most that a job may ask of the parser.

use std::{fs::File, io, io::Read, path::Path};

/// Bytes in a job file.
pub(crate) const JOB_BYTES: usize = 1 << 20;
/// Bytes in a file that a `_FILE` variable names.
pub(crate) const VARIABLE_BYTES: usize = 64 << 10;
/// Objects and lists inside one another.
pub(crate) const NESTING: usize = 32;
/// Values that wait for one another during substitution, by nesting or by reference.
pub(crate) const REFERENCE_DEPTH: usize = 128;
/// Bytes that substitution may produce.
pub(crate) const EXPANDED_BYTES: usize = 16 << 20;
/// Plugins in one of `source`, `transform` and `sink`.
pub(crate) const PLUGINS: usize = 100;

pub(crate) fn too_large(limit: usize) -> io::Error {
    io::Error::other(format!(
        "it is larger than the limit of {} KiB",
        limit >> 10
    ))
}

/// The next step after [`read_text`] has failed, to follow its error.
pub(crate) fn advice_on(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::IsADirectory => "; check the path",
        io::ErrorKind::PermissionDenied => "; let this user read it",
        _ => "",
    }
}

/// Reads a UTF-8 file, but no more of it than `limit` allows: it may be a pipe without an end.
pub(crate) fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(too_large(limit));
    }
    String::from_utf8(bytes).map_err(|error| {
        let sound = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = sound.split(|&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8; save it as UTF-8"))
    })
}
