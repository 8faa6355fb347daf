use paysluice_store::{Address, Archive, Filter, State};
use serde::{Serialize, Serializer};

use crate::{
    Error, Provider, Standing,
    provider::{owns, state_key},
    run::is_book_keeping,
    text::TableRecord,
};

/// What a database holds. It serializes as `paysluice status --format json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// The accounts that filled it.
    #[serde(rename = "providers")]
    pub accounts: Vec<Account>,
    /// Its tables, by name.
    pub tables: Vec<TableStatus>,
}

/// Whose records a database holds, as far as the provider has told.
#[derive(Clone, Debug, Serialize)]
pub struct Account {
    /// The provider.
    #[serde(serialize_with = "by_name")]
    pub provider: Provider,
    /// The account's id, if the credentials may read it.
    #[serde(rename = "account")]
    pub id: Option<String>,
    /// `live` or `test`.
    pub mode: Option<String>,
    /// The version of Stripe's API that every sync asks for.
    pub api_version: Option<String>,
}

fn by_name<S: Serializer>(provider: &Provider, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(provider.name())
}

/// One table.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "TableRecord")]
pub struct TableStatus {
    /// Its name, without the prefix.
    pub name: String,
    /// Its rows, with those marked as deleted.
    pub rows: u64,
    /// How far it has come.
    pub standing: Standing,
}

impl Status {
    /// Reads one moment of the database, and changes nothing.
    ///
    /// # Errors
    /// If no sync has written at `address`, or the database fails.
    pub async fn read(address: &Address) -> Result<Self, Error> {
        let archive = Archive::snapshot(address).await?;
        let (state, names) = (archive.state().await?, archive.tables().await?);
        let account = |provider: Provider| {
            let remembered = |what| state.get(&state_key(provider, what)).cloned();
            Account {
                provider,
                id: remembered("account"),
                mode: remembered("mode"),
                api_version: remembered("api_version"),
            }
        };
        let accounts = owners(&names).into_iter().map(account).collect();
        let ledger = ledger_standing(&names, &state)?;
        let mut tables = Vec::new();
        for name in names.into_iter().filter(|name| !is_book_keeping(name)) {
            tables.push(TableStatus {
                rows: archive.count(&name, Filter::all()).await?,
                standing: if Provider::ALL.iter().any(|&provider| owns(provider, &name)) {
                    Standing::of(&name, &state)?
                } else {
                    ledger.clone()
                },
                name,
            });
        }
        Ok(Self { accounts, tables })
    }
}

/// The providers that have tables at `address`: none, if no sync has written there.
pub(crate) async fn providers_held(address: &Address) -> Result<Vec<Provider>, Error> {
    Ok(match Archive::find(address).await? {
        Some(archive) => owners(&archive.tables().await?),
        None => Vec::new(),
    })
}

/// The ledger has come as far as all of its sources have.
fn ledger_standing(tables: &[String], state: &State) -> Result<Standing, Error> {
    let mut standings = Vec::new();
    for provider in Provider::ALL {
        let source = crate::ledger::source(provider);
        if tables.contains(&source) {
            standings.push(Standing {
                covered: crate::ledger::booked(provider, state)?,
                ..Standing::of(&source, state)?
            });
        }
    }
    let both = |one: Standing, other: Standing| Standing {
        covered: one.covered.shared_with(&other.covered),
        last_success: one.last_success.min(other.last_success),
    };
    Ok(standings.into_iter().reduce(both).unwrap_or_default())
}

fn owners(tables: &[String]) -> Vec<Provider> {
    let is_held = |provider: &Provider| tables.iter().any(|table| owns(*provider, table));
    Provider::ALL.into_iter().filter(is_held).collect()
}
