use std::sync::{Arc, Mutex, OnceLock};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use paysluice_flow::{Chunk, Layout, Source, Traffic, merge};
use paysluice_http::{Pacer, Usage};
use paysluice_json::Parser;
use paysluice_oauth::Tokens;
use paysluice_privacy::Scrubber;
use tokio::sync::Semaphore;

use crate::{
    Config, Error, Query, Reason, Records, Transaction,
    error::Cause,
    exchange::Fetcher,
    page::{Answer, PageRequest},
    place::{self, FilteredBy, Placer},
    plan::ReportPlan,
    query,
    source::ReportSource,
    time::at,
    window::Span,
};

const DAY: i64 = 86_400;
/// How far PayPal says that its report trails the clock, in seconds.
const PROMISED_LAG: i64 = 3 * 3_600;
/// Two replies whose clocks differ by more seconds than this cast doubt on each other.
const CLOCKS_AGREE: i64 = DAY;

/// The rows of a report, oldest window first. Dropping it cancels the read. It ends after its first error.
pub type Transactions = BoxStream<'static, Result<Transaction, Error>>;

/// A read in pieces, each with how far the read is complete. It ends after its first error.
pub type Chunks = BoxStream<'static, Result<Chunk<Transaction>, Error>>;

/// The state of an account's report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The account that it is about.
    pub account_number: Arc<str>,
    /// The time up to which it is ready.
    pub horizon: Timestamp,
    /// The latest end that a read may have, a few seconds before the horizon.
    pub readable_until: Timestamp,
    /// PayPal's clock.
    pub now: Timestamp,
}

/// A connection pool, a token and a pacer for one PayPal account.
///
/// Clones share all three, and keep to [`Config::concurrency`] together.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) http: paysluice_http::Client,
    pub(crate) shared: Arc<Shared>,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) tokens: Tokens,
    /// One permit for each request that may be in flight.
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) parser: Mutex<Parser>,
    /// Found out when the first row makes it matter.
    pub(crate) filtered_by: OnceLock<FilteredBy>,
}

impl Client {
    /// A client that has sent nothing yet.
    pub fn new(config: Config) -> Self {
        let http = paysluice_http::Client::new(
            config.base_url.clone(),
            config.limits(),
            Pacer::default().with_limit(config.rate),
            config.connector.clone(),
        );
        let shared = Shared {
            slots: Arc::new(Semaphore::new(config.in_flight())),
            tokens: Tokens::default(),
            parser: Mutex::default(),
            filtered_by: OnceLock::new(),
            config,
        };
        Self {
            http,
            shared: Arc::new(shared),
        }
    }

    /// Reads the report. Poll the stream on a tokio runtime; nothing is sent before that.
    pub fn transactions(&self, query: Query) -> Transactions {
        Chunk::rows(self.chunks(query))
    }

    /// The same read as the source of a `paysluice-flow` pipeline.
    pub fn source(&self, query: Query, layout: Layout) -> Box<dyn Source> {
        let keep_all = Scrubber::default();
        Box::new(ReportSource::new(self.clone(), query, layout, keep_all))
    }

    /// The typed table as such a source, with its personal data hashed or dropped.
    pub fn scrubbed_source(&self, query: Query, scrubber: &Scrubber) -> Box<dyn Source> {
        Box::new(ReportSource::new(
            self.clone(),
            query,
            Layout::Typed,
            scrubber.clone(),
        ))
    }

    /// The same read in pieces. Once a chunk has come, so has every row in its `mark.covered`.
    pub fn chunks(&self, query: Query) -> Chunks {
        let step = move |(client, mut chunks): (Self, Chunks)| async move {
            let Some(mut chunk) = chunks.try_next().await? else {
                return Ok(None);
            };
            let whole = chunk.mark.as_ref().and_then(|mark| mark.whole.as_ref());
            if let Some(whole) = whole.filter(|_| query.is_split()) {
                let placer = Placer {
                    client: client.clone(),
                    records: query.records,
                    range: whole.start.as_second()..whole.end.as_second(),
                };
                placer.trim(&mut chunk).await?;
            }
            for row in &chunk.rows {
                if let Some(flaw) = &row.flaw {
                    return Err(row.error(flaw.why, flaw.debug_id.clone()));
                }
            }
            Ok(Some((chunk, (client, chunks))))
        };
        let start = (self.clone(), self.windows(query));
        stream::try_unfold(start, step).fuse().boxed()
    }

