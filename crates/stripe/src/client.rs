use std::sync::{Arc, Mutex, PoisonError};

use futures_util::stream::BoxStream;
use paysluice_flow::{Chunk, Layout, Source, merge};
use paysluice_http::{Pacer, Request, Response, Turn};
use paysluice_json::Parser;

use crate::{
    Config, Error, Object, Query,
    error::{self, Cause},
    object::Reading,
    page::{Page, PageRequest},
    plan::{ListPlan, Reply},
    retry::{Retries, Setback},
    source::ListSource,
};

/// The objects of a list, newest first. Dropping it cancels the read. It ends after its first error.
pub type Objects = BoxStream<'static, Result<Object, Error>>;

/// A connection pool and a pacer for one Stripe account. Clones share both.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) http: paysluice_http::Client,
    config: Arc<Config>,
    parser: Arc<Mutex<Parser>>,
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
            pacer.with_limit(config.rate),
            config.connector.clone(),
        );
        Self {
            http,
            config: Arc::new(config),
            parser: Arc::default(),
        }
    }

    /// Reads a list. Poll the stream on a tokio runtime; nothing is sent before that.
    pub fn list(&self, query: Query) -> Objects {
        Chunk::rows(self.chunks(query, Layout::Typed))
    }

    /// The same read as the source of a pipeline.
    pub fn source(&self, query: Query, layout: Layout) -> Box<dyn Source> {
        Box::new(ListSource::new(self.clone(), query, layout))
    }

    pub(crate) fn chunks(
        &self,
        query: Query,
        layout: Layout,
    ) -> BoxStream<'static, Result<Chunk<Object>, Error>> {
        let Config {
            page_size,
            concurrency,
            redact_secrets,
            ..
        } = *self.config;
        let plan = ListPlan::new(query.created, page_size, concurrency > 1);
        let reading = Reading {
            layout,
            redact_secrets,
        };
        merge::run(
            plan,
            Listing {
                client: self.clone(),
                query: Arc::new(query),
                reading,
            },
            concurrency,
        )
    }
}

/// The I/O of one read.
#[derive(Clone)]
struct Listing {
    client: Client,
    query: Arc<Query>,
    reading: Reading,
}

impl merge::Fetch<ListPlan> for Listing {
    type Turn = Turn;

    async fn turn(self) -> Result<Turn, Error> {
        Ok(self.client.http.pacer().turn().await)
    }

    async fn fetch(self, request: PageRequest, turn: Turn) -> Result<Reply, Error> {
        let response = self.send(&self.http_request(&request), turn).await?;
        let request_id = error::request_id(&response);
        let mut parser = self
            .client
            .parser
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match Page::parse(&mut parser, response.body(), request.created, self.reading) {
            Ok(page) => Ok(Reply {
                request,
                page,
                request_id,
            }),
            Err(problem) => Err(Error::new(Cause::BadPage(problem), request_id)),
        }
    }

    fn lost() -> Error {
        Error::new(Cause::Lost, None)
    }
}

impl Listing {
    fn http_request(&self, page: &PageRequest) -> Request {
        let config = &self.client.config;
        let mut request = Request::get(self.query.resource.path)
            .bearer(&config.secret_key)
            .query("limit", config.page_size);
        let parameters = [
            (
                "created[gte]",
                page.created.gte.map(|second| second.to_string()),
            ),
            (
                "created[lt]",
                page.created.lt.map(|second| second.to_string()),
            ),
            ("starting_after", page.starting_after.clone()),
        ];
        let expansions = self
            .query
            .expand
            .iter()
            .map(|field| ("expand[]", Some(field.clone())));
        for (name, value) in parameters.into_iter().chain(expansions) {
            if let Some(value) = value {
                request = request.query(name, value);
            }
        }
        for (name, value) in [
            ("stripe-version", &config.api_version),
            ("stripe-account", &config.account),
        ] {
            if let Some(value) = value {
                request = request.header(name, value.as_str());
            }
        }
        request
    }

    async fn send(&self, request: &Request, turn: Turn) -> Result<Response, Error> {
        let Client { http, config, .. } = &self.client;
        let mut retries = Retries::new(config);
        let mut call = http.call(Some(turn));
        loop {
            let failure = match call.send(request).await {
                Ok(response) if response.status() == 200 => return Ok(response),
                failure => failure,
            };
            let setback = Setback::of(&failure);
            match setback.and_then(|setback| retries.after(setback, http.pacer().successes())) {
                Some(pause) => call.pause(pause).await,
                None => {
                    let gave_up_after = setback.map(|_| call.attempts());
                    return Err(Error {
                        gave_up_after,
                        ..self.explain(failure)
                    });
                }
            }
        }
    }

    fn explain(&self, failure: Result<Response, paysluice_http::Error>) -> Error {
        match failure {
            Ok(response) => {
                let (status, code) = (response.status(), error::code(&response));
                let cause = Cause::Refused {
                    status,
                    code,
                    resource: self.query.resource,
                };
                Error::new(cause, error::request_id(&response))
            }
            Err(error) => Error::new(Cause::Transport(error), None),
        }
    }
}
