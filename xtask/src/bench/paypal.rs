//! What concurrency gains on a long read of PayPal, and how many requests it wastes.

use super::{
    Options,
    case::Case,
    figure::Figure::{Memory, Requests, Wall},
    sim::{DAYS, days_ago, rfc3339},
    target::Target,
};

pub(super) const HEADING: &str = "PayPal\n\n\
    An export of three years with an overfull month in each, at 1 s of latency. \
    The least requests are rows ÷ 500, as if every page were full; those for tokens do not count.";

pub(super) fn cases(options: &Options) -> Vec<Case> {
    let (days, rows) = (options.scaled(DAYS), options.scaled(120_000));
    let sim =
        format!("--latency-ms 1000 --days {days} --paypal-history overfull --paypal-rows {rows}");
    let least = f64::from(rows.div_ceil(500));
    let name = |concurrency| format!("export paypal, {rows}, concurrency {concurrency}");
    let export = |concurrency: u32| {
        let case = Case {
            arguments: format!(
                "export paypal {} --set paypal.concurrency={concurrency} --out out.jsonl",
                flags(days)
            ),
            output: "out.jsonl".to_owned(),
            provider: "paypal",
            ..Case::default()
        };
        case.named(name(concurrency), &sim).expecting([
            Target::Within(Requests, 1.25, least, "the least"),
            Target::AtMost(Memory, 96.0),
        ])
    };
    vec![
        export(1),
        export(4).expecting([Target::Beats(Wall, 3.3, name(1))]),
    ]
}

/// Points a command at the simulator's last `days`.
pub(super) fn flags(days: u32) -> String {
    let since = rfc3339(days_ago(days));
    format!("--set paypal.mock_mode=true --set paypal.api_base_url={{sim}} --since {since}")
}
