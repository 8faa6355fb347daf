//! How a test changes the PayPal account, and learns what a read of it must return.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::statement::Statement;
use super::{Movement, PayPal, PayPalBalance, Settlement};
use crate::simulator::lock;
use crate::{Mistake, Simulator};

/// The PayPal account's rows and money.
///
/// ```
/// use paysluice_sim::{Movement, Scenario, Settlement, Simulator};
///
/// let sim = Simulator::new(Scenario::default());
/// let paypal = sim.paypal();
/// let id = paypal.add(Movement::new("T0006", "EUR", 4_000).fee(-155).status('P').unbooked());
/// assert_eq!(paypal.balance_affecting_rows(0, i64::MAX).count(), 0);
///
/// paypal.settle(&id, 'S', Settlement::Moved)?;
/// assert_eq!(paypal.balances(sim.now().as_second())["EUR"].available, 3_845);
/// # Ok::<(), paysluice_sim::Mistake>(())
/// ```
#[derive(Debug, Clone)]
pub struct PayPalAccount(Simulator);

impl PayPalAccount {
    /// Adds a row after all others of its second, and returns its `transaction_id`.
    pub fn add(&self, movement: Movement) -> String {
        let second = movement.at.unwrap_or_else(|| self.now());
        self.write(|statement| statement.add_movement(movement, second))
    }

    /// Gives the latest row with this id a new status. With `S`, a row that moved no balance
    /// starts to. With `D` or `V`, a row that did is reversed by a new one.
    ///
    /// # Errors
    ///
    /// If [`add`](Self::add) did not return this id.
    pub fn settle(&self, id: &str, status: char, how: Settlement) -> Result<(), Mistake> {
        self.settle_at(id, status, how, self.now())
    }

    pub(crate) fn settle_at(
        &self,
        id: &str,
        status: char,
        how: Settlement,
        now: i64,
    ) -> Result<(), Mistake> {
        self.write(|statement| statement.settle(id, status, how, now))
            .ok_or_else(|| Mistake::Id(id.into()))
    }

    /// Gives the latest row with this id other contents, with no sign of a change: it keeps its id,
    /// its times and its place. The balances follow its amounts.
    ///
    /// # Errors
    ///
    /// If no row that [`add`](Self::add) made has this id.
    pub fn rewrite(&self, id: &str, movement: Movement) -> Result<(), Mistake> {
        self.write(|statement| statement.rewrite(id, movement))
            .ok_or_else(|| Mistake::Id(id.into()))
    }

    /// Makes the latest row with this id vanish for good, from the balances too.
    ///
    /// # Errors
    ///
    /// If no row that [`add`](Self::add) made has this id.
    pub fn remove(&self, id: &str) -> Result<(), Mistake> {
        self.write(|statement| statement.remove(id))
            .ok_or_else(|| Mistake::Id(id.into()))
    }

    /// Leaves the rows of these seconds out of the next `answers` pages whose window holds any, with
    /// status 200 and totals that agree. `0..i64::MAX` gives empty reports. It replaces an earlier call.
    pub fn omit(&self, seconds: Range<i64>, answers: u32) {
        *lock(&self.provider().omission) = (seconds, answers);
    }

    /// Makes the next page's `last_refreshed_datetime` this many seconds too late, or too early.
    pub fn misstate_horizon(&self, seconds: i64) {
        *lock(&self.provider().horizon_error) = seconds;
    }

    /// Changes [`PayPalScenario::lag`](crate::PayPalScenario::lag). What was ready stays ready.
    pub fn set_lag(&self, lag: Duration) {
        self.provider().set_lag(lag, self.0.now());
    }

    /// Moves the balance now with no row, so that the two disagree.
    pub fn skew_balance(&self, currency: &str, minor_units: i64) {
        let now = self.now();
        self.write(|statement| statement.book.post(now, currency, minor_units, false));
    }

    /// Those of [`Simulator::paypal_rows`] that `balance_affecting_records_only=Y` returns.
    pub fn balance_affecting_rows(
        &self,
        start: i64,
        end_exclusive: i64,
    ) -> impl Iterator<Item = String> + Send + use<> {
        self.provider().rows(start..end_exclusive, true)
    }

    /// The money at the end of a second, by currency. A row counts from its
    /// [booking time](crate::PayPalScenario::booked_at).
    pub fn balances(&self, second: i64) -> BTreeMap<String, PayPalBalance> {
        self.provider().balances(second)
    }

    fn provider(&self) -> &PayPal {
        &self.0.world.paypal
    }

    fn now(&self) -> i64 {
        self.0.now().as_second()
    }

    fn write<T>(&self, write: impl FnOnce(&mut Statement) -> T) -> T {
        write(Arc::make_mut(&mut lock(&self.provider().statement)))
    }
}

impl Simulator {
    /// The PayPal account.
    pub fn paypal(&self) -> PayPalAccount {
        PayPalAccount(self.clone())
    }
}
