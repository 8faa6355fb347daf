//! S3. A file is staged as a multipart upload, which nobody sees until it is completed.

mod address;
mod client;
mod credentials;
mod directory;
mod endpoint;
mod parts;
mod transport;

use std::{future::ready, io, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    MultipartId, ObjectStore, ObjectStoreExt,
    multipart::{MultipartStore, PartId},
    path::Path as Key,
};
use paysluice_flow::Error;
use tokio::{task::spawn_blocking, time::timeout};

pub(super) use address::Address;
pub use address::S3Options;
pub(super) use directory::S3Directory;

use self::{client::Client, parts::cut};
use super::{
    FOLDER_MARKER, ListFilter, Listing, Publisher, Shape, Staged, StagingArea, is_folder_marker,
};
use crate::failure::{cannot_write, unusable};

const PARTS_AT_ONCE: usize = 2;
const REQUESTS_AT_ONCE: usize = 16;
const ABORT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct S3Publisher {
    address: Address,
    client: Option<Arc<Client>>,
    /// The uploads that are neither completed nor aborted.
    uploads: Vec<Upload>,
}

#[derive(Clone)]
struct Upload {
    key: Key,
    id: MultipartId,
    parts: Vec<PartId>,
}

impl S3Publisher {
    pub(super) fn new(address: Address) -> Self {
        Self {
            address,
            client: None,
            uploads: Vec::new(),
        }
    }

    fn client(&mut self) -> Result<Arc<Client>, Error> {
        let client = match self.client.take() {
            Some(client) => client,
            None => Arc::new(Client::new(&self.address)?),
        };
        Ok(Arc::clone(self.client.insert(client)))
    }

    /// Begins an upload for each key, in order, and keeps all that began so that they can be
    /// aborted.
    async fn begin(&mut self, keys: Vec<Key>) -> Result<(), Error> {
        let client = &*self.client()?;
        for keys in keys.chunks(REQUESTS_AT_ONCE) {
            let mut begun: stream::FuturesOrdered<_> = keys
                .iter()
                .map(|key| client.store.create_multipart(key))
                .collect();
            let mut outcome = Ok(());
            for key in keys {
                match begun.next().await {
                    Some(Ok(id)) => self.uploads.push(Upload {
                        key: key.clone(),
                        id,
                        parts: Vec::new(),
                    }),
                    Some(Err(error)) if outcome.is_ok() => outcome = Err(client.explain(&error)),
                    _ => {}
                }
            }
            outcome?;
        }
        Ok(())
    }
}

#[async_trait]
impl Publisher for S3Publisher {
    async fn open(&mut self, shape: Shape) -> Result<StagingArea, Error> {
        let probe = match shape {
            Shape::File if self.address.key.is_root() => {
                let reason = "it names no key; add one, as in s3://bucket/payments.csv";
                return Err(cannot_write(&self.address, &unusable(reason)));
            }
            Shape::File => self.address.key_of("")?,
            Shape::Folder => self.address.key_of(".paysluice-check")?,
        };
        self.client()?.check_credentials().await?;
        // An upload that is given up proves the bucket and the right to write, and shows nowhere.
        self.begin(vec![probe]).await?;
        self.abort().await;

        // Users share the temporary folder, but cannot clear each other's leftovers.
        let user = rustix::process::geteuid().as_raw();
        let endpoint = self
            .address
            .endpoint
            .as_ref()
            .map_or("", |url| url.as_str());
        Ok(StagingArea {
            folder: self.address.temporary.clone(),
            to_sweep: vec![self.address.temporary.clone()],
            identity: format!("{user} {endpoint} {}", self.address).into(),
            is_temporary: true,
        })
    }

    async fn exists(&mut self) -> Result<bool, Error> {
        let client = self.client()?;
        let key = &self.address.key;
        if key.is_root() || client.is_folder(key).await? {
            return Ok(true);
        }
        // This marker lies beside the folder, where the credentials may not reach.
        Ok(match Key::parse(format!("{key}{FOLDER_MARKER}")) {
            Ok(marker) => client.store.head(&marker).await.is_ok(),
            Err(_) => false,
        })
    }

