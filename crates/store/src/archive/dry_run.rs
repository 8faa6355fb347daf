//! Finds out whether a sync could write, in a transaction that is rolled back.

use super::{Address, Archive, cannot_create, state};
use crate::{Error, sql::TableName};

impl Archive {
    /// Changes the table of state, or creates it if there is none, and takes that back.
    ///
    /// # Errors
    /// If the database cannot be reached or written, or its format is newer.
    pub async fn check_writable(address: &Address) -> Result<(), Error> {
        let has_state_table = Self::find(address).await?.is_some();
        let table = TableName {
            schema: address.schema.clone(),
            name: format!("{}{}", address.prefix, state::NAME),
        };
        let (_, mut connection) = address.database.driver.connect().await?;
        let dry_run = async {
            connection.begin_dry_run().await?;
            let table = connection.resolve(&table).await?;
            let (name, key) = (table.quoted(), state::FORMAT_KEY);
            if has_state_table {
                let statement = format!("DELETE FROM {name} WHERE \"key\" = '{key}'");
                return connection.execute(&statement).await.map(drop);
            }
            let created = async {
                connection.create_schema(&table).await?;
                let statement = format!("CREATE TABLE IF NOT EXISTS {name} (\"key\" text)");
                connection.execute(&statement).await.map(drop)
            };
            created.await.map_err(|error| cannot_create(error, &table))
        };
        let outcome = dry_run.await;
        connection.roll_back().await;
        outcome
    }
}
