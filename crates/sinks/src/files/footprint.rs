use super::naming::Naming;
use crate::Location;

/// The files that something reads or writes, however their paths are spelt.
#[derive(Clone)]
pub struct Footprint {
    pub(super) location: Location,
    /// If it is a folder: the names of its files, and how many folders deep they lie.
    pub(super) parts: Option<(Naming, usize)>,
}

impl Footprint {
    /// One file, which need not exist.
    pub fn file(location: Location) -> Self {
        Self {
            location,
            parts: None,
        }
    }

    /// Whether writing `file` would replace one of them, or stand where they need a folder.
    pub fn includes(&self, file: &Location) -> bool {
        let (own, other) = (self.location.resolved(), file.resolved());
        if own == other || self.location.is_same_file(file) {
            return true;
        }
        // S3 has no folders, and a folder that exists cannot be replaced.
        if own.starts_with(&other) {
            return other.is_absolute() && !other.is_dir();
        }
        let (Some((naming, depth)), Ok(below)) = (&self.parts, other.strip_prefix(&own)) else {
            return false;
        };
        let name = below.file_name().unwrap_or_default().to_string_lossy();
        below.iter().count() == depth + 1 && naming.may_name(&name)
    }
}
