use std::sync::{Arc, Mutex, atomic::AtomicUsize};

use futures_util::stream::BoxStream;
use jiff::Timestamp;
use paysluice_flow::{Chunk, Layout, Source, Traffic};
use paysluice_http::{Pacer, Usage};
use paysluice_json::Parser;
use tokio::sync::Semaphore;

use crate::{
    Config, Error, Object, Query, details::AllowedExpansions, plan::Order, source::ListSource,
};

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
    /// One permit for each request that may be in flight.
    pub(crate) slots: Arc<Semaphore>,
    /// The bytes that all reads hold back until the objects before them have been yielded.
    pub(crate) held_bytes: Arc<AtomicUsize>,
    pub(crate) allowed_expansions: Arc<AllowedExpansions>,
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
            pacer.with_limit(config.account_rate()),
            config.connector.clone(),
        );
        let shared = Shared {
            parser: Arc::default(),
            slots: Arc::new(Semaphore::new(config.concurrency)),
            held_bytes: Arc::default(),
            allowed_expansions: Arc::default(),
        };
        Self {
            http,
            config: Arc::new(config),
            shared: Arc::new(shared),
        }
    }

    /// A clone that differs in what its requests say. It keeps the connections and their limits.
    pub(crate) fn with_config(&self, config: Config) -> Self {
        Self {
            config: Arc::new(config),
            ..self.clone()
        }
    }

    /// Whether its key reads live data, not test data.
    pub fn is_live(&self) -> bool {
        self.config.is_live()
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

    /// The same read as the source of a pipeline.
    pub fn source(&self, query: Query, layout: Layout) -> Box<dyn Source> {
        Box::new(ListSource::new(self.clone(), query, layout))
    }
}
