//! Takes an archive from format 1 to format 2, in one transaction.

use std::sync::Arc;

use jiff::Timestamp;
use paysluice_schema::{Batch, Field, Type};

use super::{
    Archive, Change, Select, State, TableDef,
    commit::{Editor, SchemaChange},
    derived::NOT_THE_OWNER,
    layout::Layout,
    pairing::Row,
    reading::BatchBuilder,
    session::Transaction,
    stamps, state,
};
use crate::Error;

/// What an upgrade does to an archive.
#[derive(Default)]
pub struct Upgrade {
    /// Each of these tables that exists gets its new columns, key and indexes, and has its derived
    /// columns filled.
    pub tables: Vec<TableDef>,
    /// The scope of all the rows whose scope column the archive fills.
    pub scope: String,
    /// The tables that format 1 lacks.
    pub new_tables: Vec<TableDef>,
    /// What is then done to rows and state, in order.
    pub steps: Vec<UpgradeStep>,
}

type StepChanges = dyn Fn(&[Vec<Batch>]) -> Result<Vec<Change>, String> + Send + Sync;

/// Reads some rows and changes some. Only one step's rows are in memory at a time.
pub struct UpgradeStep {
    scope: Option<Arc<str>>,
    reads: Vec<Select>,
    rewrite: Box<StepChanges>,
}

impl UpgradeStep {
    /// A step that makes these changes.
    pub fn changing(changes: Vec<Change>) -> Self {
        Self::rewriting(Vec::new(), move |_| Ok(changes.clone()))
    }

    /// A step that makes the changes that `rewrite` gives for the rows of each of `reads`.
    pub fn rewriting(
        reads: Vec<Select>,
        rewrite: impl Fn(&[Vec<Batch>]) -> Result<Vec<Change>, String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            scope: None,
            reads,
            rewrite: Box::new(rewrite),
        }
    }

    /// Limits the step to the rows of this scope.
    pub fn within(self, scope: &str) -> Self {
        Self {
            scope: Some(scope.into()),
            ..self
        }
    }
}

impl Archive {
    /// Whether the archive has format 1.
    ///
    /// # Errors
    /// If the database fails, or its format is newer.
    pub async fn needs_upgrade(&self) -> Result<bool, Error> {
        let cache = self.cache().layout.as_ref().map(|it| it.is_format_1);
        // No archive goes back to an older format.
        if cache == Some(false) {
            return Ok(false);
        }
        Ok(Layout::of(&self.state().await?).is_format_1)
    }

    /// Brings an archive of format 1 to format 2. It does nothing to any other archive, such as one
    /// that another writer has upgraded meanwhile.
    ///
    /// # Errors
    /// As [`Self::commit`]. The archive then keeps format 1.
    pub async fn upgrade(&self, upgrade: Upgrade) -> Result<(), Error> {
        if !self.needs_upgrade().await? {
            return Ok(());
        }
        self.transact(SchemaChange::Upgrade(upgrade), Vec::new())
            .await?;
        // A table that was fit for format 1 may lack derived columns.
        self.cache().checked.clear();
        Ok(())
    }
}

impl<T: Transaction> Editor<'_, T> {
    pub(super) async fn upgrade(&mut self, upgrade: &Upgrade, state: &State) -> Result<(), Error> {
        self.builder.layout.is_format_1 = false;
        for table in upgrade.new_tables.iter().chain([&stamps::changed_days()]) {
            let name = self.builder.full_name(table.name());
            if self.transaction.describe(&name).await?.is_some() {
                return Err(state::foreign(&name.name));
            }
            self.create_owned(table, state).await?;
        }
        let now = self.stamps.time(self.transaction, &self.builder).await?;
        let mut tables = Vec::new();
        for name in state::owned(state) {
            if let Some(table) = upgrade.tables.iter().find(|table| table.name() == name) {
                let step = format!("upgrading `{}`", self.builder.full_name(name).name);
                let altered = self.alter(table, &upgrade.scope, now).await;
                altered.map_err(|error| error.if_denied(NOT_THE_OWNER).during(step))?;
                tables.push(table);
            }
        }
        self.complete_columns(&tables).await?;
        for step in &upgrade.steps {
            self.take_step(step).await?;
        }
        self.change(&Change::state(state::FORMAT_KEY, state::FORMAT))
            .await
    }

    async fn take_step(&mut self, step: &UpgradeStep) -> Result<(), Error> {
        self.builder.scope = step.scope.clone();
        let mut read = Vec::new();
        for select in &step.reads {
            read.push(Vec::from_iter(self.select(select.clone()).await?));
        }
        for change in (step.rewrite)(&read).map_err(Error::failed)? {
            self.change(&change).await?;
        }
        Ok(())
    }

    async fn alter(&mut self, table: &TableDef, scope: &str, now: Timestamp) -> Result<(), Error> {
        let name = self.builder.full_name(table.name());
        let Some(existing) = self.transaction.describe(&name).await? else {
            return Ok(());
        };
        let fields = table.all_fields().iter();
        for field in fields.filter(|field| table.is_added(&field.name)) {
            if existing.has_column(&field.name, self.builder.dialect) {
                self.leave_out(table, field).await?;
                continue;
            }
            let statements = match field.ty {
                _ if field.nullable => self.builder.add_nullable_columns(table, &[field]),
                Type::Timestamp => self
                    .builder
                    .add_required_column(table, field, &now.to_string()),
                _ => self.builder.add_required_column(table, field, scope),
            };
            for statement in statements {
                self.transaction.alter(&name, statement).await?;
            }
            self.comment(table).await?;
        }
        let keyed = self.builder.table(table)?;
        let old_key = table.key_columns();
        let is_rekeyed = keyed.key.len() > old_key.len();
        // A key that something of the user's relies on stays, beside the new one.
        if is_rekeyed && !self.transaction.replace_key(&keyed, old_key).await? {
            self.warnings.push(format!(
                "`{}` keeps its old key on ({}), which something of yours relies on or has defined; \
                 until you drop that key, the table cannot hold one id for two accounts",
                name.name,
                old_key.join(", ")
            ));
            let statement = self.builder.create_unique_index(&keyed)?;
            self.transaction.execute(statement).await?;
        }
        let mut statements = self.builder.renew_indexes(table, |it| table.is_added(it))?;
        statements.extend(self.builder.create_indexes(table, |_| true)?);
        for statement in statements {
            self.transaction.execute(statement).await?;
        }
        self.note_all_days(table).await
    }

    /// Records all the days on which the table has rows, since each row has got its first stamp.
    async fn note_all_days(&mut self, table: &TableDef) -> Result<(), Error> {
        let Some(column) = table.day_column() else {
            return Ok(());
        };
        let statement = self.builder.select_days(table, column)?;
        let mut days = BatchBuilder::tolerant(vec![Field::nullable("day", Type::Date)]);
        self.transaction.read(statement, &mut days).await?;
        for row in Row::all(days.take()?.as_slice()) {
            self.stamps.note_day(table.name(), row.get(0));
        }
        Ok(())
    }
}
