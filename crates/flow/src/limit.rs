use std::{num::NonZeroU64, time::Duration};

use paysluice_schema::Batch;

/// A cap on how fast a pipeline takes rows from a source. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadLimit {
    /// Rows a second.
    pub rows_per_second: Option<NonZeroU64>,
    /// Bytes of text a second.
    pub bytes_per_second: Option<NonZeroU64>,
}

impl ReadLimit {
    /// The least time that `batch` may take.
    pub(crate) fn time_for(self, batch: &Batch) -> Duration {
        let time = |amount: usize, rate: NonZeroU64| {
            Duration::from_secs_f64(amount as f64 / rate.get() as f64)
        };
        let by_rows = self.rows_per_second.map(|rate| time(batch.len(), rate));
        let by_bytes = self
            .bytes_per_second
            .map(|rate| time(batch.text_bytes(), rate));
        by_rows.max(by_bytes).unwrap_or_default()
    }
}
