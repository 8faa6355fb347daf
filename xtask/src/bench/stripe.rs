//! How near a read of Stripe comes to the rate limit.

use std::time::Duration;

use super::{
    Options,
    case::{Case, JSON_FILE},
    figure::Figure::{Memory, Requests, Throttled, Wall},
    sim::{DAYS, NOW, days_ago},
    target::Target,
};

pub(super) const HEADING: &str = "Stripe at the rate limit\n\n\
    PaymentIntents to a JSON Lines file on default options, at 250 ms of latency and 25 requests \
    a second. The ceiling is pages ÷ 24 a second. \
    A `range` gives `created_gte` and `created_lt` around the whole history.";

const HISTORIES: [&str; 5] = ["even", "sale", "monthly", "seasonal", "bursty"];
/// The default of `max_requests_per_second`.
pub(super) const ENDPOINT_RATE: f64 = 24.0;
/// Of the account's 25 requests a second.
const TAKEN_BY_OTHERS: u32 = 10;
/// Long enough for every buffer to fill.
const STALL: Duration = Duration::from_secs(30);
const MEMORY: Target = Target::AtMost(Memory, 96.0);

pub(super) fn slow_sim(objects: u32, history: &str) -> String {
    format!("--latency-ms 250 --stripe-objects {objects} --stripe-history {history}")
}

/// Cases of like length stand together, since those that run side by side wait for the slowest.
pub(super) fn cases(options: &Options) -> Vec<Case> {
    let (small, large) = (options.scaled(30_000), options.scaled(300_000));
    let sim = slow_sim(small, "even");
    let dlt = format!("dlt, {small}, even");
    let stalled = |objects| {
        let mut case = Case::export(None, "-").expecting([MEMORY]);
        case.stall = Some(STALL.mul_f64(options.scale));
        case.named(
            format!("stalled reader, {objects}, even"),
            &slow_sim(objects, "even"),
        )
    };
    let mut cases = vec![
        Case::dlt("jsonl").named(&dlt, &sim),
        Case::sdk().named(format!("stripe SDK, {small}, even"), &sim),
        stalled(small),
        Case::job("", "", JSON_FILE, "out")
            .expecting([MEMORY])
            .named(
                format!("shared account ({TAKEN_BY_OTHERS} of 25 a second taken), {small}, even"),
                &format!("{sim} --stripe-background-requests {TAKEN_BY_OTHERS}"),
            ),
    ];
    let beats_dlt = [Target::Beats(Wall, 5.0, dlt)];
    cases.extend(histories(small, 1.10).map(|case| case.expecting(beats_dlt.clone())));
    cases.extend(histories(large, 1.06));
    cases.push(stalled(large));
    cases
}

fn histories(objects: u32, of_ceiling: f64) -> impl Iterator<Item = Case> {
    let pages = f64::from(objects.div_ceil(100));
    let most_requests = if pages > 3.0 {
        1.1 * pages + 20.0
    } else {
        pages
    };
    let range = format!("created_gte = {}, created_lt = {NOW}", days_ago(DAYS));
    HISTORIES.into_iter().flat_map(move |history| {
        [("no range", ""), ("range", range.as_str())].map(|(label, range)| {
            let name = format!("run, {objects}, {history}, {label}");
            let case = Case::job(range, "", JSON_FILE, "out");
            case.named(name, &slow_sim(objects, history)).expecting([
                Target::Within(Wall, of_ceiling, pages / ENDPOINT_RATE, "ceiling"),
                Target::Within(Requests, most_requests / pages, pages, "pages"),
                Target::AtMost(Throttled, 0.0),
                MEMORY,
            ])
        })
    })
}
