//! The providers' sources and clients for the commands, from `--set` and the credentials' variables.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use paysluice_flow::{Layout, Source};

use crate::{
    Variables,
    error::{Error, Position, Result},
    options::Options,
    plugins::{SourceContext, paypal, stripe},
    settings::{PAYPAL, Plugin, STRIPE, Setting},
    tree::{Entry, Node, Value},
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
    settings: Vec<Setting>,
    pub(crate) variables: Variables,
    /// What each variable's pipe gave, since that can be read only once.
    piped: Mutex<HashMap<&'static str, Option<String>>>,
    stripe: Latest<paysluice_stripe::Client>,
    paypal: Latest<paysluice_paypal::Client>,
}

/// The client that was built last, and its credentials.
type Latest<C> = Mutex<Option<(Given, C)>>;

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
        let settings = settings.into_iter().map(|it| Setting::parse(it.as_ref()));
        let clients = Self {
            settings: settings.collect::<Result<_>>()?,
            variables,
            piped: Mutex::default(),
            stripe: Mutex::default(),
            paypal: Mutex::default(),
        };
        for plugin in [STRIPE, PAYPAL] {
            clients.build(&plugin, owned(plugin.stand_ins))?;
        }
        Ok(clients)
    }

    /// Whether a variable for Stripe's key is set.
    pub fn has_stripe_credentials(&self) -> bool {
        self.has_credentials(&STRIPE)
    }

    /// Whether a variable for any of PayPal's credentials is set.
    pub fn has_paypal_credentials(&self) -> bool {
        self.has_credentials(&PAYPAL)
    }

    /// Stripe's client. Nothing is sent.
    ///
    /// # Errors
    /// If the key is missing or malformed, or a setting belongs to a single read.
    pub fn stripe(&self) -> Result<paysluice_stripe::Client, Error> {
        self.client(&STRIPE, &self.stripe, |options| {
            stripe::config(options).map(paysluice_stripe::Client::new)
        })
    }

    /// PayPal's client. Nothing is sent.
    ///
    /// # Errors
    /// If a credential is missing or malformed.
    pub fn paypal(&self) -> Result<paysluice_paypal::Client, Error> {
        self.client(&PAYPAL, &self.paypal, |options| {
            paypal::config(options).map(paysluice_paypal::Client::new)
        })
    }

    /// The source of a typed table. `selection` holds the options that say what to read.
    pub(crate) fn source(&self, plugin: &Plugin, mut selection: Given) -> Result<Box<dyn Source>> {
        selection.extend(self.secrets(plugin)?);
        self.build(plugin, selection)
    }

    fn build(&self, plugin: &Plugin, given: Given) -> Result<Box<dyn Source>> {
        let options = &mut self.options(plugin, given)?;
        (plugin.build)(options, &mut SourceContext::new(Layout::Typed, None))
    }

    fn has_credentials(&self, plugin: &Plugin) -> bool {
        (plugin.credentials.iter()).any(|(_, name)| self.variables.is_set(name))
    }

    fn client<C: Clone>(
        &self,
        plugin: &Plugin,
        latest: &Latest<C>,
        build: fn(&mut Options) -> Result<C>,
    ) -> Result<C> {
        let (secrets, mut latest) = (self.secrets(plugin)?, lock(latest));
        if let Some((known, client)) = &*latest
            && *known == secrets
        {
            return Ok(client.clone());
        }
        let mut options = self.options(plugin, secrets.clone())?;
        let client = build(&mut options)?;
        options.ignore(&["split_window", "parallelism"]);
        if let Some(option) = options.leftovers().next() {
            return Err(Error::new(format!(
                "--set {} is for exports to files: a database holds every record in one shape",
                option.shown()
            )));
        }
        *latest = Some((secrets, client.clone()));
        Ok(client)
    }

    fn secrets(&self, plugin: &Plugin) -> Result<Given> {
        let secret = |&(option, variable)| match self.secret(variable)? {
            Some(text) => Ok((option, text)),
            None if self.variables.is_set(variable) => Err(Error::new(format!(
                "the file that {variable}_FILE names is empty; put the value in it"
            ))),
            None => Err(Error::new(format!(
                "{variable} is unset or empty; set it, or set {variable}_FILE to a file that holds it"
            ))),
        };
        plugin.credentials.iter().map(secret).collect()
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

    /// The block that a job file would have.
    fn options(&self, plugin: &Plugin, given: Given) -> Result<Options> {
        let settings = (self.settings.iter())
            .filter(|setting| setting.plugin == plugin.name)
            .map(|setting| (setting.option.as_str(), setting.value.clone()));
        let at = Position::Outside;
        let entry = |(name, text): (&str, String)| {
            let node = Node::text(at, text);
            (name.to_owned(), Entry { key: at, node })
        };
        let fixed = owned(plugin.defaults).into_iter().chain(given).map(entry);
        let value = Value::Object(fixed.chain(settings.map(entry)).collect());
        Options::new(plugin.name, Node { at, value })
    }
}

/// Options and their values.
pub(crate) type Given = Vec<(&'static str, String)>;

fn owned(options: &[(&'static str, &str)]) -> Given {
    let own = |&(name, text): &(_, &str)| (name, text.to_owned());
    options.iter().map(own).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
