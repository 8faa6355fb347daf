//! What a platform's idle connected accounts cost.

use super::{
    Options,
    case::{AN_HOUR, Case, DATABASES, NO_LIMIT, UNPACED},
    figure::Figure::{self, FurtherRequestsPerAccount, Memory, RequestsPerAccount},
    sim::HISTORY_SECONDS,
    target::Target,
};

pub(super) const HEADING: &str = "Connected accounts\n\n\
    `sync --connected all`, with no latency and no rate limit. Each account has six paid invoices, \
    two payouts and two events, and has not traded for 40 days. An idle sync comes an hour after the first, \
    and a day is the 24 hourly syncs after that, summed. An account's requests are those with `Stripe-Account`, \
    refused ones included. Every table's ids are checked by account. Flat memory may grow by a quarter.";

pub(super) const COLUMNS: &[Figure] = &[RequestsPerAccount, FurtherRequestsPerAccount];

const SIZES: [u32; 2] = [100, 1_000];
const MOST_MEMORY_GROWTH: f64 = 1.25;
/// Longer than any object counts as recent.
const IDLE_SECONDS: u32 = 40 * 86_400;

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let sizes = SIZES.map(|size| options.scaled(size));
    DATABASES
        .into_iter()
        .flat_map(|database| sizes.map(|accounts| platform(database, accounts, sizes[0])))
        .collect()
}

fn platform((label, database): (&str, &str), accounts: u32, fewest: u32) -> Case {
    let step = |step: &str| {
        let name = |accounts| format!("{step}, {label}, {accounts} accounts");
        let is_flat = Target::WithinCase(Memory, MOST_MEMORY_GROWTH, name(fewest));
        Case::whole_stripe_sync(&format!("--connected all --set stripe.{UNPACED}"), database)
            .named(name(accounts), &format!("{NO_LIMIT} --stripe-objects 0"))
            .expecting((accounts > fewest).then_some(is_flat))
    };
    let hourly = |name, runs| Case {
        before_each_run: vec![AN_HOUR.into(); runs],
        ..step(name)
    };
    let sellers = vec![
        format!("stripe/create?resource=accounts&count={accounts}&seconds={HISTORY_SECONDS}"),
        format!(
            "stripe/business?connected=true&count=6&customers=2&payouts=2&events=2\
             &seconds=15000000&idle={IDLE_SECONDS}"
        ),
    ];
    Case {
        sim_setup: sellers,
        follow_ups: vec![
            hourly("idle sync", 1).expecting([Target::AtMost(RequestsPerAccount, 1.0)]),
            hourly("idle day", 24).expecting([Target::AtMost(FurtherRequestsPerAccount, 10.0)]),
        ],
        ..step("first sync")
    }
}
