//! The accounts that a database holds.

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use serde::{Deserialize, Serialize};

use crate::{Error, Problem, Provider, format_1, positions, select::all_cells};

const TABLE: &str = "_accounts";

/// One account at one provider. Every row, position and balance belongs to a scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) provider: Provider,
    /// Empty while the credentials may not read it.
    pub(crate) account: String,
}

impl Scope {
    pub(crate) fn id(&self) -> Option<&str> {
        Some(self.account.as_str()).filter(|id| !id.is_empty())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct KnownAccount {
    pub(crate) scope: Scope,
    pub(crate) details: AccountFacts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AccountFacts {
    /// The name of the lock that a run needs in order to write its rows. A connected account has its
    /// platform's.
    pub(crate) lock: String,
    pub(crate) mode: Option<String>,
    pub(crate) api_version: Option<String>,
    /// A fingerprint of the credentials that last read it.
    pub(crate) key_digest: Option<String>,
    /// Whether it has been synced with credentials of its own, and not only through a platform.
    pub(crate) has_own_credentials: bool,
    /// The account that it is connected to.
    pub(crate) platform: Option<String>,
    pub(crate) has_left_platform: bool,
    /// Whether syncs take in every account that connects to this one.
    pub(crate) follows_all_connected: bool,
    pub(crate) last_success: Option<Timestamp>,
    /// Why its last sync failed, if it did.
    pub(crate) failure: Option<String>,
    /// The generation of the erasures for which all its rows have been searched.
    pub(crate) searched_erasures: Option<String>,
}

impl KnownAccount {
    pub(crate) fn is_connected_to(&self, platform: &Scope) -> bool {
        self.scope.provider == platform.provider
            && self.details.platform.as_ref() == Some(&platform.account)
    }

    /// Whether no sync can reach it any more.
    pub(crate) fn is_gone(&self) -> bool {
        self.details.has_left_platform && !self.details.has_own_credentials
    }
}

pub(crate) fn table() -> TableDef {
    let fields =
        ["provider", "account_id", "details"].map(|name| Field::required(name, Type::Text));
    TableDef::new(TABLE, Schema::new(fields)).key(&["provider", "account_id"])
}

/// Makes the tables without which no account can be written.
pub(crate) async fn create_tables(archive: &Archive) -> Result<(), Error> {
    archive
        .ensure(&[table(), positions::table()], |_| None)
        .await?;
    Ok(())
}

/// All of them, by provider and id.
pub(crate) async fn load(archive: &Archive) -> Result<Vec<KnownAccount>, Error> {
    if archive.needs_upgrade().await? {
        return format_1::accounts(archive).await;
    }
    if !archive.has_table(TABLE).await? {
        return Ok(Vec::new());
    }
    let rows = archive.select(Select::new(&table(), Filter::all())).await?;
    let accounts: Option<Vec<_>> = all_cells(&rows).map(parse).collect();
    let mut accounts = accounts.ok_or_else(|| {
        Error::failed(format!(
            "a row of `{TABLE}` is damaged; delete it and sync again"
        ))
    })?;
    accounts.sort_by(|one, other| one.scope.cmp(&other.scope));
    Ok(accounts)
}

pub(crate) async fn of_provider(
    archive: &Archive,
    provider: Provider,
) -> Result<Vec<KnownAccount>, Error> {
    let mut accounts = load(archive).await?;
    accounts.retain(|account| account.scope.provider == provider);
    Ok(accounts)
}

pub(crate) fn scopes(accounts: &[KnownAccount]) -> Vec<Scope> {
    accounts.iter().map(|it| it.scope.clone()).collect()
}

/// Only the account with this id, if one is given.
pub(crate) fn narrow(
    mut accounts: Vec<KnownAccount>,
    id: Option<&str>,
) -> Result<Vec<KnownAccount>, Error> {
    if let Some(id) = id {
        accounts.retain(|account| account.scope.id() == Some(id));
        if accounts.is_empty() {
            let error = Error::failed("the database holds no account with that id");
            return Err(error.because(Problem::UnknownAccount));
        }
    }
    Ok(accounts)
}

fn parse(cells: [Value<'_>; 3]) -> Option<KnownAccount> {
    let [
        Value::Text(provider),
        Value::Text(account),
        Value::Text(details),
    ] = cells
    else {
        return None;
    };
    Some(KnownAccount {
        scope: Scope {
            provider: Provider::named(provider)?,
            account: account.to_owned(),
        },
        details: serde_json::from_str(details).ok()?,
    })
}

pub(crate) fn save<'a>(
    accounts: impl IntoIterator<Item = &'a KnownAccount>,
) -> Result<Change, Error> {
    let (mut providers, mut ids, mut details) = (Vec::new(), Vec::new(), Vec::new());
    for account in accounts {
        providers.push(Some(account.scope.provider.name().to_owned()));
        ids.push(Some(account.scope.account.clone()));
        details.push(Some(serde_json::to_string(&account.details)?));
    }
    let (table, columns) = (table(), [providers, ids, details].map(Column::Text));
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(Change::Upsert { table, rows })
}

/// Removes an account and its positions. It must have no rows.
pub(crate) fn forget(scope: &Scope) -> [Change; 2] {
    let own = Filter::all()
        .is("provider", Value::Text(scope.provider.name()))
        .is("account_id", Value::Text(&scope.account));
    let removal = Change::Replace {
        table: table(),
        filter: own,
        rows: Vec::new(),
    };
    [removal, positions::forget_account(scope)]
}
