use std::time::Duration;

use tokio::time::sleep;

use crate::{Client, Error, Request, Response, SlowDown, Turn};

/// A wait between two attempts, and its reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    /// The attempt met a transient failure.
    AfterFault(Duration),
    /// The server refused the attempt for its rate. With a rule, all requests of the pacer slow down.
    Throttled(Duration, Option<SlowDown>),
}

/// The attempts to get one answer. Each waits for the pacer and is counted.
#[derive(Debug)]
pub struct Call<'a> {
    client: &'a Client,
    /// A turn that the caller has waited for already, for the first attempt.
    first_turn: Option<Turn>,
    latest_turn: Option<Turn>,
    attempts: u32,
}

impl<'a> Call<'a> {
    pub(crate) fn new(client: &'a Client, turn: Option<Turn>) -> Self {
        Self {
            client,
            first_turn: turn,
            latest_turn: None,
            attempts: 0,
        }
    }

    /// Makes one attempt.
    ///
    /// # Errors
    /// If no whole response arrives within the client's limits. Any status is a response.
    pub async fn send(&mut self, request: &Request) -> Result<Response, Error> {
        self.latest_turn = Some(match self.first_turn.take() {
            Some(turn) => turn,
            None => self.client.pacer().turn().await,
        });
        self.client.meter().count_request(self.attempts > 0);
        self.attempts = self.attempts.saturating_add(1);

        let outcome = self.client.send(request).await;
        match &outcome {
            Ok(response) => {
                tracing::debug!("{request:?}: {response:?}");
                if let Some(time) = response.date() {
                    self.client.meter().note_server_time(time);
                }
                if response.status() == 200 {
                    self.client.pacer().succeeded();
                }
            }
            Err(error) => tracing::debug!("{request:?}: {error}"),
        }
        outcome
    }

    /// The number of attempts so far.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Waits before the next attempt.
    pub async fn pause(&mut self, pause: Pause) {
        match pause {
            Pause::AfterFault(wait) => sleep(wait).await,
            Pause::Throttled(wait, rule) => {
                if let Some((refused, rule)) = self.latest_turn.take().zip(rule) {
                    self.client.pacer().slow_down(refused, rule);
                }
                self.client.meter().count_throttling(wait);
                sleep(wait).await;
            }
        }
    }
}
