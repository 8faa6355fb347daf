//! The step that keeps Stripe's client secrets off a job's console.

use paysluice_flow::{Error, Transform};
use paysluice_schema::{Batch, Column, Schema, ShapeError};
use paysluice_stripe::redact;

/// Does to a Stripe source's one column what `redact_secrets = true` would have done.
pub(crate) struct Redaction(pub(crate) Schema);

impl Transform for Redaction {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn apply(&self, batch: &Batch) -> Result<Batch, Error> {
        let Some(Column::Text(objects)) = batch.columns().first().map(AsRef::as_ref) else {
            return Err(ShapeError.into());
        };
        let redacted = objects.iter().map(|json| json.as_deref().map(redact));
        let content = Column::Text(redacted.collect());
        Ok(Batch::new(self.0.clone(), [content])?)
    }
}
