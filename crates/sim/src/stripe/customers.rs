//! The customers whom the PaymentIntents of a history name.

use std::sync::Arc;

use super::account::Account;
use super::catalog::{CUSTOMERS, PAYMENT_INTENTS, RESOURCES};
use super::collection::Record;
use crate::calendar::DAY;
use crate::random::Random;

/// Over how long before the history its first customers come.
const LEAD_SECONDS: i64 = 30 * DAY;

impl Account {
    /// Gives a new account customers. A tenth come before its history, or before `now` if it has
    /// none, and the others at the pace of its PaymentIntents.
    pub(super) fn with_customers(mut self, count: u32, now: i64) -> Self {
        let intents = self.collections[PAYMENT_INTENTS].clone();
        let (times, all) = (&intents.created, u64::from(count));
        let start = times.first().copied().unwrap_or(now);
        let early = if times.is_empty() {
            all
        } else {
            all.div_ceil(10)
        };
        let before = (1..=early)
            .rev()
            .map(|rest| start.saturating_sub((LEAD_SECONDS * rest as i64 / early as i64).max(1)));
        let during = (0..all - early)
            .map(|index| times[(times.len() as u64 * index / (all - early)) as usize]);
        let record = Arc::new(Record::usual(&RESOURCES[CUSTOMERS]));
        for created in before.chain(during) {
            self.collection(CUSTOMERS)
                .push(created, Some(record.clone()));
        }
        self.history_customers = count;
        self.sort();
        self
    }

    /// The id of one of those who were customers at this second, if any was.
    pub(super) fn draw_customer(&self, second: i64, mut random: Random) -> Option<String> {
        let customers = &self.collections[CUSTOMERS];
        let times = customers.created.get(..self.history_customers as usize)?;
        let known = times.partition_point(|&created| created <= second) as u64;
        (known > 0).then(|| customers.ids.id(random.below(known) as u32))
    }
}
