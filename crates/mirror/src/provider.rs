//! The names under which a database holds a provider's tables and facts.

use crate::Provider;

/// The table that both providers write to.
pub(crate) const LEDGER: &str = "ledger";

/// Whether `table` is one of the provider's own.
pub(crate) fn owns(provider: Provider, table: &str) -> bool {
    (table.split_once('_')).is_some_and(|(first, _)| first == provider.name())
}

/// The key under which the archive remembers the provider's `account`, `mode` or the like.
pub(crate) fn state_key(provider: Provider, what: &str) -> String {
    format!("{}.{what}", provider.name())
}
