use paysluice_schema::{Batch, Schema};

use crate::Error;

/// A step from one batch to another, built for one input schema.
pub trait Transform: Send + Sync {
    /// The columns of the batches that it returns.
    fn schema(&self) -> &Schema;

    /// Transforms a batch.
    ///
    /// # Errors
    /// If a row cannot be transformed. The message does not show the row.
    fn apply(&self, batch: &Batch) -> Result<Batch, Error>;
}
