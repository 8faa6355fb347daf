//! Cuts files into the parts of their uploads.

use std::{fs, io, os::unix::fs::FileExt, path::Path, sync::Arc};

use crate::location::Staged;

pub(super) const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;

/// The bytes of one part of an upload.
pub(super) struct UploadPart {
    /// The position of its file among those that were cut.
    pub(super) file: usize,
    pub(super) number: usize,
    path: Arc<Path>,
    offset: u64,
    length: u64,
}

impl UploadPart {
    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        fs::File::open(&self.path)?.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes)
    }
}

pub(super) fn cut(files: &[Staged]) -> io::Result<Vec<UploadPart>> {
    let mut parts = Vec::new();
    for (file, staged) in files.iter().enumerate() {
        let size = fs::metadata(&staged.path)?.len();
        let most = part_bytes(size);
        // Even an empty file has one part.
        let offsets = (0..size.max(1)).step_by(most as usize);
        parts.extend(offsets.enumerate().map(|(number, offset)| UploadPart {
            file,
            number,
            path: Arc::clone(&staged.path),
            offset,
            length: most.min(size - offset),
        }));
    }
    Ok(parts)
}

/// Parts grow beyond `PART_BYTES` only where S3 would not take their number.
fn part_bytes(file_bytes: u64) -> u64 {
    PART_BYTES.max(file_bytes.div_ceil(MOST_PARTS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_each_file_hold_all_its_bytes_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let long = [vec![1; PART_BYTES as usize], vec![2, 3]];
        let files = [("long", long.concat()), ("empty", vec![])].map(|(name, bytes)| {
            let path = folder.path().join(name);
            fs::write(&path, bytes).unwrap();
            Staged {
                path: path.into(),
                name: name.into(),
            }
        });
        let parts = cut(&files).unwrap();
        let places = parts.iter().map(|part| (part.file, part.number));
        assert_eq!(places.collect::<Vec<_>>(), [(0, 0), (0, 1), (1, 0)]);
        let bytes: Vec<_> = parts.iter().map(|part| part.read().unwrap()).collect();
        assert!(bytes[..2] == long && bytes[2].is_empty());
    }

    #[test]
    fn no_file_has_more_parts_than_s3_takes() {
        let most_in_small_parts = PART_BYTES * MOST_PARTS;
        for size in [1, most_in_small_parts, most_in_small_parts + 1, 5 << 40] {
            assert!(size.div_ceil(part_bytes(size)) <= 10_000);
            assert!((5 << 20..=5 << 30).contains(&part_bytes(size)));
        }
    }
}
