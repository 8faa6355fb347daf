//! What a report over a large ledger costs.

use super::{
    Options,
    case::{Case, DATABASES},
    figure::Figure::{Memory, Wall},
    target::Target,
};

pub(super) const HEADING: &str = "Report\n\n\
    A report over synced PayPal rows, all of which reach the ledger but the few authorizations. \
    The stored rows are checked, and the report must exit 0; its sums are not checked here.";

pub(super) fn cases(options: &Options) -> Vec<Case> {
    // Six in a hundred are authorizations, so this leaves a million in the ledger.
    let rows = options.scaled(1_070_000);
    let report = |(label, database)| {
        let sync = Case::paypal_sync(database);
        let case = Case {
            preparation: Some(sync.arguments),
            arguments: format!("report {database} --format json"),
            targets: vec![Target::AtMost(Wall, 2.0), Target::AtMost(Memory, 96.0)],
            ..sync
        };
        case.named(
            format!("report {label}, {rows}"),
            &format!("--paypal-rows {rows}"),
        )
    };
    DATABASES.map(report).into()
}
