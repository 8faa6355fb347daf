//! What a follower remembers of an account between runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{self as store, Archive, Filter, Select, TableDef};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Change, Coverage, Error, Provider,
    accounts::Scope,
    format_1,
    select::{all_cells, owned_text},
};

const TABLE: &str = "_positions";

/// Stands in for a table's name where a position is about the whole account.
pub(crate) const ACCOUNT: &str = "";

/// A value that is stored for an account and one of its tables, and is forgotten if that table is
/// dropped. It is kept as JSON, so a change to its fields needs a new database format.
pub(crate) trait Position: Serialize + DeserializeOwned {
    /// Tells it from the table's other positions.
    const NAME: &'static str;
}

/// How far one table has come, by its provider's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableProgress {
    /// The times whose records have all been read.
    pub covered: Coverage,
    /// When a sync of it last came to its end.
    pub last_success: Option<Timestamp>,
}

impl Position for TableProgress {
    const NAME: &'static str = "progress";
}

/// A position as it is stored, or its removal.
#[derive(Clone, Debug)]
pub(crate) struct SavedPosition {
    table: String,
    name: &'static str,
    json: Option<String>,
}

impl SavedPosition {
    pub(crate) fn new<P: Position>(table: &str, position: Option<&P>) -> Result<Self, Error> {
        Ok(Self {
            table: table.to_owned(),
            name: P::NAME,
            json: position.map(serde_json::to_string).transpose()?,
        })
    }
}

/// All the positions of one account.
#[derive(Default)]
pub(crate) struct Positions(BTreeMap<(String, String), String>);

impl Positions {
    pub(crate) async fn load(archive: &Archive, scope: &Scope) -> Result<Self, Error> {
        if archive.needs_upgrade().await? {
            let saved = format_1::positions(archive, scope.provider).await?;
            return Ok(saved.into_iter().collect());
        }
        if !archive.has_table(TABLE).await? {
            return Ok(Self::default());
        }
        let select = Select::new(&table(), of(scope)).columns(&["table_name", "name", "value"]);
        let entry = |cells: [Value<'_>; 3]| match cells {
            [Value::Text(table), Value::Text(name), Value::Text(json)] => {
                Some(((table.to_owned(), name.to_owned()), json.to_owned()))
            }
            _ => None,
        };
        let rows = archive.select(select).await?;
        Ok(Self(all_cells(&rows).filter_map(entry).collect()))
    }

    /// Every account's positions for one table.
    pub(crate) async fn of_table(
        archive: &Archive,
        name: &str,
    ) -> Result<BTreeMap<Scope, Self>, Error> {
        let select = Select::new(&table(), Filter::all().is("table_name", Value::Text(name)));
        let mut all = BTreeMap::<_, Self>::new();
        for cells in all_cells(&archive.select(select).await?) {
            if let [
                Some(account),
                Some(provider),
                Some(table),
                Some(name),
                Some(json),
            ] = cells.map(owned_text)
                && let Some(provider) = Provider::named(&provider)
            {
                let own = all.entry(Scope { provider, account }).or_default();
                own.0.insert((table, name), json);
            }
        }
        Ok(all)
    }

    pub(crate) fn get<P: Position>(&self, table: &str) -> Result<Option<P>, Error> {
        let damaged = |_| {
            Error::failed(format!(
                "the row of `{TABLE}` for `{table}` and `{}` is damaged; delete it and sync again",
                P::NAME
            ))
        };
        let json = self.0.get(&(table.to_owned(), P::NAME.to_owned()));
        json.map(|json| serde_json::from_str(json).map_err(damaged))
            .transpose()
    }

    pub(crate) fn or_default<P: Position + Default>(&self, table: &str) -> Result<P, Error> {
        Ok(self.get(table)?.unwrap_or_default())
    }

    pub(crate) fn progress(&self, table: &str) -> Result<TableProgress, Error> {
        self.or_default(table)
    }

    /// The changes that take back those that these make to positions.
    pub(crate) fn undoing(&self, changes: &[Change]) -> Vec<Change> {
        let undo = |change: &Change| {
            let Change::Position(saved) = change else {
                return None;
            };
            let json = self.0.get(&(saved.table.clone(), saved.name.to_owned()));
            Some(Change::Position(SavedPosition {
                json: json.cloned(),
                ..saved.clone()
            }))
        };
        changes.iter().filter_map(undo).collect()
    }
}

impl FromIterator<SavedPosition> for Positions {
    fn from_iter<I: IntoIterator<Item = SavedPosition>>(saved: I) -> Self {
        let entry = |it: SavedPosition| Some(((it.table, it.name.to_owned()), it.json?));
        Self(saved.into_iter().filter_map(entry).collect())
    }
}

pub(crate) fn table() -> TableDef {
    let key = ["account_id", "provider", "table_name", "name"];
    let columns = key.into_iter().chain(["value"]);
    let fields = columns.map(|name| Field::required(name, Type::Text));
    TableDef::new(TABLE, Schema::new(fields)).key(&key)
}

fn of(scope: &Scope) -> Filter {
    Filter::all()
        .is("account_id", Value::Text(&scope.account))
        .is("provider", Value::Text(scope.provider.name()))
}

fn delete(filter: Filter) -> store::Change {
    store::Change::Replace {
        table: table(),
        filter,
        rows: Vec::new(),
    }
}

/// Forgets every account's positions for a table.
pub(crate) fn forget_table(name: &str) -> store::Change {
    delete(Filter::all().is("table_name", Value::Text(name)))
}

pub(crate) fn forget_account(scope: &Scope) -> store::Change {
    delete(of(scope))
}

pub(crate) fn move_to(scope: &Scope, account: &str) -> store::Change {
    store::Change::set(&table(), of(scope), "account_id", Value::Text(account))
}

/// Stores them all in one write, after the removals.
pub(crate) fn save(scope: &Scope, saved: Vec<SavedPosition>) -> Result<Vec<store::Change>, Error> {
    let (kept, removed): (Vec<_>, Vec<_>) = saved.into_iter().partition(|it| it.json.is_some());
    let removal = |it: SavedPosition| {
        let own = of(scope).is("table_name", Value::Text(&it.table));
        delete(own.is("name", Value::Text(it.name)))
    };
    let texts = |text: &dyn Fn(&SavedPosition) -> Option<String>| {
        Column::Text(kept.iter().map(text).collect())
    };
    let columns = [
        texts(&|_| Some(scope.account.clone())),
        texts(&|_| Some(scope.provider.name().to_owned())),
        texts(&|it| Some(it.table.clone())),
        texts(&|it| Some(it.name.to_owned())),
        texts(&|it| it.json.clone()),
    ];
    let table = table();
    let rows = Batch::new(table.schema().clone(), columns)?;
    let removals = removed.into_iter().map(removal);
    Ok(removals
        .chain([store::Change::Upsert { table, rows }])
        .collect())
}
