//! One request to Stripe: its place in the client's limits, its headers and its retries.

use std::sync::PoisonError;

use paysluice_http::{Request, Response, Turn};
use paysluice_json::Value;
use tokio::{sync::OwnedSemaphorePermit, task::JoinSet};

use crate::{
    Client, Error, Resource,
    details::Details,
    error::{self, BadPage, Cause, Target},
    retry::{Retries, TransientFailure},
};

/// Stripe allows 20 reads a second of Files, and 25 of any other endpoint.
const FILES_SHARE: f64 = 0.8;

/// A client's way to one endpoint, which has a rate limit of its own.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) client: Client,
    target: Target,
    details: Option<Details>,
}

/// The right to send one request now.
pub(crate) struct Slot {
    turn: Turn,
    _in_flight: OwnedSemaphorePermit,
}

impl Endpoint {
    /// `name` is the same for all the ids that a path may hold.
    pub(crate) fn new(client: &Client, name: &str, target: Target) -> Self {
        let is_files = name.starts_with(Resource::FILES.0.path);
        let share = if is_files { FILES_SHARE } else { 1.0 };
        let rate = client.config.endpoint_rate.map(|rate| rate.times(share));
        let mut client = client.clone();
        client.http = client.http.endpoint(name, rate);
        Self {
            client,
            target,
            details: None,
        }
    }

    pub(crate) fn asking_for(self, details: Option<Details>) -> Self {
        Self { details, ..self }
    }

    pub(crate) async fn slot(&self) -> Result<Slot, Error> {
        let free = self.client.shared.slots.clone().acquire_owned().await;
        Ok(Slot {
            _in_flight: free.map_err(|_| Error::lost())?,
            turn: self.client.http.pacer().turn().await,
        })
    }

    /// The last response to a request, whatever its status, unless retries ran out.
    pub(crate) async fn send(&self, request: Request, slot: Slot) -> Result<Response, Error> {
        match self.details {
            Some(details) => details.send(self, &request, slot).await,
            None => self.send_with_retries(request, slot).await,
        }
    }

    pub(crate) async fn send_with_retries(
        &self,
        request: Request,
        slot: Slot,
    ) -> Result<Response, Error> {
        let Client { http, config, .. } = &self.client;
        let mut request = request.bearer(&config.secret_key);
        for (name, value) in config.headers() {
            request = request.header(name, value);
        }
        let mut retries = Retries::new(config);
        let mut call = http.call(Some(slot.turn));
        loop {
            let outcome = match call.send(&request).await {
                Ok(response) if response.status() == 200 => return Ok(response),
                other => other,
            };
            let transient = TransientFailure::of(&outcome);
            let successes = http.pacer().successes();
            if let Some(pause) = transient.and_then(|it| retries.after(it, successes)) {
                call.pause(pause).await;
                continue;
            }
            let error = match outcome {
                Ok(response) if transient.is_none() => return Ok(response),
                Ok(response) => Error::refused(&response, self.target),
                Err(error) => Error::new(Cause::Transport(error), None),
            };
            return Err(Error {
                gave_up_after: transient.map(|_| call.attempts()),
                ..error
            });
        }
    }

    /// Sends on a task of its own, so that a caller who is slow to poll holds up no other request.
    pub(crate) async fn get(&self, request: Request) -> Result<Response, Error> {
        let (endpoint, mut task) = (self.clone(), JoinSet::new());
        task.spawn(async move { endpoint.send(request, endpoint.slot().await?).await });
        let joined = task.join_next().await.and_then(Result::ok);
        joined.unwrap_or_else(|| Err(Error::lost()))
    }

    /// What `read` makes of the body of a response, if that is a success.
    pub(crate) fn parse<T>(
        &self,
        response: &Response,
        read: impl FnOnce(Value<'_>) -> Result<T, BadPage>,
    ) -> Result<T, Error> {
        if response.status() != 200 {
            return Err(Error::refused(response, self.target));
        }
        let outcome = self.client.parse(response.body(), read);
        outcome.map_err(|why| Error::new(Cause::BadPage(why), error::request_id(response)))
    }
}

impl Client {
    pub(crate) fn parse<T>(
        &self,
        json: &[u8],
        read: impl FnOnce(Value<'_>) -> Result<T, BadPage>,
    ) -> Result<T, BadPage> {
        let parser = self.shared.parser.lock();
        read(parser.unwrap_or_else(PoisonError::into_inner).parse(json)?)
    }
}

/// An id as one segment of a path. Merchants choose some ids themselves.
pub(crate) fn segment(id: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    percent_encoding::utf8_percent_encode(id, ESCAPED).to_string()
}
