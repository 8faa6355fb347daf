//! Which providers a sync or a verification takes.

use paysluice_flow::ErrorKind;
use paysluice_store::Address;

use crate::{
    Client, Error, Problem, Provider, SyncOptions, failures::Failures, provider::WITH_CHOICES,
    status::providers_held,
};

/// What the caller has for reading one provider.
#[derive(Clone, Debug)]
pub enum Credentials {
    /// A client.
    Ready(Client),
    /// Nothing. The text says how to set them.
    Absent(String),
    /// Something from which no client can be built, for this reason.
    Wrong(String),
}

/// The providers of one sync or verification.
///
/// A provider that the database holds is never left out in silence: without its credentials, the
/// others are read and the outcome is a failure.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub(crate) clients: Vec<Client>,
    /// Whether each was asked for, and so must be able to read something.
    pub(crate) is_explicit: bool,
    /// The providers that the database holds and that have no credentials.
    pub(crate) unreachable: Failures,
}

impl Selection {
    /// Exactly these providers.
    pub fn of(clients: impl IntoIterator<Item = Client>) -> Self {
        Self {
            clients: clients.into_iter().collect(),
            is_explicit: true,
            unreachable: Failures::default(),
        }
    }

    /// The `named` providers. If there are none: those that have credentials, those that the
    /// database holds, and Stripe if `options` names any of its lists or connected accounts.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] if a provider that is wanted has no client; another kind if the
    /// database fails, or only providers without credentials are left.
    pub async fn for_sync(
        address: &Address,
        named: &[Provider],
        options: &SyncOptions,
        credentials: impl Fn(Provider) -> Credentials,
    ) -> Result<Self, Error> {
        let has_choices = !options.resources.is_empty() || options.connected.is_some();
        if !named.is_empty() {
            if has_choices && !named.contains(&WITH_CHOICES) {
                let message =
                    format!("only {WITH_CHOICES} has lists and connected accounts to choose");
                return Err(invalid(message).because(Problem::ProviderLeftOut));
            }
            let wanted = Provider::ALL.into_iter().filter(|it| named.contains(it));
            let clients = wanted.map(|provider| credentials(provider).require());
            return Ok(Self::of(clients.collect::<Result<Vec<_>, _>>()?));
        }

        let (mut selection, mut absent) = (Self::default(), Vec::new());
        for provider in Provider::ALL {
            let is_wanted = has_choices && provider == WITH_CHOICES;
            match credentials(provider) {
                Credentials::Absent(step) if !is_wanted => absent.push((provider, step)),
                given => selection.clients.push(given.require()?),
            }
        }
        let held = providers_held(address, None).await?;
        for (provider, step) in absent.iter().filter(|(it, _)| held.contains(it)) {
            selection.miss(*provider, step);
        }
        if selection.clients.is_empty() {
            let none = || invalid("no credentials are set").because(Problem::NoCredentials);
            return Err(selection.unreachable.into_one().unwrap_or_else(none));
        }
        Ok(selection)
    }

    /// The providers that the database holds.
    ///
    /// # Errors
    /// If it holds none or fails, or one's credentials are [`Credentials::Wrong`].
    pub async fn for_verify(
        address: &Address,
        credentials: impl Fn(Provider) -> Credentials,
    ) -> Result<Self, Error> {
        Self::for_verify_of(address, None, credentials).await
    }

    /// As [`Self::for_verify`], but only the provider of the account with this id, if one is given.
    ///
    /// # Errors
    /// Also if the database does not hold that account.
    pub async fn for_verify_of(
        address: &Address,
        account: Option<&str>,
        credentials: impl Fn(Provider) -> Credentials,
    ) -> Result<Self, Error> {
        let held = providers_held(address, account).await?;
        if held.is_empty() {
            let error = Error::failed(format!("no sync has written to {address}"));
            return Err(error.because(Problem::NothingSynced));
        }
        let mut selection = Self::default();
        for provider in held {
            match credentials(provider) {
                Credentials::Absent(step) => selection.miss(provider, &step),
                given => selection.clients.push(given.require()?),
            }
        }
        Ok(selection)
    }

    /// The clients of those that will be read.
    pub fn clients(&self) -> &[Client] {
        &self.clients
    }

    fn miss(&mut self, provider: Provider, step: &str) {
        let why = format!("the database holds its tables, but {step}");
        self.unreachable.add(provider, Error::failed(why));
    }
}

impl Credentials {
    /// The client.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidJob`] if there is none.
    pub fn require(self) -> Result<Client, Error> {
        match self {
            Self::Ready(client) => Ok(client),
            Self::Absent(why) | Self::Wrong(why) => Err(invalid(why)),
        }
    }
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidJob, message)
}
