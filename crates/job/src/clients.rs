//! The providers' sources and clients for the commands, from `--set` and the credentials' variables.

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
/// `_FILE` is read once for each client that is built.
pub struct Clients {
    settings: Vec<Setting>,
    pub(crate) variables: Variables,
}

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

    /// Stripe's client, which has sent nothing.
    ///
    /// # Errors
    /// If the key is missing or malformed, or a setting belongs to a single read.
    pub fn stripe(&self) -> Result<paysluice_stripe::Client, Error> {
        (self.config(&STRIPE, stripe::config)).map(paysluice_stripe::Client::new)
    }

    /// PayPal's client, which has sent nothing.
    ///
    /// # Errors
    /// If a credential is missing or malformed.
    pub fn paypal(&self) -> Result<paysluice_paypal::Client, Error> {
        (self.config(&PAYPAL, paypal::config)).map(paysluice_paypal::Client::new)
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

    fn config<T>(&self, plugin: &Plugin, read: fn(&mut Options) -> Result<T>) -> Result<T> {
        let mut options = self.options(plugin, self.secrets(plugin)?)?;
        let config = read(&mut options)?;
        options.ignore(&["split_window", "parallelism"]);
        match options.leftovers().next() {
            None => Ok(config),
            Some(option) => Err(Error::new(format!(
                "--set {} is for exports to files: a database holds every record in one shape",
                option.shown()
            ))),
        }
    }

    fn secrets(&self, plugin: &Plugin) -> Result<Given> {
        let secret = |&(option, variable): &(_, &str)| {
            let text = self.variables.text(variable, Position::Outside)?;
            text.map(|text| (option, text)).ok_or_else(|| {
                Error::new(format!(
                    "{variable} is unset or empty; set it, or set {variable}_FILE to a file that holds it"
                ))
            })
        };
        plugin.credentials.iter().map(secret).collect()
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