    /// Reads any span as it comes: with its flawed rows, and with or without those at its very ends.
    pub(crate) fn untrimmed(&self, span: Span, records: Records) -> Chunks {
        self.windows(Query::of(query::Range::Untrimmed(span)).records(records))
    }

    /// All that the query's windows hold.
    fn windows(&self, query: Query) -> Chunks {
        let config = &self.shared.config;
        let is_split = query.is_split();
        let concurrency = if is_split {
            config.in_flight()
        } else {
            config.concurrency.unwrap_or(1)
        };
        // A sync's second read only fills the ledger, which needs neither payer nor cart.
        let fields = match (query.range, query.records) {
            (query::Range::Untrimmed(_), Records::BalanceAffecting) => "transaction_info",
            _ => "all",
        };
        let fetcher = Fetcher {
            client: self.clone(),
            is_split,
            records: query.records,
            fields,
        };
        merge::run(
            ReportPlan::new(query, config.page_size),
            fetcher,
            concurrency,
        )
    }

    /// Asks whose report this is and how far it reaches, without relying on the local clock.
    ///
    /// # Errors
    /// If PayPal refuses, has no report yet, or its answer cannot be trusted.
    pub async fn report(&self) -> Result<Report, Error> {
        let (first, clock_before) = self.ask_for_report().await?;
        let jump = first.now.as_second() - clock_before.as_second();
        if first.horizon <= clock_before && jump.abs() <= CLOCKS_AGREE {
            return Ok(first);
        }
        // One of two replies has a wrong time, or the earlier one is merely old. A horizon that is
        // too early only delays rows, while one that is too late could skip some.
        let (second, _) = self.ask_for_report().await?;
        Ok(Report {
            horizon: first.horizon.min(second.horizon),
            readable_until: first.readable_until.min(second.readable_until),
            ..second
        })
    }

    /// The report as one reply has it, and PayPal's clock in the reply before that.
    async fn ask_for_report(&self) -> Result<(Report, Timestamp), Error> {
        let fetcher = Fetcher::single(self);
        let mut not_ready = Error::new(Cause::NotReady { reaches: None }, None);
        // Only a window that PayPal has data for is answered: the report may lag, or be new.
        for age in [7 * DAY, 90 * DAY, DAY / 2] {
            // It waits for the token, whose response tells PayPal's clock.
            let slot = fetcher.slot().await?;
            let clock_before = self.http.now();
            let asked = PageRequest {
                span: Span::probe(clock_before.as_second() - age),
                number: 1,
                size: 1,
            };
            match fetcher.page(asked, slot).await {
                Ok((Answer::Page(page), _)) => {
                    let now = self.http.now();
                    // A guess that is too late shows in the end that a window's answer echoes.
                    let promised = now.as_second() - PROMISED_LAG;
                    let horizon = page.state.horizon.unwrap_or(promised);
                    let report = Report {
                        account_number: page.account,
                        horizon: at(horizon),
                        readable_until: at(horizon - place::REACH),
                        now,
                    };
                    return Ok((report, clock_before));
                }
                Ok((Answer::TooLarge { .. }, _)) => {}
                // The window is too old only if the clock that chose it was far behind.
                Err(error) if matches!(error.reason(), Reason::NotReady | Reason::TooOld) => {
                    not_ready = error
                }
                Err(error) => return Err(error),
            }
        }
        Err(not_ready)
    }

    /// What PayPal's clock said in the latest response, if there was one.
    pub fn clock(&self) -> Option<Timestamp> {
        self.http.server_time()
    }

    /// Whether it reads production, not the sandbox or a mock.
    pub fn is_live(&self) -> bool {
        self.shared.config.is_live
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
}
