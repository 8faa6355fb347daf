//! Which providers a sync or a verification takes.

use paysluice_flow::ErrorKind;
use paysluice_store::Address;

use crate::{Client, Error, Provider, SyncOptions, failures::Failures, status::providers_held};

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
    /// database holds, and Stripe if `options` names any of its lists.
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
        let names_lists = !options.resources.is_empty();
        if !named.is_empty() {
            if names_lists && !named.contains(&Provider::Stripe) {
                return Err(invalid(
                    "--resources names Stripe's lists; name stripe too, or leave it out",
                ));
            }
            let wanted = Provider::ALL.into_iter().filter(|it| named.contains(it));
            let clients = wanted.map(|provider| credentials(provider).require());
            return Ok(Self::of(clients.collect::<Result<Vec<_>, _>>()?));
        }

        let (mut selection, mut absent) = (Self::default(), Vec::new());
        for provider in Provider::ALL {
            let is_wanted = names_lists && provider == Provider::Stripe;
            match credentials(provider) {
                Credentials::Absent(step) if !is_wanted => absent.push((provider, step)),
                given => selection.clients.push(given.require()?),
            }
        }
        let held = providers_held(address).await?;
        for (provider, step) in absent.iter().filter(|(it, _)| held.contains(it)) {
            selection.miss(*provider, step);
        }
        if selection.clients.is_empty() {
            return Err(selection.unreachable.into_one().unwrap_or_else(|| {
                invalid(
                    "no credentials are set; set STRIPE_SECRET_KEY, or PAYPAL_CLIENT_ID and \
                     PAYPAL_CLIENT_SECRET, or try `paysluice demo`",
                )
            }));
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
        let held = providers_held(address).await?;
        if held.is_empty() {
            return Err(Error::failed(format!(
                "no sync has written to {address}; check the name, --schema and --prefix"
            )));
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
