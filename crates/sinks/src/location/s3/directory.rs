//! A [`Directory`](crate::Directory) on S3. A draft is built on local disk, and then uploaded.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek},
    sync::Arc,
};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use jiff::Timestamp;
use object_store::{
    Error as StoreError, ObjectStore, ObjectStoreExt, PutMode, PutPayload, buffered::BufWriter,
    path::Path as Key,
};
use paysluice_flow::Error;
use tokio::{io::AsyncWriteExt, sync::OnceCell, task::spawn_blocking};

use super::{Address, PARTS_AT_ONCE, client::Client, parts::PART_BYTES};
use crate::location::{
    directory::{Draft, FileInfo, IfExists, Storage},
    is_folder_marker,
};

pub(crate) struct S3Directory {
    address: Address,
    client: Client,
    has_credentials: OnceCell<()>,
    obeys_conditions: OnceCell<()>,
}

impl S3Directory {
    pub(crate) fn new(address: Address) -> Result<Self, Error> {
        Ok(Self {
            client: Client::new(&address)?,
            address,
            has_credentials: OnceCell::new(),
            obeys_conditions: OnceCell::new(),
        })
    }

    /// Every request starts here, so that a failure to get credentials is not blamed on S3.
    async fn key(&self, name: &str) -> Result<Key, Error> {
        let check = || self.client.check_credentials();
        self.has_credentials.get_or_try_init(check).await?;
        self.address.key_of(name)
    }

    /// Writes an object unless its key is taken, and tells whether it did.
    async fn put_new(&self, key: &Key, bytes: PutPayload) -> Result<bool, Error> {
        let store = &self.client.store;
        match store.put_opts(key, bytes, PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(StoreError::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.client.explain(&error)),
        }
    }

    /// Some servers ignore the condition on a write, and would let one writer replace another's
    /// file.
    async fn check_conditions(&self, unused_name: &str) -> Result<(), Error> {
        let key = self.key(unused_name).await?;
        let mut is_ignored = true;
        // Another writer may clear the object away between two writes, but hardly each time.
        for _ in 0..3 {
            is_ignored = is_ignored && self.put_new(&key, PutPayload::new()).await?;
        }
        self.remove(vec![unused_name.to_owned()]).await?;
        match is_ignored {
            false => Ok(()),
            true => Err(Error::failed(format!(
                "cannot write {}: the server ignores `If-None-Match`, without which two writers \
                 could damage a table; upgrade it, or write to a folder and copy that",
                self.address
            ))),
        }
    }

    async fn read_part(&self, file: &Arc<File>, most_bytes: u64) -> Result<Vec<u8>, Error> {
        let file = Arc::clone(file);
        let read = move || {
            let mut bytes = Vec::new();
            file.take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = spawn_blocking(read).await.map_err(Error::failed)?;
        bytes.map_err(|cause| self.address.cannot_build(&cause))
    }

    async fn upload(&self, file: &Arc<File>, upload: &mut BufWriter) -> Result<(), Error> {
        loop {
            match self.read_part(file, PART_BYTES).await? {
                none if none.is_empty() => return Ok(()),
                part => upload
                    .put(part.into())
                    .await
                    .map_err(|it| self.client.explain(&it))?,
            }
        }
    }

    fn explain_shutdown(&self, cause: &io::Error) -> Error {
        match cause.get_ref().and_then(|it| it.downcast_ref()) {
            Some(error) => self.client.explain(error),
            None => Error::failed(format!(
                "cannot write {}: the upload broke off; run again",
                self.address
            )),
        }
    }
}

#[async_trait]
impl Storage for S3Directory {
    async fn list(&self, prefix: &str) -> Result<BTreeMap<String, FileInfo>, Error> {
        let (client, folder) = (&self.client, self.key(prefix).await?);
        let (mut objects, mut files) = (client.store.list(Some(&folder)), BTreeMap::new());
        while let Some(object) = objects.try_next().await.map_err(|it| client.explain(&it))? {
            let below = object.location.prefix_match(&folder);
            let name = String::from(Key::from_iter(below.into_iter().flatten()));
            if !name.is_empty() && !is_folder_marker(&name, object.size) {
                let modified = Timestamp::from_second(object.last_modified.timestamp());
                let (bytes, modified) = (object.size, modified.map_err(Error::failed)?);
                files.insert(name, FileInfo { bytes, modified });
            }
        }
        Ok(files)
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let key = self.key(name).await?;
        let bytes = async { self.client.store.get(&key).await?.bytes().await };
        match bytes.await {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(StoreError::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.client.explain(&error)),
        }
    }

    async fn draft(&self, name: String) -> Result<Draft, Error> {
        let file = tempfile::tempfile_in(&self.address.temporary);
        let file = file.map_err(|cause| self.address.cannot_build(&cause))?;
        Ok(Draft {
            file,
            name,
            path: None,
        })
    }

    async fn persist(
        &self,
        mut draft: Draft,
        name: &str,
        if_exists: IfExists,
    ) -> Result<bool, Error> {
        let rewound = draft.file.rewind();
        rewound.map_err(|cause| self.address.cannot_build(&cause))?;
        let (key, file) = (self.key(name).await?, Arc::new(draft.file));
        if if_exists == IfExists::Skip {
            let check = || self.check_conditions(&draft.name);
            self.obeys_conditions.get_or_try_init(check).await?;
            let bytes = self.read_part(&file, u64::MAX).await?;
            return self.put_new(&key, bytes.into()).await;
        }
        let store = Arc::new(self.client.store.clone());
        let upload = BufWriter::with_capacity(store, key, PART_BYTES as usize);
        let mut upload = upload.with_max_concurrency(PARTS_AT_ONCE);
        if let Err(error) = self.upload(&file, &mut upload).await {
            // The first failure says why.
            let _ = upload.abort().await;
            return Err(error);
        }
        let ended = upload.shutdown().await;
        ended
            .map(|()| true)
            .map_err(|it| self.explain_shutdown(&it))
    }

    async fn remove(&self, names: Vec<String>) -> Result<(), Error> {
        let keys = names.iter().map(|name| self.address.key_of(name));
        self.client.remove(keys.collect::<Result<_, _>>()?).await
    }
}
