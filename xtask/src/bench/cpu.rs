//! What a read costs when nothing makes it wait.

use super::{
    Options,
    case::{Case, JSON_FILE, NO_LIMIT, UNPACED},
    figure::Figure::Cpu,
    sim::{DAYS, days_ago, rfc3339},
    target::Target,
};

pub(super) const HEADING: &str = "CPU\n\n\
    PaymentIntents of about 2 KB to a JSON Lines file, with no latency and no rate limit. \
    The library's examples write nothing: they count the records and sum their amounts.";

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let size = options.scaled(100_000);
    let mut cases = Vec::new();
    for (wire, flag) in [("plain", ""), ("gzip", "--gzip")] {
        let sim = format!("{NO_LIMIT} --stripe-objects {size} --paypal-rows {size} {flag}");
        let name = |tool: &str| format!("{tool}, {size}, {wire}");
        let targets = |times_less| {
            [
                Target::AtMost(Cpu, 1.0),
                Target::Beats(Cpu, times_less, name("dlt")),
            ]
        };
        let paypal_start = rfc3339(days_ago(DAYS));
        let tools = [
            ("dlt", Case::dlt("jsonl")),
            ("stripe SDK", Case::sdk()),
            (
                "run",
                Case::job(UNPACED, "", JSON_FILE, "out").expecting(targets(25.0)),
            ),
            (
                "export",
                Case::export(Some(UNPACED), "out.jsonl").expecting(targets(12.0)),
            ),
            (
                "Stripe library",
                Case::example("stripe_totals", "stripe", "1000000".to_owned()),
            ),
            (
                "PayPal library",
                Case::example("paypal_totals", "paypal", paypal_start),
            ),
        ];
        cases.extend(tools.map(|(tool, case)| case.named(name(tool), &sim)));
    }
    cases
}
