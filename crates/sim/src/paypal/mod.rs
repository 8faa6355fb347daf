//! PayPal: limits and routes.

mod book;
mod control;
mod error;
mod movement;
mod row;
mod scenario;
mod search;
mod statement;
mod time;
mod token;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::Method;
use jiff::Timestamp;

pub use self::book::PayPalBalance;
pub use self::control::PayPalAccount;
use self::error::Refusal;
pub use self::movement::{Movement, Settlement};
use self::row::{Renderer, Sections};
pub use self::scenario::{
    FilterClock, PayPalRateLimit, PayPalRow, PayPalScenario, Reading, RowBalances, TimeSpelling,
};
use self::statement::Statement;
use self::token::Tokens;
pub use self::token::{PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET};
use crate::calendar::after;
use crate::exchange::{Call, Reply};
use crate::random::{HEX, Random};
use crate::simulator::lock;
use crate::throttle::Throttle;

const REFRESH_SECONDS: i64 = 1_800;

pub(crate) struct PayPal {
    scenario: PayPalScenario,
    pub(crate) tokens: Tokens,
    renderer: Arc<Renderer>,
    /// Readers keep a snapshot, so nothing is rendered under the lock.
    statement: Mutex<Arc<Statement>>,
    gate: Mutex<Gate>,
    /// How far reports trail the clock, and the horizon when that last changed.
    lag: Mutex<(Duration, i64)>,
    /// Seconds whose rows are left out, and of how many more answers.
    omission: Mutex<(Range<i64>, u32)>,
    /// By how many seconds the next page misstates how far the report reaches.
    horizon_error: Mutex<i64>,
}

struct Gate {
    throttle: Throttle,
    blocked_until: Timestamp,
}

impl PayPal {
    pub(crate) fn new(scenario: PayPalScenario, random: Random) -> Self {
        Self {
            tokens: Tokens::new(&scenario, random.named("tokens")),
            renderer: Arc::new(Renderer::new(scenario.time_spelling, random.named("rows"))),
            statement: Mutex::new(Arc::new(Statement::new(&scenario, random))),
            gate: Mutex::new(Gate {
                throttle: Throttle::default(),
                blocked_until: Timestamp::MIN,
            }),
            lag: Mutex::new((scenario.lag, i64::MIN)),
            omission: Mutex::default(),
            horizon_error: Mutex::default(),
            scenario,
        }
    }

    pub(crate) fn horizon(&self, now: Timestamp) -> i64 {
        let (lag, reached) = *lock(&self.lag);
        let lagging = now.checked_sub(lag).unwrap_or(Timestamp::MIN);
        reached.max(lagging.as_second().div_euclid(REFRESH_SECONDS) * REFRESH_SECONDS - 1)
    }

    fn set_lag(&self, lag: Duration, now: Timestamp) {
        let reached = self.horizon(now);
        *lock(&self.lag) = (lag, reached);
    }

    fn shows_balances(&self, balance_affecting_only: bool) -> bool {
        balance_affecting_only || !self.scenario.row_balances_only_under_y
    }

    /// A plain scan, so that it can check the searches that paging relies on.
    pub(crate) fn rows(
        &self,
        seconds: Range<i64>,
        balance_affecting_only: bool,
    ) -> impl Iterator<Item = String> + Send + use<> {
        let (statement, renderer) = (self.snapshot(), self.renderer.clone());
        let balances = self.shows_balances(balance_affecting_only);
        (0..statement.entries.len()).filter_map(move |position| {
            let entry = statement.entries[position];
            let wanted = !balance_affecting_only || statement.moves_balance(entry);
            (wanted && seconds.contains(&entry.time(statement.clock))).then(|| {
                let mut row = String::with_capacity(1_536);
                renderer.render(&statement, entry, Sections::ALL, balances, &mut row);
                row
            })
        })
    }

    pub(crate) fn add_row(&self, row: PayPalRow) {
        Arc::make_mut(&mut lock(&self.statement)).add(row);
    }

    pub(crate) fn add_late_rows(&self, page_request: u64) {
        for &(due, row) in &self.scenario.late_rows {
            if due == page_request {
                self.add_row(row);
            }
        }
    }

    pub(crate) fn block_until(&self, time: Timestamp) {
        lock(&self.gate).blocked_until = time;
    }

    pub(crate) fn answer_token(&self, call: &Call) -> Reply {
        reply(
            call,
            self.admit(call.now).and_then(|()| self.tokens.issue(call)),
        )
    }

    pub(crate) fn answer_reporting(&self, call: &Call) -> Reply {
        reply(call, self.route(call))
    }

    fn route(&self, call: &Call) -> Result<String, Refusal> {
        self.admit(call.now)?;
        self.tokens.check(call)?;
        match (&call.head.method, call.head.uri.path()) {
            (&Method::GET, "/v1/reporting/transactions") => search::page(self, call),
            (&Method::GET, "/v1/reporting/balances") => book::report(self, call),
            _ => Err(Refusal::Status(404)),
        }
    }

    fn admit(&self, now: Timestamp) -> Result<(), Refusal> {
        let mut gate = lock(&self.gate);
        let limit = self.scenario.rate_limit;
        if now >= gate.blocked_until {
            match limit {
                Some(limit) if !gate.throttle.admit(now, limit.requests, limit.window) => {
                    gate.blocked_until = after(now, limit.block);
                }
                _ => return Ok(()),
            }
        }
        let left = gate.blocked_until.duration_since(now).unsigned_abs();
        let advised = limit.is_some_and(|limit| limit.retry_after);
        Err(Refusal::Throttled {
            retry_after: advised.then(|| left.as_millis().div_ceil(1_000)),
        })
    }

    fn snapshot(&self) -> Arc<Statement> {
        lock(&self.statement).clone()
    }
}

/// The reply that PayPal would give with this status.
pub(crate) fn failure(call: &Call, status: u16) -> Reply {
    reply(call, Err(Refusal::Status(status)))
}

fn reply(call: &Call, outcome: Result<String, Refusal>) -> Reply {
    let debug_id = call.random.text(HEX, 13);
    let reply = match outcome {
        Ok(body) => Reply::json(200, body),
        Err(refusal) => refusal.reply(&debug_id),
    };
    reply.with("paypal-debug-id", debug_id)
}
