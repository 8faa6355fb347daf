//! The providers' clients for the commands, from `--set` and the credentials' variables.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use paysluice_privacy::HashKey;

use crate::{
    Variables,
    error::{Error, Position, Result},
    settings::{HASH_KEY, PAYPAL_ID, PAYPAL_SECRET, STRIPE_KEY, Settings},
};

/// The setting that sends PayPal's requests to its sandbox.
pub fn sandbox_setting() -> String {
    format!("paypal.api_base_url={}", paysluice_paypal::SANDBOX)
}

/// Builds clients from settings and credentials, with the commands' defaults.
///
/// Credentials come from `STRIPE_SECRET_KEY`, `PAYPAL_CLIENT_ID` and `PAYPAL_CLIENT_SECRET`. A
/// `_FILE` is read each time that a client is asked for, unless it is a pipe. While the credentials
/// stay the same so does the client, with its connections and its token.
pub struct Clients {
    pub(crate) settings: Settings,
    pub(crate) variables: Variables,
    /// The values of the variables whose `_FILE` is a pipe, since a pipe can be read only once.
    piped: Mutex<HashMap<&'static str, Option<String>>>,
    stripe: Latest<String, paysluice_stripe::Client>,
    paypal: Latest<(String, String), paysluice_paypal::Client>,
}

/// The client that was built last, and its credentials.
type Latest<Credentials, Client> = Mutex<Option<(Credentials, Client)>>;

impl Clients {
    /// Checks the settings, each `PROVIDER.OPTION=VALUE`, whichever provider will be read. A later
    /// one wins.
    ///
    /// # Errors
    /// If one is wrong.
    pub fn new(
        settings: impl IntoIterator<Item = impl AsRef<str>>,
        variables: Variables,
    ) -> Result<Self, Error> {
        Ok(Self {
            settings: Settings::parse(settings)?,
            variables,
            piped: Mutex::default(),
            stripe: Mutex::default(),
            paypal: Mutex::default(),
        })
    }

    /// Whether a variable for Stripe's key is set.
    pub fn has_stripe_credentials(&self) -> bool {
        self.variables.is_set(STRIPE_KEY)
    }

    /// Whether a variable for any of PayPal's credentials is set.
    pub fn has_paypal_credentials(&self) -> bool {
        self.variables.is_set(PAYPAL_ID) || self.variables.is_set(PAYPAL_SECRET)
    }

    /// Checks that the settings go with `--connected`.
    ///
    /// # Errors
    /// If `stripe_account` is set, which makes Stripe's client that of one connected account.
    pub fn check_connected(&self) -> Result<(), Error> {
        if self.settings.has_stripe("stripe_account") {
            return Err(Error::new(
                "--connected cannot be used with --set stripe.stripe_account; give that account's id to --connected",
            ));
        }
        Ok(())
    }

    /// Stripe's client. Nothing is sent.
    ///
    /// # Errors
    /// If the key is missing or malformed, or a setting belongs to a single read.
    pub fn stripe(&self) -> Result<paysluice_stripe::Client, Error> {
        reuse_or_build(&self.stripe, self.stripe_key()?, |key| {
            let config = self.settings.stripe_config(key)?;
            if self.settings.has_stripe("expand") {
                return Err(Error::new(
                    "--set `expand` is for exports to files: a database holds every record in one shape",
                ));
            }
            Ok(paysluice_stripe::Client::new(config))
        })
    }

    /// PayPal's client. Nothing is sent.
    ///
    /// # Errors
    /// If a credential is missing or malformed.
    pub fn paypal(&self) -> Result<paysluice_paypal::Client, Error> {
        reuse_or_build(&self.paypal, self.paypal_credentials()?, |(id, secret)| {
            let config = self.settings.paypal_config(id, secret)?;
            Ok(paysluice_paypal::Client::new(config))
        })
    }

    /// The key in `PAYSLUICE_HASH_KEY` or its `_FILE`, if either is set.
    ///
    /// # Errors
    /// If the file cannot be read, or the key is short enough to guess.
    pub fn hash_key(&self) -> Result<Option<HashKey>, Error> {
        const LEAST_BYTES: usize = 16;
        match self.secret(HASH_KEY)? {
            Some(key) if key.len() < LEAST_BYTES => Err(Error::new(format!(
                "{HASH_KEY} has fewer than {LEAST_BYTES} characters, and whoever guesses it can test names against the hashes; make one with `openssl rand -hex 32`"
            ))),
            key => Ok(key.map(HashKey::new)),
        }
    }

    pub(crate) fn stripe_key(&self) -> Result<String> {
        self.required(STRIPE_KEY)
    }

    /// The client's id and its secret.
    pub(crate) fn paypal_credentials(&self) -> Result<(String, String)> {
        Ok((self.required(PAYPAL_ID)?, self.required(PAYPAL_SECRET)?))
    }

    fn required(&self, variable: &'static str) -> Result<String> {
        match self.secret(variable)? {
            Some(text) => Ok(text),
            None if self.variables.is_set(variable) => Err(Error::new(format!(
                "the file that {variable}_FILE names is empty; put the value in it"
            ))),
            None => Err(Error::new(format!(
                "{variable} is unset or empty; set it, or set {variable}_FILE to a file that holds it"
            ))),
        }
    }

    fn secret(&self, variable: &'static str) -> Result<Option<String>> {
        let mut piped = lock(&self.piped);
        if let Some(text) = piped.get(variable) {
            return Ok(text.clone());
        }
        let file = self.variables.file(variable);
        let is_pipe = file.is_some_and(|path| path.metadata().is_ok_and(|it| !it.is_file()));
        let text = self.variables.text(variable, Position::Outside)?;
        if is_pipe {
            piped.insert(variable, text.clone());
        }
        Ok(text)
    }
}

fn reuse_or_build<Credentials: PartialEq, Client: Clone>(
    latest: &Latest<Credentials, Client>,
    credentials: Credentials,
    build: impl FnOnce(&Credentials) -> Result<Client>,
) -> Result<Client> {
    let mut latest = lock(latest);
    if let Some((known, client)) = &*latest
        && *known == credentials
    {
        return Ok(client.clone());
    }
    let client = build(&credentials)?;
    *latest = Some((credentials, client.clone()));
    Ok(client)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
