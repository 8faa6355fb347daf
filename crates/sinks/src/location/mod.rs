//! Where finished files go.

mod directory;
mod local;
mod local_directory;
#[cfg(feature = "s3")]
mod s3;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use paysluice_flow::{Error, InvalidOption};

pub use directory::{Directory, Draft, FileInfo, IfExists};
#[cfg(feature = "s3")]
pub use s3::S3Options;

/// The mode of new files, less the umask.
pub(crate) const FILE_MODE: u32 = 0o640;
/// The mode of new folders, less the umask.
const FOLDER_MODE: u32 = 0o750;

/// Hadoop's tools spell S3's scheme in the other two ways.
#[cfg(feature = "s3")]
const S3_SCHEMES: [&str; 3] = ["s3", "s3a", "s3n"];
/// How the URLs of Google's and Microsoft's object stores start.
const OTHER_CLOUDS: [&str; 7] = ["gs", "gcs", "az", "abfs", "abfss", "wasb", "wasbs"];

/// What Hadoop and Amazon EMR append to a folder's name for the empty file that stands for it.
const FOLDER_MARKER: &str = "_$folder$";

/// Whether a file only stands for a folder. A copy of a bucket has them on local disk too.
fn is_folder_marker(name: &str, bytes: u64) -> bool {
    bytes == 0 && name.ends_with(FOLDER_MARKER)
}

/// The scheme of a URL, also of one with a single slash, such as `dbfs:/lake`.
fn scheme_of(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once(":/")?;
    let is_word = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_word || text.contains("://")).then_some(scheme)
}

fn refuse_other_cloud(option: &'static str, scheme: &str) -> Result<(), InvalidOption> {
    if OTHER_CLOUDS
        .iter()
        .any(|it| scheme.eq_ignore_ascii_case(it))
    {
        let requirement = "cannot be in Google Cloud Storage or Azure. What works is a local path, \
             or s3://bucket/key on S3 or a compatible server that AWS_ENDPOINT_URL names; or write \
             to a folder, and copy that with `gcloud storage rsync` or `azcopy`";
        return Err(InvalidOption::new(option, requirement));
    }
    Ok(())
}

/// A file or a folder, on local disk or S3. It displays as a path or `s3://bucket/key`.
#[derive(Clone)]
pub struct Location(Kind);

#[derive(Clone)]
enum Kind {
    Local(PathBuf),
    #[cfg(feature = "s3")]
    S3(Box<s3::Address>),
}

impl Location {
    /// A path on this machine.
    ///
    /// # Errors
    /// If it is empty, a URL, or starts with a `~` that no shell has expanded.
    pub fn local(path: impl Into<PathBuf>) -> Result<Self, InvalidOption> {
        let path = path.into();
        if path.as_os_str().is_empty() {
            return Err(InvalidOption::new("path", "must not be empty"));
        }
        if let Some(scheme) = scheme_of(&path.to_string_lossy()) {
            refuse_other_cloud("path", scheme)?;
            let requirement = "must be a path on this machine, not this kind of URL";
            return Err(InvalidOption::new("path", requirement));
        }
        if path.starts_with("~") {
            let requirement = "must not start with `~`, which only a shell expands; \
                               write the home folder in full";
            return Err(InvalidOption::new("path", requirement));
        }
        Ok(Self(Kind::Local(path)))
    }

