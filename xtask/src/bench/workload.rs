//! What a first sync of everything must cost, from the simulator's records alone.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{sim::Sim, stripe::ENDPOINT_RATE};

const PAGE: u64 = 100;
/// The account, the balance, and the inactive prices, which Stripe lists only apart.
const OTHER_REQUESTS: u64 = 3;

#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub(super) least_requests: u64,
    /// How long those take, if the case has a limit.
    pub(super) ceiling_seconds: Option<f64>,
    pub(super) connected_accounts: u64,
}

impl Workload {
    /// `account_rate` is how many requests a second the sync may make in all.
    pub(super) fn of(sim: &Sim, account_rate: Option<u32>) -> Result<Self> {
        let (mut endpoints, mut accounts) = (HashMap::<_, u64>::new(), HashSet::new());
        for line in sim.stripe_inventory()?.lines() {
            let list: Value = serde_json::from_str(line)?;
            *endpoints.entry(list["endpoint"].to_string()).or_default() += requests(&list)?;
            accounts.insert(list["account"].to_string());
        }
        let accounts = accounts.len() as u64;
        let least_requests = endpoints.values().sum::<u64>() + OTHER_REQUESTS * accounts;
        let busiest = endpoints.into_values().max().unwrap_or_default();
        let ceiling =
            |rate| (least_requests as f64 / f64::from(rate)).max(busiest as f64 / ENDPOINT_RATE);
        Ok(Self {
            least_requests,
            ceiling_seconds: account_rate.map(ceiling),
            connected_accounts: accounts.saturating_sub(1),
        })
    }
}

/// Every page is full. Only a request shows that a top-level list is empty.
fn requests(list: &Value) -> Result<u64> {
    let entries = list["ids"].as_array().context("a list has no ids")?.len() as u64;
    Ok(match list["embedded"].as_u64() {
        Some(embedded) => entries.saturating_sub(embedded).div_ceil(PAGE),
        None => entries.div_ceil(PAGE).max(1),
    })
}