    async fn list(&mut self, filter: ListFilter) -> Result<Listing, Error> {
        let client = &*self.client()?;
        let mut objects = client.store.list(Some(&self.address.key));
        let mut listing = Listing::new();
        let mut empty = Vec::new();
        while let Some(object) = objects.try_next().await.map_err(|e| client.explain(&e))? {
            let below = object.location.prefix_match(&self.address.key);
            let parts: Vec<_> = below.into_iter().flatten().collect();
            let names: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
            if let [folders @ .., file] = names.as_slice()
                && folders.len() <= filter.depth
                && !names.iter().any(|name| name.starts_with('.'))
                && (filter.wants)(file)
                && !is_folder_marker(file, object.size)
            {
                let version = format!("{:?} {}", object.e_tag, object.last_modified);
                listing.insert(names.join("/"), version);
                if object.size == 0 {
                    empty.push((names.join("/"), object.location.clone()));
                }
            }
        }
        // The client drops the `/` that ends a marker's key, which leaves it like an empty file.
        let mut checks = stream::iter(empty)
            .map(|(name, key)| async move { (name, client.is_folder(&key).await) })
            .buffer_unordered(REQUESTS_AT_ONCE);
        while let Some((name, is_folder)) = checks.next().await {
            if is_folder? {
                listing.remove(&name);
            }
        }
        Ok(listing)
    }

    async fn stage(&mut self, files: Vec<Staged>) -> Result<(), Error> {
        let client = &*self.client()?;
        let keys = files.iter().map(|file| self.address.key_of(&file.name));
        let keys = keys.collect::<Result<_, _>>()?;
        self.begin(keys).await?;

        let unreadable = |cause: io::Error| cannot_write(&self.address, &cause);
        let parts = spawn_blocking(move || cut(&files)).await;
        let parts = parts.map_err(Error::failed)?.map_err(unreadable)?;
        let uploads = &self.uploads;
        let sent: Vec<_> = stream::iter(parts)
            .map(|part| async move {
                let (file, number) = (part.file, part.number);
                let bytes = spawn_blocking(move || part.read()).await;
                let bytes = bytes.map_err(Error::failed)?.map_err(unreadable)?;
                let Upload { key, id, .. } = &uploads[file];
                let sent = client.store.put_part(key, id, number, bytes.into()).await;
                Ok::<_, Error>((file, sent.map_err(|e| client.explain(&e))?))
            })
            .buffered(PARTS_AT_ONCE)
            .try_collect()
            .await?;
        for (file, part) in sent {
            self.uploads[file].parts.push(part);
        }
        Ok(())
    }

    async fn publish(&mut self, _old: Listing) -> Result<(), Error> {
        let client = &*self.client()?;
        stream::iter(self.uploads.clone())
            .map(|Upload { key, id, parts }| async move {
                client.store.complete_multipart(&key, &id, parts).await
            })
            .buffer_unordered(REQUESTS_AT_ONCE)
            .try_for_each(|_| ready(Ok(())))
            .await
            .map_err(|error| client.explain(&error))?;
        self.uploads.clear();
        Ok(())
    }

    async fn remove(&mut self, names: Vec<String>) -> Result<(), Error> {
        let client = self.client()?;
        let keys = names.iter().map(|name| self.address.key_of(name));
        client.remove(keys.collect::<Result<_, _>>()?).await
    }

    async fn abort(&mut self) {
        let Some(client) = self.client.as_deref() else {
            return;
        };
        let aborted = stream::iter(self.uploads.drain(..))
            .map(
                |upload| async move { client.store.abort_multipart(&upload.key, &upload.id).await },
            )
            .buffer_unordered(REQUESTS_AT_ONCE)
            .fold(true, |all, outcome| ready(all && outcome.is_ok()));
        if timeout(ABORT_TIMEOUT, aborted).await != Ok(true) {
            tracing::warn!(
                "an unfinished upload may remain at {}; no reader sees it, and a lifecycle rule \
                 for incomplete multipart uploads removes it",
                self.address
            );
        }
    }
}
