use std::time::Duration;

use paysluice_flow::Traffic;
use paysluice_store::{Address, Archive};

use crate::{
    Endings, Error, Findings, Progress, Provider, SyncOptions, VerifyOptions, paypal, run::Run,
    stripe, upgrade::upgrade,
};

/// The client of either provider.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Client {
    Stripe(paysluice_stripe::Client),
    PayPal(paysluice_paypal::Client),
}

impl Client {
    /// Whose client it is.
    pub fn provider(&self) -> Provider {
        match self {
            Self::Stripe(_) => Provider::Stripe,
            Self::PayPal(_) => Provider::PayPal,
        }
    }

    /// What it and its clones have sent.
    pub fn traffic(&self) -> Traffic {
        match self {
            Self::Stripe(client) => client.traffic(),
            Self::PayPal(client) => client.traffic(),
        }
    }
}

/// The right to write one provider's tables. It ends when this is dropped or the process dies.
#[derive(Debug)]
pub struct Mirror {
    archive: Archive,
    client: Client,
}

impl Mirror {
    /// Takes the provider's lock. Nothing is sent to the provider.
    ///
    /// # Errors
    /// If another run has the lock, the database cannot be reached, or its format is newer.
    pub async fn open(address: &Address, client: Client) -> Result<Self, Error> {
        let archive = Archive::write(address, client.provider().name()).await?;
        Ok(Self { archive, client })
    }

    /// Brings the tables up to date. Dropping the future leaves a checkpoint, from which the next
    /// sync goes on.
    ///
    /// # Errors
    /// If no table could be started: the credentials are refused, or are another account's. The
    /// failure of one table is among the endings.
    pub async fn sync(
        &mut self,
        options: &SyncOptions,
        progress: &Progress,
    ) -> Result<Endings, Error> {
        upgrade(&self.archive).await?;
        let run = Run::new(self.archive.clone(), progress.clone());
        match &self.client {
            Client::Stripe(client) => stripe::sync(&run, client, options).await,
            Client::PayPal(client) => paypal::sync(&run, client, options).await,
        }
    }

    /// The next sync uses this client of the same provider, once it has checked the account.
    pub(crate) fn renew(&mut self, client: Client) {
        self.client = client;
    }

    /// Whether the database still answers and, if it is a file, is still at its path.
    pub(crate) async fn is_connected(&self) -> bool {
        self.archive.state().await.is_ok()
    }

    /// Keeps the lock, and closes an SQLite file. The next sync finds whatever is at its path then.
    pub(crate) async fn rest(&self) {
        self.archive.rest().await;
    }

    /// About how much of Stripe's monthly allocation goes to syncs at this interval that find
    /// nothing new. PayPal has no allocation.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn reads_a_month(
        &self,
        options: &SyncOptions,
        every: Duration,
    ) -> Result<Option<u64>, Error> {
        let state = self.archive.state().await?;
        let is_stripe = self.client.provider() == Provider::Stripe;
        (is_stripe.then(|| stripe::reads_a_month(&state, options, every))).transpose()
    }
}

/// Reads again what the database covers of one provider. Only a repair takes the lock and writes.
///
/// # Errors
/// As [`Mirror::open`] and [`Mirror::sync`], and if no sync has written at `address`.
pub async fn verify(
    address: &Address,
    client: &Client,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    verify_counting(address, client, options, &Progress::default()).await
}

/// As [`verify`]. `progress` counts the rows that a repair writes.
pub(crate) async fn verify_counting(
    address: &Address,
    client: &Client,
    options: &VerifyOptions,
    progress: &Progress,
) -> Result<Findings, Error> {
    let mut archive = Archive::read(address).await?;
    if options.repair {
        archive = Archive::write(address, client.provider().name()).await?;
        upgrade(&archive).await?;
    }
    let run = Run::new(archive, progress.clone());
    match client {
        Client::Stripe(client) => stripe::verify(&run, client, options).await,
        Client::PayPal(client) => paypal::verify(&run, client, options).await,
    }
}
