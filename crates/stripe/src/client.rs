use std::sync::{Arc, Mutex, atomic::AtomicUsize};

use futures_util::stream::BoxStream;
use jiff::Timestamp;
use paysluice_flow::{Chunk, InvalidOption, Layout, Source, Traffic};
use paysluice_http::{Pacer, Usage};
use paysluice_json::Parser;
use ring::digest;
use secrecy::ExposeSecret;
use tokio::sync::Semaphore;

use crate::{Config, Error, Object, Query, details::Granted, plan::Order, source::ListSource};

/// The objects of a list, newest first. Dropping it cancels the read. It ends after its first error.
pub type Objects = BoxStream<'static, Result<Object, Error>>;

/// A read in pieces, each with how far the read is complete. It ends after its first error.
pub type Chunks = BoxStream<'static, Result<Chunk<Object>, Error>>;

/// A connection pool and a pacer for one Stripe account.
///
/// Clones share both, and all their reads together stay within `concurrency` and one reorder buffer.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) http: paysluice_http::Client,
    pub(crate) config: Arc<Config>,
    pub(crate) shared: Arc<Shared>,
}

#[derive(Clone, Debug)]
pub(crate) struct Shared {
    pub(crate) parser: Arc<Mutex<Parser>>,
    /// One for each request that may be in flight.
    pub(crate) slots: Arc<Semaphore>,
    /// What all reads hold back until earlier objects have left.
    pub(crate) held_bytes: Arc<AtomicUsize>,
    pub(crate) granted: Arc<Granted>,
}

impl Client {
    /// A client that has sent nothing yet.
    pub fn new(config: Config) -> Self {
        Self::on_schedule(config, &Pacer::default())
    }

    /// A client whose requests take turns with those of `other`, and slow down with them.
    pub fn paced_with(config: Config, other: &Self) -> Self {
        Self::on_schedule(config, other.http.pacer())
    }

    fn on_schedule(config: Config, pacer: &Pacer) -> Self {
        let http = paysluice_http::Client::new(
            config.base_url.clone(),
            config.limits(),
            pacer.with_limit(config.run_rate()),
            config.connector.clone(),
        );
        let shared = Shared {
            parser: Arc::default(),
            slots: Arc::new(Semaphore::new(config.concurrency)),
            held_bytes: Arc::default(),
            granted: Arc::default(),
        };
        Self {
            http,
            config: Arc::new(config),
            shared: Arc::new(shared),
        }
    }

    /// A clone that asks for this API version.
    ///
    /// # Errors
    /// As [`Config::api_version`].
    pub fn pinned_to(&self, version: &str) -> Result<Self, InvalidOption> {
        let mut client = self.clone();
        Arc::make_mut(&mut client.config).api_version(version)?;
        Ok(client)
    }

    /// The API version that it was told to ask for, if any.
    pub fn pinned_version(&self) -> Option<&str> {
        self.config.api_version.as_deref()
    }

    /// A clone that has no [preferred version](Config::prefer_api_version).
    pub fn without_preferred_version(&self) -> Self {
        let mut client = self.clone();
        Arc::make_mut(&mut client.config).preferred_version = None;
        client
    }

    /// Whether its key reads live data, not test data.
    pub fn is_live(&self) -> bool {
        self.config.is_live()
    }

    /// A fingerprint of its key, `stripe_account`, `stripe_context` and `api_base_url`. It does not
    /// give the key away.
    pub fn key_digest(&self) -> String {
        let key = self.config.secret_key.expose_secret();
        let account = self.config.account.as_deref().unwrap_or_default();
        let url = self.config.base_url.expose();
        let mut hash = digest::Context::new(&digest::SHA256);
        for part in ["paysluice stripe key\0", key, "\0", account, "\0", url] {
            hash.update(part.as_bytes());
        }
        // Databases hold digests, so that of a key with no context must never change.
        if let Some(context) = &self.config.context {
            hash.update(b"\0");
            hash.update(context.as_bytes());
        }
        let hash = hash.finish();
        let first_half = hash.as_ref().iter().take(16);
        first_half.map(|byte| format!("{byte:02x}")).collect()
    }

    /// What Stripe's clock said in the latest response, if there was one.
    pub fn clock(&self) -> Option<Timestamp> {
        self.http.server_time()
    }

    /// What it and its clones have sent.
    pub fn traffic(&self) -> Traffic {
        let Usage {
            requests,
            retries,
            throttled,
        } = self.http.usage();
        Traffic {
            requests,
            retries,
            throttled,
        }
    }

    /// Reads a list. Poll the stream on a tokio runtime; nothing is sent before that.
    pub fn list(&self, query: Query) -> Objects {
        Chunk::rows(self.chunks(query))
    }

    /// The same read in pieces. Once a chunk has come, so has every object created in its `mark.covered`.
    ///
    /// That range grows towards the past. A list that Stripe does not filter by time has a mark only
    /// at its end, and a read has none while an end of the range is neither given nor seen in an object.
    pub fn chunks(&self, query: Query) -> Chunks {
        self.read(query, Layout::Typed, Order::NewestFirst)
    }

    /// The same objects, each page as soon as it arrives, so that a crash loses none that was fetched.
    ///
    /// Each `mark.covered` is complete once its chunk has come, but it is only a part of what is, and
    /// parts overlap. If the query has a `created_lt`, they add up to its range.
    pub fn pages(&self, query: Query) -> Chunks {
        self.read(query, Layout::Typed, Order::Arrival)
    }

    /// The same read as the source of a pipeline.
    pub fn source(&self, query: Query, layout: Layout) -> Box<dyn Source> {
        Box::new(ListSource::new(self.clone(), query, layout))
    }
}
