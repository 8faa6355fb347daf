//! What the books cost on a large ledger.

use super::{
    Options,
    case::{Case, DATABASES, NO_LIMIT, UNPACED},
    figure::Figure::{Memory, Wall},
    sim::{days_ago, rfc3339},
    target::Target,
};

pub(super) const HEADING: &str = "The books\n\n\
    Three years of PayPal's rows, all of which reach the ledger but the few authorizations, and a \
    shop's year at Stripe. The stored rows are checked, and each command must exit 0; its sums are \
    not checked here. With `--baseline`, each sync is compared with a binary that keeps no details.";

pub(super) fn cases(options: &Options) -> Vec<Case> {
    // Six in a hundred are authorizations, so this leaves a million in the ledger.
    let (rows, sales) = (options.scaled(1_070_000), options.scaled(100_000));
    let mut cases = Vec::new();
    for (label, database) in DATABASES {
        let paypal = Case::paypal_sync(database).named(
            format!("PayPal, {label}, {rows}: sync"),
            &format!("--paypal-rows {rows}"),
        );
        // Only some of the shop's lists are synced by default, so only its payments are checked.
        let stripe = Case {
            output: format!("{database} stripe_payment_intents"),
            is_whole_account: false,
            ..Case::whole_stripe_sync(&format!("--set stripe.{UNPACED}"), database)
        };
        let stripe = stripe.named(
            format!("Stripe, {label}, {sales}: sync"),
            &format!("{NO_LIMIT} --stripe-account-rate-limit 0 --shop {sales} --days 365"),
        );
        for sync in [paypal, stripe] {
            let baseline = sync.on_baseline();
            let sync = sync.expecting([Target::WithinCase(Wall, 1.1, baseline.name.clone())]);
            cases.extend(options.baseline.as_ref().map(|_| baseline));
            cases.push(Case {
                follow_ups: commands(&sync.name.replace("sync", ""), database),
                ..sync
            });
        }
    }
    cases
}

fn commands(subject: &str, database: &str) -> Vec<Case> {
    let mut month = rfc3339(days_ago(45));
    month.truncate("2026-03".len());
    let month = format!("{database} --month {month} --timezone Europe/Berlin");
    let command = |(name, arguments, seconds)| {
        let targets = [Target::AtMost(Wall, seconds), Target::AtMost(Memory, 96.0)];
        Case::unchecked(arguments)
            .named(format!("{subject}{name}"), "")
            .expecting(targets)
    };
    let commands = [
        ("report", format!("report {database} --format json"), 2.0),
        (
            "report by payout",
            format!("report {database} --by payout"),
            2.0,
        ),
        (
            "a month's details",
            format!("export ledger {month} --details --out a.csv"),
            3.0,
        ),
        (
            "a month's statement",
            format!("export ledger {month} --out a.ofx"),
            3.0,
        ),
        ("close", format!("close {month} --out a.xlsx"), 3.0),
        (
            "workbook, after the close",
            format!("report {database} --out a.xlsx"),
            2.0,
        ),
    ];
    commands.map(command).into()
}
