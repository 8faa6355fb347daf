//! What a database holds.

use jiff::Timestamp;
use paysluice_store::{Address, Archive, Filter};
use serde::{Serialize, Serializer};

use crate::{
    Error, Provider,
    accounts::{self, KnownAccount},
    books,
    destination::is_book_keeping,
    positions::{Positions, TableProgress},
    provider::{layout, owns},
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
    /// How its syncs go, if the database holds several accounts of the provider.
    #[serde(flatten)]
    pub health: Option<Health>,
}

/// How the syncs of one account go.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// The id of the account that it is connected to.
    pub platform: Option<String>,
    /// Whether it has left that platform.
    pub has_left: bool,
    /// When a sync of it last came to its end, by the provider's clock.
    pub last_success: Option<Timestamp>,
    /// Why its last sync failed, if it did.
    pub failure: Option<String>,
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
    /// How far it has come for all of its accounts.
    pub progress: TableProgress,
}

impl Status {
    /// Reads one moment of the database, and changes nothing.
    ///
    /// # Errors
    /// If no sync has written at `address`, or the database fails.
    pub async fn read(address: &Address) -> Result<Self, Error> {
        Self::read_of(address, None).await
    }

    /// As [`Self::read`], but only of the account with this id, if one is given.
    ///
    /// # Errors
    /// Also if the database does not hold that account.
    pub async fn read_of(address: &Address, account: Option<&str>) -> Result<Self, Error> {
        let mut archive = Archive::snapshot(address).await?;
        let (mut all, mut names) = (accounts::load(&archive).await?, archive.tables().await?);
        all.retain(|it| names.iter().any(|table| owns(it.scope.provider, table)));
        let chosen = accounts::narrow(all.clone(), account)?;
        names.retain(|name| !is_book_keeping(name));

        let mut definitions = Vec::from(books::tables());
        for provider in Provider::ALL {
            if account.is_none() || chosen.iter().any(|it| it.scope.provider == provider) {
                definitions.extend(layout(provider).tables());
            }
        }
        definitions.retain(|table| names.iter().any(|name| name == table.name()));
        definitions.sort_by(|one, other| one.name().cmp(other.name()));
        let names: Vec<_> = definitions.iter().map(|table| table.name()).collect();
        let progress = common_progress(&archive, &chosen, &names, account.is_some()).await?;

        if let Some(id) = account {
            archive = archive.scoped(id);
        }
        let mut tables = Vec::new();
        for (table, progress) in definitions.iter().zip(progress) {
            let mut own = Filter::all();
            if let (Some(_), [only], books::LEDGER) = (account, &chosen[..], table.name()) {
                own = books::of_provider(only.scope.provider);
            }
            tables.push(TableStatus {
                name: table.name().to_owned(),
                rows: archive.count_in(table, own).await?,
                progress: progress.unwrap_or_default(),
            });
        }
        let accounts = chosen.into_iter().map(|it| describe(it, &all)).collect();
        Ok(Self { accounts, tables })
    }
}

/// A table has come as far as it has for each account that reads it.
async fn common_progress(
    archive: &Archive,
    accounts: &[KnownAccount],
    tables: &[&str],
    counts_gone: bool,
) -> Result<Vec<Option<TableProgress>>, Error> {
    let mut common = vec![None; tables.len()];
    for account in accounts.iter().filter(|it| counts_gone || !it.is_gone()) {
        let provider = account.scope.provider;
        let layout = layout(provider);
        let positions = Positions::load(archive, &account.scope).await?;
        let (source, is_in_use) = (layout.ledger_source(), layout.is_in_use(&positions)?);
        for (&table, so_far) in tables.iter().zip(&mut common) {
            let progress = if table == books::LEDGER && tables.contains(&source.as_str()) {
                Some(TableProgress {
                    covered: books::booked(provider, &positions)?,
                    ..positions.progress(&source)?
                })
            } else if owns(provider, table) {
                // Some sellers lack lists that their platform has. One that was never read lacks all.
                let may_lack = is_in_use && !account.details.has_own_credentials;
                positions
                    .get(table)?
                    .or((!may_lack).then(TableProgress::default))
            } else {
                None
            };
            *so_far = progress.into_iter().fold(so_far.take(), narrowed);
        }
    }
    Ok(common)
}

fn narrowed(so_far: Option<TableProgress>, own: TableProgress) -> Option<TableProgress> {
    Some(match so_far {
        Some(so_far) => TableProgress {
            covered: so_far.covered.shared_with(&own.covered),
            last_success: so_far.last_success.min(own.last_success),
        },
        None => own,
    })
}

fn describe(account: KnownAccount, all: &[KnownAccount]) -> Account {
    let has_left = account.is_gone();
    let KnownAccount { scope, details } = account;
    let mut others = all.iter().map(|it| &it.scope);
    let is_one_of_several = others.any(|it| it.provider == scope.provider && *it != scope);
    Account {
        provider: scope.provider,
        id: scope.id().map(str::to_owned),
        mode: details.mode,
        api_version: details.api_version,
        health: is_one_of_several.then_some(Health {
            platform: details.platform,
            has_left,
            last_success: details.last_success,
            failure: details.failure,
        }),
    }
}

/// The providers that have tables at `address`, or that of one account. None, if no sync has
/// written there.
pub(crate) async fn providers_held(
    address: &Address,
    account: Option<&str>,
) -> Result<Vec<Provider>, Error> {
    let Some(archive) = Archive::find(address).await? else {
        return Ok(Vec::new());
    };
    let (tables, mut providers) = (archive.tables().await?, Vec::from(Provider::ALL));
    providers.retain(|&provider| tables.iter().any(|table| owns(provider, table)));
    if account.is_some() {
        let chosen = accounts::narrow(accounts::load(&archive).await?, account)?;
        providers.retain(|&provider| chosen.iter().any(|it| it.scope.provider == provider));
    }
    Ok(providers)
}
