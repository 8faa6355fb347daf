//! The OAuth endpoint and the one token that is valid at a time.

use std::sync::Mutex;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Method;
use jiff::Timestamp;
use serde_json::json;

use super::PayPalScenario;
use super::error::Refusal;
use crate::calendar::after;
use crate::exchange::{Call, Form};
use crate::random::{BASE62, Random};
use crate::simulator::lock;

/// The only PayPal client id that the simulator accepts.
pub const PAYPAL_CLIENT_ID: &str = "mock-client";
/// The secret of [`PAYPAL_CLIENT_ID`].
pub const PAYPAL_CLIENT_SECRET: &str = "mock-secret";

const BASIC_SCOPE: &str = "openid";
const REPORTING_SCOPE: &str = "openid https://uri.paypal.com/services/reporting/search/read \
    https://uri.paypal.com/services/reporting/balances/read";

pub(crate) struct Tokens {
    life: Duration,
    scope_missing: bool,
    current: Mutex<Token>,
}

struct Token {
    random: Random,
    expires: Timestamp,
}

impl Token {
    fn text(&self) -> String {
        format!("A21AA{}", self.random.text(BASE62, 92))
    }
}

impl Tokens {
    pub(super) fn new(scenario: &PayPalScenario, random: Random) -> Self {
        Self {
            life: scenario.token_life,
            scope_missing: scenario.scope_missing,
            current: Mutex::new(Token {
                random,
                expires: Timestamp::MIN,
            }),
        }
    }

    pub(crate) fn revoke(&self) {
        lock(&self.current).expires = Timestamp::MIN;
    }

    pub(super) fn issue(&self, call: &Call) -> Result<String, Refusal> {
        if call.head.method != Method::POST {
            return Err(Refusal::Status(405));
        }
        let expected = BASE64_STANDARD.encode(format!("{PAYPAL_CLIENT_ID}:{PAYPAL_CLIENT_SECRET}"));
        if call.credentials("Basic") != Some(&expected) {
            return Err(Refusal::OAuth {
                status: 401,
                error: "invalid_client",
                description: "Client Authentication failed",
            });
        }
        let is_form = call
            .header("content-type")
            .is_some_and(|kind| kind.starts_with("application/x-www-form-urlencoded"));
        if !is_form || Form::parse(&call.body).get("grant_type") != Some("client_credentials") {
            return Err(Refusal::OAuth {
                status: 400,
                error: "unsupported_grant_type",
                description: "Send the form grant_type=client_credentials",
            });
        }
        let mut token = lock(&self.current);
        if token.expires <= call.now {
            *token = Token {
                random: token.random.fork(0),
                expires: after(call.now, self.life),
            };
        }
        let reply = json!({
            "scope": if self.scope_missing { BASIC_SCOPE } else { REPORTING_SCOPE },
            "access_token": token.text(),
            "token_type": "Bearer",
            "app_id": "APP-4RK81736TW905220M",
            "expires_in": token.expires.duration_since(call.now).as_secs().max(1),
            "nonce": call.random.text(BASE62, 43),
        });
        Ok(reply.to_string())
    }

    pub(super) fn check(&self, call: &Call) -> Result<(), Refusal> {
        let sent = call.credentials("Bearer").ok_or(Refusal::Status(401))?;
        let token = lock(&self.current);
        if token.expires <= call.now || token.text() != sent {
            Err(Refusal::OAuth {
                status: 401,
                error: "invalid_token",
                description: "Access Token not found in cache",
            })
        } else if self.scope_missing {
            Err(Refusal::Status(403))
        } else {
            Ok(())
        }
    }
}
