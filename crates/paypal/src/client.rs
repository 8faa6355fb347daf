use std::sync::{Arc, Mutex, PoisonError};

use futures_util::stream::BoxStream;
use jiff::Timestamp;
use paysluice_flow::{Chunk, Layout, Source, merge};
use paysluice_http::{Call, Pacer, Request, Response, Turn};
use paysluice_json::Parser;
use paysluice_oauth::{Grant, Token, Tokens};

use crate::{
    Config, Error, Query, Transaction,
    envelope::{self, Envelope},
    error::{BadPage, Cause},
    page::{Answer, PageRequest},
    plan::{Reply, ReportPlan, Ticket},
    retry::{Retries, Setback},
    source::ReportSource,
    time,
};

/// The rows of a report, oldest window first. Dropping it cancels the read. It ends after its first error.
pub type Transactions = BoxStream<'static, Result<Transaction, Error>>;

/// A connection pool, a token and a pacer for one PayPal account. Clones share all three.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) http: paysluice_http::Client,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    config: Config,
    tokens: Tokens,
    parser: Mutex<Parser>,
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
        let (tokens, parser) = Default::default();
        Self {
            http,
            shared: Arc::new(Shared {
                config,
                tokens,
                parser,
            }),
        }
    }

    /// Reads the report. Poll the stream on a tokio runtime; nothing is sent before that.
    pub fn transactions(&self, query: Query) -> Transactions {
        Chunk::rows(self.chunks(query))
    }

    /// The same read as the source of a pipeline.
    pub fn source(&self, query: Query, layout: Layout) -> Box<dyn Source> {
        Box::new(ReportSource::new(self.clone(), query, layout))
    }

    pub(crate) fn chunks(
        &self,
        query: Query,
    ) -> BoxStream<'static, Result<Chunk<Transaction>, Error>> {
        let config = &self.shared.config;
        let is_split = query.is_split();
        let concurrency = config.concurrency.unwrap_or(if is_split { 4 } else { 1 });
        let search = Search {
            client: self.clone(),
            is_split,
        };
        merge::run(
            ReportPlan::new(query, config.page_size),
            search,
            concurrency,
        )
    }
}

/// The I/O of one read.
#[derive(Clone)]
struct Search {
    client: Client,
    is_split: bool,
}

impl merge::Fetch<ReportPlan> for Search {
    type Turn = Turn;

    async fn turn(self) -> Result<Turn, Error> {
        // Turns taken while the token is on its way would all be used at once when it arrives.
        self.token().await?;
        Ok(self.client.http.pacer().turn().await)
    }

    async fn fetch(self, ticket: Ticket, turn: Turn) -> Result<Reply, Error> {
        let request = http_request(ticket.page);
        let mut call = self.client.http.call(Some(turn));
        let mut retries = self.retries();
        let response = loop {
            let token = self.token().await?;
            let authorized = request.clone().bearer(token.secret());
            match attempt(&mut call, &authorized, &mut retries, refused).await? {
                Some(response) if response.status() == 401 && retries.take_refresh() => {
                    self.client.shared.tokens.reject(&token).await;
                }
                Some(response) => break response,
                None => {}
            }
        };
        let (answer, debug_id) = self.read(&response, ticket.page);
        match answer {
            Ok(answer) => Ok(Reply {
                ticket,
                answer,
                debug_id,
            }),
            Err(cause) => Err(Error::new(cause, debug_id)),
        }
    }

    fn lost() -> Error {
        Error::new(Cause::Lost, None)
    }
}

impl Search {
    async fn token(&self) -> Result<Token, Error> {
        let Shared { config, tokens, .. } = &*self.client.shared;
        let fetch = async {
            let request = config.credentials.request("/v1/oauth2/token");
            let (mut call, mut retries) = (self.client.http.call(None), self.retries());
            let response = loop {
                if let Some(response) =
                    attempt(&mut call, &request, &mut retries, token_refused).await?
                {
                    break response;
                }
            };
            if response.status() != 200 {
                return Err(explain(&response, token_refused));
            }
            Grant::parse(response.body())
                .map_err(|why| Error::new(Cause::BadToken(why), envelope::debug_id(&response)))
        };
        tokens.get(fetch).await
    }

    fn retries(&self) -> Retries {
        Retries::new(&self.client.shared.config, self.is_split)
    }

    fn read(
        &self,
        response: &Response,
        asked: PageRequest,
    ) -> (Result<Answer, Cause>, Option<String>) {
        let mut parser = self
            .client
            .shared
            .parser
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let parsed = parser
            .parse(response.body())
            .and_then(|body| Ok((body, Envelope::find(body)?)));
        let (status, debug_id) = (response.status(), envelope::debug_id(response));
        let envelope = match parsed {
            Ok((_, Some(envelope))) => envelope,
            _ if status != 200 => Envelope::default(),
            Ok((body, None)) => return (Answer::read(body, asked), debug_id),
            Err(error) => return (Err(BadPage::Json(error).into()), debug_id),
        };
        (
            Answer::refusal(status, &envelope, asked.span, Timestamp::now()),
            debug_id.or(envelope.debug_id),
        )
    }
}

/// Sends once. It gives no response after a setback, once it has waited for the retry.
async fn attempt(
    call: &mut Call<'_>,
    request: &Request,
    retries: &mut Retries,
    refusal: Refusal,
) -> Result<Option<Response>, Error> {
    let outcome = call.send(request).await;
    let gave_up = match Setback::of(&outcome).map(|it| retries.after(it, call.attempts())) {
        Some(Ok(pause)) => {
            call.pause(pause).await;
            return Ok(None);
        }
        verdict => verdict.and_then(Result::err),
    };
    match outcome {
        Ok(response) if gave_up.is_none() => Ok(Some(response)),
        Ok(response) => Err(Error {
            gave_up,
            ..explain(&response, refusal)
        }),
        Err(error) => Err(Error {
            gave_up,
            ..Error::new(Cause::Transport(error), None)
        }),
    }
}

fn http_request(page: PageRequest) -> Request {
    Request::get("/v1/reporting/transactions")
        .header("paypal-enforce-iso8601-format", "true")
        .query("start_date", time::at(page.span.start))
        .query("end_date", time::at(page.span.end))
        .query("fields", "all")
        .query("balance_affecting_records_only", "N")
        .query("page_size", page.size)
        .query("page", page.number)
}

/// Makes a cause of a status and an error's name.
type Refusal = fn(u16, Option<&'static str>) -> Cause;

fn refused(status: u16, name: Option<&'static str>) -> Cause {
    Cause::Refused { status, name }
}

fn token_refused(status: u16, name: Option<&'static str>) -> Cause {
    Cause::TokenRefused { status, name }
}

fn explain(response: &Response, refusal: Refusal) -> Error {
    let found = Parser::default()
        .parse(response.body())
        .and_then(Envelope::find);
    let Envelope { name, debug_id, .. } = found.ok().flatten().unwrap_or_default();
    Error::new(
        refusal(response.status(), name),
        envelope::debug_id(response).or(debug_id),
    )
}
