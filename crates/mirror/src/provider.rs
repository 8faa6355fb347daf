//! The registry of providers. No other part of the engine names one.

use paysluice_flow::Traffic;
use paysluice_store::TableDef;

use crate::{
    Provider, books,
    follower::{Layout, Login},
    paypal::PayPalLayout,
    stripe::StripeLayout,
};

/// The client of either provider.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Client {
    Stripe(paysluice_stripe::Client),
    PayPal(paysluice_paypal::Client),
}

impl From<paysluice_stripe::Client> for Client {
    fn from(client: paysluice_stripe::Client) -> Self {
        Self::Stripe(client)
    }
}

impl From<paysluice_paypal::Client> for Client {
    fn from(client: paysluice_paypal::Client) -> Self {
        Self::PayPal(client)
    }
}

impl Client {
    pub(crate) fn with_sync_defaults(self) -> Self {
        match self {
            Self::Stripe(client) => Self::Stripe(client.with_sync_defaults()),
            Self::PayPal(_) => self,
        }
    }

    pub(crate) fn login(&self) -> &dyn Login {
        match self {
            Self::Stripe(client) => client,
            Self::PayPal(client) => client,
        }
    }

    /// Whose client it is.
    pub fn provider(&self) -> Provider {
        self.login().provider()
    }

    /// What it and its clones have sent.
    pub fn traffic(&self) -> Traffic {
        self.login().traffic()
    }
}

pub(crate) fn layout(provider: Provider) -> &'static dyn Layout {
    match provider {
        Provider::Stripe => &StripeLayout,
        Provider::PayPal => &PayPalLayout,
    }
}

/// All the tables that a sync may fill for its user: the providers' records, the ledger and its details.
pub fn tables() -> Vec<TableDef> {
    let records = Provider::ALL
        .into_iter()
        .flat_map(|it| layout(it).records());
    records
        .map(|it| it.table())
        .chain([books::table(), books::details::table()])
        .collect()
}

/// The provider that has lists and connected accounts to choose from.
pub(crate) const WITH_CHOICES: Provider = Provider::Stripe;

/// Whether `table` is one of the provider's own.
pub(crate) fn owns(provider: Provider, table: &str) -> bool {
    let owner = table.split_once('_').map(|(first, _)| first);
    owner == Some(provider.name())
}
