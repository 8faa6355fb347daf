//! What lets a reader trust a report, or see how far it goes.

use std::collections::BTreeSet;

use paysluice_ledger::{BookStatement, Owner, Provider, Statement};

use crate::{
    grid,
    words::{self, Clock, MOST_ACCOUNTS_DESCRIBED},
};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `live` or `test`.
pub(crate) fn mode(owner: &Owner) -> Option<&'static str> {
    owner
        .is_live
        .map(|is_live| if is_live { "live" } else { "test" })
}

/// As in `acct_123, test data`.
pub(crate) fn account(owner: &Owner) -> String {
    let id = owner.id.as_deref().unwrap_or("(id not known)");
    let mode = mode(owner).map(|mode| format!(", {mode} data"));
    format!("{}{}", id.escape_debug(), mode.unwrap_or_default())
}

pub(crate) fn has_test_data(statement: &Statement) -> bool {
    test_accounts(statement) > 0
}

fn test_accounts(statement: &Statement) -> usize {
    let owners = statement.coverage.iter().map(|it| &it.owner);
    owners.filter(|it| it.is_live == Some(false)).count()
}

fn origin(statement: &Statement, clock: &Clock) -> String {
    format!(
        "Made at {} by paysluice {VERSION}, from {} of the ledger.",
        clock.show(statement.made_at),
        words::counted(statement.rows(), "row")
    )
}

/// Names the accounts, or only counts them if there are many, since each section names its own.
fn accounts(statement: &Statement) -> Option<String> {
    let all = &statement.coverage;
    if all.len() > MOST_ACCOUNTS_DESCRIBED {
        let tests = test_accounts(statement);
        return Some(format!(
            "Accounts: {}, of which {tests} have test data.",
            all.len()
        ));
    }
    let named = Vec::from_iter(
        all.iter()
            .map(|it| format!("{} {}", it.provider, account(&it.owner))),
    );
    (!all.is_empty()).then(|| format!("Accounts: {}.", named.join("; ")))
}

/// The number of the book's rows, and the provider's own balance beside the ledger's.
pub(crate) fn of_book(book: &BookStatement, clock: &Clock) -> String {
    let provider = book.check.book.provider;
    let rows = words::counted(book.total.sums.rows, "row");
    let Some(own) = book.provider_balance else {
        return format!("{rows}. No balance of {provider}'s can be compared with them.");
    };
    let money = |amount| words::money(amount, grid::places(book));
    let ledger = match own.in_ledger {
        Some(amount) => format!("the ledger's was {}", money(amount)),
        None => "the ledger's is worked out from that".to_owned(),
    };
    format!(
        "{rows}. At {}, {provider}'s own balance was {}; {ledger}.",
        clock.show(own.at),
        money(own.amount)
    )
}

pub(crate) fn what_reconciled_proves(provider: Provider) -> &'static str {
    match provider {
        Provider::Stripe => {
            "Stripe tells only its balance of the moment. So \"reconciled\" proves the total of the rows \
             up to a sync, and not each month's share of it, which rests on the rows' own dates."
        }
        Provider::PayPal => {
            "PayPal tells its balance at the start of each month in UTC. So \"reconciled\" proves the \
             total of each such month; days, and months in other zones, rest on the rows' own dates."
        }
    }
}

/// The sentences that end a report.
pub(crate) fn footnotes(statement: &Statement, clock: &Clock) -> Vec<String> {
    let mut notes = words::coverage(statement, clock);
    let providers = BTreeSet::from_iter(statement.books.iter().map(|it| it.check.book.provider));
    let proofs = providers.into_iter().map(what_reconciled_proves);
    notes.extend(proofs.map(str::to_owned));
    notes.extend(accounts(statement));
    notes.push(origin(statement, clock));
    notes
}
