//! How near the first sync of a whole account comes to the rate limit.

use super::{
    Options,
    case::{Case, POSTGRES, SQLITE},
    figure::Figure::{
        self, Ceiling, InFlight, LeastRequests, Memory, RequestsOverLeast, SimCpu, Throttled,
        WallOverCeiling,
    },
    sim::HISTORY_SECONDS,
    stripe::slow_sim,
    target::Target,
};

pub(super) const HEADING: &str = "A whole account\n\n\
    A first sync of every default list with a live key, at 250 ms of latency, 25 requests a second \
    for an endpoint and 100 for the account. The least requests come from the simulator's records: \
    full pages of each list, of the lines that an invoice does not carry, and of each payout's rows. \
    The ceiling is those at our 50 or 75 a second, or the busiest endpoint's at 24 if that takes longer. \
    Every table's ids are checked, and each ledger row's payout.";

pub(super) const COLUMNS: &[Figure] = &[
    InFlight,
    LeastRequests,
    RequestsOverLeast,
    Ceiling,
    WallOverCeiling,
    SimCpu,
];

/// How many requests a second a run with a live key makes, unless it is told otherwise.
const DEFAULT_RATE: u32 = 50;
const QUIET_HOUR_RATE: u32 = 75;

/// None of these has a nested list to complete.
const PLAIN_LISTS: [&str; 10] = [
    "payment_intents",
    "charges",
    "refunds",
    "disputes",
    "topups",
    "customers",
    "setup_intents",
    "subscription_schedules",
    "invoiceitems",
    "radar_early_fraud_warnings",
];

/// What the simulator holds.
struct Contents {
    name: &'static str,
    /// PaymentIntents that stand alone.
    history: u32,
    sim_setup: Vec<String>,
}

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let business = |[invoices, long, customers, payouts, events]: [u32; 5], lines: u32| {
        let [invoices, long, customers, payouts, events] =
            [invoices, long, customers, payouts, events].map(|size| options.scaled(size));
        vec![format!(
            "stripe/business?count={invoices}&long={long}&items={lines}&customers={customers}\
             &payouts={payouts}&events={events}&seconds={HISTORY_SECONDS}"
        )]
    };
    let plain = |resource| {
        let count = options.scaled(12_000);
        format!(
            "stripe/create?resource={resource}&count={count}&seconds={HISTORY_SECONDS}&silent=true"
        )
    };
    let subscriptions = Contents {
        name: "subscription business",
        history: 0,
        sim_setup: business([30_000, 600, 10_000, 500, 30_000], 25),
    };
    let others = [
        Contents {
            name: "one huge list",
            history: options.scaled(120_000),
            sim_setup: business([100, 2, 30, 5, 100], 25),
        },
        Contents {
            name: "small payouts and long invoices",
            history: 0,
            sim_setup: business([5_000, 500, 1_000, 1_000, 1_000], 120),
        },
        Contents {
            name: "ten plain lists",
            history: 0,
            sim_setup: PLAIN_LISTS.map(plain).into(),
        },
    ];
    let mut cases = vec![
        first_sync(&subscriptions, POSTGRES, DEFAULT_RATE),
        first_sync(&subscriptions, SQLITE, DEFAULT_RATE),
        first_sync(&subscriptions, POSTGRES, QUIET_HOUR_RATE),
    ];
    cases.extend(others.map(|contents| first_sync(&contents, POSTGRES, DEFAULT_RATE)));
    cases
}

fn first_sync(contents: &Contents, (label, database): (&str, &str), rate: u32) -> Case {
    let (flags, of_ceiling) = match rate {
        DEFAULT_RATE => (String::new(), 1.15),
        _ => (
            format!("--set stripe.max_account_requests_per_second={rate}"),
            1.25,
        ),
    };
    let case = Case {
        sim_setup: contents.sim_setup.clone(),
        account_rate: Some(rate),
        ..Case::whole_stripe_sync(&flags, database)
    };
    let slow = slow_sim(contents.history, "even");
    let sim = format!("{slow} --stripe-account-rate-limit 100");
    case.named(format!("{}, {label}, {rate} a second", contents.name), &sim)
        .expecting([
            Target::AtMost(WallOverCeiling, of_ceiling),
            Target::AtMost(RequestsOverLeast, 1.1),
            Target::AtMost(Throttled, 0.0),
            Target::AtMost(InFlight, 20.0),
            Target::AtMost(Memory, 192.0),
        ])
}