    /// A key or a prefix in a bucket, which may be written `name`, `s3://name`, `s3a://name` or
    /// `s3n://name`. `variable` looks up the `AWS_*` variables, which fill in what `options` lacks,
    /// and `TMPDIR`, where the whole output is built before it is uploaded.
    ///
    /// # Errors
    /// If the bucket, key, endpoint or credentials are malformed or incomplete.
    #[cfg(feature = "s3")]
    pub fn s3(
        bucket: &str,
        path: &str,
        options: S3Options,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, InvalidOption> {
        refuse_other_cloud("bucket", scheme_of(bucket).unwrap_or_default())?;
        let address = s3::Address::new(bucket, path, &options, &variable)?;
        Ok(Self(Kind::S3(Box::new(address))))
    }

    /// `s3://bucket/key`, set up from the `AWS_*` variables that `variable` looks up, or else a
    /// path.
    ///
    /// # Errors
    /// As [`Location::s3`] and [`Location::local`].
    #[cfg(feature = "s3")]
    pub fn parse(
        text: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, InvalidOption> {
        let is_s3 = |scheme: &str| S3_SCHEMES.iter().any(|it| scheme.eq_ignore_ascii_case(it));
        let Some((_, rest)) = text.split_once("://").filter(|(scheme, _)| is_s3(scheme)) else {
            return Self::local(text);
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        Self::s3(bucket, key, S3Options::default(), variable)
    }

    /// A form that is the same for all its spellings: an absolute path with no link, or
    /// `bucket/key`.
    pub(crate) fn resolved(&self) -> PathBuf {
        match &self.0 {
            Kind::Local(path) => local::follow_links(path),
            // One server has many names, so the endpoint does not tell buckets apart.
            #[cfg(feature = "s3")]
            Kind::S3(address) => Path::new(&address.bucket).join(address.key.as_ref()),
        }
    }

    /// Whether both are one regular file, as through a hard link or a file system that ignores
    /// case.
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        let id = |location: &Self| match &location.0 {
            Kind::Local(path) => local::file_id(path),
            #[cfg(feature = "s3")]
            Kind::S3(_) => None,
        };
        id(self).is_some_and(|own| id(other) == Some(own))
    }

    pub(crate) fn into_publisher(self) -> Box<dyn Publisher> {
        match self.0 {
            Kind::Local(path) => Box::new(local::LocalPublisher::new(path)),
            #[cfg(feature = "s3")]
            Kind::S3(address) => Box::new(s3::S3Publisher::new(*address)),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Local(path) => path.display().fmt(f),
            #[cfg(feature = "s3")]
            Kind::S3(address) => address.fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({self})")
    }
}

/// What a location is meant to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    File,
    Folder,
}

/// Where on local disk the files for a location are built.
pub(crate) struct StagingArea {
    pub(crate) folder: PathBuf,
    /// Where earlier runs for this location may have built theirs.
    pub(crate) to_sweep: Vec<PathBuf>,
    /// The location as seen from `folder`, which is equal for all its spellings, wherever it is
    /// mounted.
    pub(crate) identity: PathBuf,
    /// Whether `folder` is the one for temporary files, and not on the way to the location.
    pub(crate) is_temporary: bool,
}

/// A finished file that waits to be published.
pub(crate) struct Staged {
    pub(crate) path: Arc<Path>,
    /// Its path below the location, or empty if the location is the file.
    pub(crate) name: String,
}

/// Which files to list. Folder markers, hidden files and all in hidden folders are always left out.
pub(crate) struct ListFilter {
    /// How many folders deep to look.
    pub(crate) depth: usize,
    /// Tests the last part of a file's path.
    pub(crate) wants: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

/// Paths below a location, each with text that changes when its file is written again.
pub(crate) type Listing = BTreeMap<String, String>;

/// Publishes a sink's finished files, in the steps in which local disk and S3 differ.
#[async_trait]
pub(crate) trait Publisher: Send {
    /// Checks that the location can be written, and changes nothing.
    async fn open(&mut self, shape: Shape) -> Result<StagingArea, Error>;

    async fn exists(&mut self) -> Result<bool, Error>;

    async fn list(&mut self, filter: ListFilter) -> Result<Listing, Error>;

    /// Makes the files durable at the location, still unseen.
    async fn stage(&mut self, files: Vec<Staged>) -> Result<(), Error>;

    /// Gives the staged files their names. In a folder, only those of `old` are expected to be
    /// taken.
    async fn publish(&mut self, old: Listing) -> Result<(), Error>;

    async fn remove(&mut self, names: Vec<String>) -> Result<(), Error>;

    /// Gives up what `stage` began.
    async fn abort(&mut self);
}
