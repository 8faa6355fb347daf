//! One request to PayPal: its token and its retries.

use std::sync::PoisonError;

use jiff::Timestamp;
use paysluice_flow::merge;
use paysluice_http::{Call, Request, Response, Turn};
use paysluice_json::{Parser, Value};
use paysluice_oauth::{Grant, Token};
use tokio::sync::OwnedSemaphorePermit;

use crate::{
    Client, Error, Records,
    client::Shared,
    envelope::{self, Envelope},
    error::{BadPage, Cause},
    page::{Answer, PageRequest},
    plan::{Reply, ReportPlan, Ticket},
    retry::{Retries, TransientFailure},
    time,
};

/// Sends the requests of one read.
#[derive(Clone)]
pub(crate) struct Fetcher {
    pub(crate) client: Client,
    pub(crate) is_split: bool,
    pub(crate) records: Records,
    /// The sections of a row that PayPal is to send.
    pub(crate) fields: &'static str,
}

/// The right to send one request now, and to keep it in flight through its retries.
pub(crate) struct Slot {
    turn: Turn,
    in_flight: OwnedSemaphorePermit,
}

impl merge::Fetch<ReportPlan> for Fetcher {
    type Turn = Slot;

    async fn turn(self) -> Result<Slot, Error> {
        self.slot().await
    }

    async fn fetch(self, ticket: Ticket, slot: Slot) -> Result<Reply, Error> {
        let (answer, debug_id) = self.page(ticket.page, slot).await?;
        Ok(Reply {
            ticket,
            answer,
            debug_id,
        })
    }

    fn lost() -> Error {
        Error::new(Cause::Lost, None)
    }
}

impl Fetcher {
    /// For a request that is no part of a read. Like a split read, it waits out a rate limit.
    pub(crate) fn single(client: &Client) -> Self {
        Self {
            client: client.clone(),
            is_split: true,
            records: Records::All,
            fields: "all",
        }
    }

    pub(crate) async fn slot(&self) -> Result<Slot, Error> {
        let free = self.client.shared.slots.clone().acquire_owned().await;
        let in_flight = free.map_err(|_| Error::new(Cause::Lost, None))?;
        // Turns taken while the token is on its way would all be used at once when it arrives.
        self.token().await?;
        let turn = self.client.http.pacer().turn().await;
        Ok(Slot { turn, in_flight })
    }

    /// One page, and its debug id.
    pub(crate) async fn page(
        &self,
        page: PageRequest,
        slot: Slot,
    ) -> Result<(Answer, Option<String>), Error> {
        let only_balance_affecting = match self.records {
            Records::All => "N",
            Records::BalanceAffecting => "Y",
        };
        let request = get("/v1/reporting/transactions")
            .query("start_date", time::at(page.span.start))
            .query("end_date", time::at(page.span.end))
            .query("fields", self.fields)
            .query("balance_affecting_records_only", only_balance_affecting)
            .query("page_size", page.size)
            .query("page", page.number);
        let response = self.send(&request, slot).await?;
        let (mut answer, debug_id) = self.read(
            &response,
            |body| Answer::read(body, page),
            |envelope, now| Answer::refusal(response.status(), envelope, page.span, now),
        )?;
        if let Answer::Page(page) = &mut answer {
            for flaw in page.rows.iter_mut().filter_map(|row| row.flaw.as_mut()) {
                flaw.debug_id.clone_from(&debug_id);
            }
        }
        Ok((answer, debug_id))
    }

    /// The last response to a request, whatever its status, unless retries ran out.
    pub(crate) async fn send(&self, request: &Request, slot: Slot) -> Result<Response, Error> {
        let _in_flight = slot.in_flight;
        let mut call = self.client.http.call(Some(slot.turn));
        let mut retries = self.retries();
        loop {
            let token = self.token().await?;
            let authorized = request.clone().bearer(token.secret());
            match attempt(&mut call, &authorized, &mut retries, refused).await? {
                Some(response) if response.status() == 401 && retries.take_refresh() => {
                    self.client.shared.tokens.reject(&token).await;
                }
                Some(response) => return Ok(response),
                None => {}
            }
        }
    }

    /// A request for a token goes out under the slot of the request that needs it.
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

    /// What a response says, and its debug id. `failure` gets the error that it reports and PayPal's clock.
    pub(crate) fn read<T>(
        &self,
        response: &Response,
        success: impl FnOnce(Value<'_>) -> Result<T, Cause>,
        failure: impl FnOnce(&Envelope, Timestamp) -> Result<T, Cause>,
    ) -> Result<(T, Option<String>), Error> {
        let parser = self.client.shared.parser.lock();
        let mut parser = parser.unwrap_or_else(PoisonError::into_inner);
        let parsed = parser
            .parse(response.body())
            .and_then(|body| Ok((body, Envelope::find(body)?)));
        let now = || response.date().unwrap_or_else(Timestamp::now);
        let mut debug_id = envelope::debug_id(response);
        let outcome = match parsed {
            Ok((_, Some(envelope))) => {
                debug_id = debug_id.or(envelope.debug_id.clone());
                failure(&envelope, now())
            }
            _ if response.status() != 200 => failure(&Envelope::default(), now()),
            Ok((body, None)) => success(body),
            Err(error) => Err(BadPage::Json(error).into()),
        };
        match outcome {
            Ok(value) => Ok((value, debug_id)),
            Err(cause) => Err(Error::new(cause, debug_id)),
        }
    }
}

pub(crate) fn get(path: &'static str) -> Request {
    Request::get(path).header("paypal-enforce-iso8601-format", "true")
}

/// Sends once. After a transient failure it waits, and gives `None` so that the caller tries again.
async fn attempt(
    call: &mut Call<'_>,
    request: &Request,
    retries: &mut Retries,
    refusal: Refusal,
) -> Result<Option<Response>, Error> {
    let outcome = call.send(request).await;
    let Some(failure) = TransientFailure::of(&outcome) else {
        return outcome.map(Some).map_err(transport);
    };
    match retries.after(failure, call.attempts()) {
        Ok(pause) => {
            call.pause(pause).await;
            Ok(None)
        }
        Err(gave_up) => {
            let error = outcome.map_or_else(transport, |response| explain(&response, refusal));
            Err(Error {
                gave_up: Some(gave_up),
                ..error
            })
        }
    }
}

fn transport(error: paysluice_http::Error) -> Error {
    Error::new(Cause::Transport(error), None)
}

/// Makes a cause of a status and an error's name.
type Refusal = fn(u16, Option<&'static str>) -> Cause;

fn refused(status: u16, name: Option<&'static str>) -> Cause {
    Cause::Refused { status, name }
}

fn token_refused(status: u16, name: Option<&'static str>) -> Cause {
    match status {
        404 => Cause::NoTokenEndpoint,
        _ => Cause::TokenRefused { status, name },
    }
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
