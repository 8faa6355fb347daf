//! Format 1, and its upgrade. No other code knows an older format.
//!
//! Format 1 holds one account for each provider, and keeps its positions as keys of the archive's
//! state. Commands that only read see them as format 2 has them, and change nothing.

mod ledger;
mod paypal;
mod stripe;

use jiff::Timestamp;
use paysluice_store::{self as store, Address, Archive, State, Upgrade, UpgradeStep};

pub(crate) use self::{
    ledger::{recategorized, select_ledger},
    paypal::misplaced_ids,
    stripe::select_stripe,
};
use crate::{
    Coverage, Error, Provider,
    accounts::{self, AccountFacts, KnownAccount, Scope},
    books::{self, Booked, LEDGER},
    positions::{self, SavedPosition, TableProgress},
    provider::{layout, owns},
};

/// Makes a database of format 1 one of format 2, in one transaction and with no request. It needs
/// the locks of all providers, and does nothing to any other database.
pub(crate) async fn upgrade(address: &Address) -> Result<(), Error> {
    match Archive::find(address).await? {
        Some(archive) if archive.needs_upgrade().await? => {}
        _ => return Ok(()),
    }
    let _paypals_lock = Archive::write(address, Provider::PayPal.name()).await?;
    let archive = Archive::write(address, Provider::Stripe.name()).await?;
    if !archive.needs_upgrade().await? {
        return Ok(());
    }
    let (state, known) = (archive.state().await?, accounts(&archive).await?);
    let mut upgrade = Upgrade {
        tables: books::tables().into(),
        new_tables: vec![accounts::table(), positions::table()],
        ..Upgrade::default()
    };
    let mut changes = vec![accounts::save(&known)?];
    for KnownAccount { scope, .. } in &known {
        let mut saved = positions(&archive, scope.provider).await?;
        upgrade.steps.extend(ledger::steps(&archive, scope).await?);
        match scope.provider {
            Provider::PayPal => {
                let moves = paypal::move_rows(&archive, &mut saved).await?;
                upgrade.steps.extend(moves);
            }
            Provider::Stripe => {
                upgrade.scope = scope.account.clone();
                upgrade.steps.extend(stripe::steps(&archive, scope).await?);
                let so_far = saved.iter().cloned().collect();
                saved.extend(stripe::seek_children_of_older_parents(so_far)?);
            }
        }
        changes.extend(positions::save(scope, saved)?);
    }
    for provider in Provider::ALL {
        upgrade.tables.extend(layout(provider).tables());
    }
    let old_keys = state.into_keys().filter(|key| is_position(key));
    changes.extend(old_keys.map(|key| store::Change::State { key, value: None }));
    upgrade.steps.push(UpgradeStep::changing(changes));
    archive.upgrade(upgrade).await?;
    books::details::refresh(&archive, &accounts::scopes(&known)).await
}

fn is_position(key: &str) -> bool {
    let subject = key.split('.').next().unwrap_or_default();
    let is_providers = |provider: Provider| subject == provider.name() || owns(provider, subject);
    subject == LEDGER || Provider::ALL.into_iter().any(is_providers)
}

pub(crate) async fn accounts(archive: &Archive) -> Result<Vec<KnownAccount>, Error> {
    let (state, mut accounts) = (archive.state().await?, Vec::new());
    for provider in Provider::ALL {
        let fact = |name| state.get(&format!("{}.{name}", provider.name())).cloned();
        if fact("mode").is_none() {
            continue;
        }
        let account = fact("account").unwrap_or_default();
        accounts.push(KnownAccount {
            scope: Scope { provider, account },
            details: AccountFacts {
                lock: provider.name().to_owned(),
                mode: fact("mode"),
                api_version: fact("api_version"),
                key_digest: fact("key_digest"),
                has_own_credentials: true,
                last_success: progress(&state, &layout(provider).ledger_source())?.last_success,
                ..AccountFacts::default()
            },
        });
    }
    Ok(accounts)
}

pub(crate) async fn positions(
    archive: &Archive,
    provider: Provider,
) -> Result<Vec<SavedPosition>, Error> {
    let state = archive.state().await?;
    let mut saved = match provider {
        Provider::PayPal => paypal::positions(&state)?,
        Provider::Stripe => stripe::positions(&state)?,
    };
    for table in layout(provider).tables() {
        if state.contains_key(&format!("{}.covered", table.name())) {
            let progress = progress(&state, table.name())?;
            saved.push(SavedPosition::new(table.name(), Some(&progress))?);
        }
    }
    let booked = Booked(booked(&state, provider)?);
    saved.push(SavedPosition::new(LEDGER, Some(&booked))?);
    Ok(saved)
}

fn progress(state: &State, table: &str) -> Result<TableProgress, Error> {
    Ok(TableProgress {
        covered: times(state, &format!("{table}.covered"))?,
        last_success: time(state, &format!("{table}.last_success"))?,
    })
}

fn booked(state: &State, provider: Provider) -> Result<Coverage, Error> {
    let source = layout(provider).ledger_source();
    let covered = progress(state, &source)?.covered;
    // The earliest databases do not track what is booked apart from what is covered.
    if !state.contains_key(&format!("{source}.booked")) {
        return Ok(covered);
    }
    // A ledger that has been dropped and made again has none of the provider's keys.
    let prefix = format!("{LEDGER}.{}_", provider.name());
    if !state.keys().any(|key| key.starts_with(&prefix)) {
        return Ok(Coverage::default());
    }
    Ok(covered.without(&times(state, &format!("{prefix}unbooked"))?))
}

fn value<T>(
    state: &State,
    key: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let damaged = || {
        Error::failed(format!(
            "the value of `{key}` in the table `_paysluice` is damaged; delete that row and sync again"
        ))
    };
    state
        .get(key)
        .map(|text| parse(text).ok_or_else(damaged))
        .transpose()
}

fn json<T: serde::de::DeserializeOwned>(state: &State, key: &str) -> Result<Option<T>, Error> {
    value(state, key, |text| serde_json::from_str(text).ok())
}

fn time(state: &State, key: &str) -> Result<Option<Timestamp>, Error> {
    value(state, key, |text| text.parse().ok())
}

/// Reads ISO 8601 intervals, with spaces between them.
fn times(state: &State, key: &str) -> Result<Coverage, Error> {
    let range = |text: &str| {
        let (start, end) = text.split_once('/')?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    let parse = |text: &str| text.split_whitespace().map(range).collect();
    Ok(value(state, key, parse)?.unwrap_or_default())
}
