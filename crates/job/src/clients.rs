//! The providers' clients for commands that decide for themselves what to read.

use crate::{
    Variables,
    error::{Error, Position, Result},
    export::{PAYPAL, Plugin, STRIPE, Setting, owned},
    options::Options,
    plugins::{paypal, stripe},
};

/// The setting that sends PayPal's requests to its sandbox.
pub fn sandbox_setting() -> String {
    format!("paypal.api_base_url={}", paysluice_paypal::SANDBOX)
}

/// Builds clients from `--set` and the credentials' variables, with an export's defaults.
pub struct Clients<'a> {
    settings: Vec<Setting<'a>>,
    variables: &'a Variables,
}

impl<'a> Clients<'a> {
    /// Checks the settings, each `PROVIDER.OPTION=VALUE`, whichever provider will be read.
    ///
    /// # Errors
    /// If one is wrong.
    pub fn new(settings: &'a [String], variables: &'a Variables) -> Result<Self, Error> {
        let settings = settings.iter().map(|text| Setting::parse(text));
        let settings = settings.collect::<Result<Vec<_>>>()?;
        for plugin in [STRIPE, PAYPAL] {
            plugin.source(owned(plugin.stand_ins), &settings)?;
        }
        Ok(Self {
            settings,
            variables,
        })
    }

    /// Whether Stripe's key is given.
    pub fn has_stripe_credentials(&self) -> bool {
        self.has_credentials(&STRIPE)
    }

    /// Whether any of PayPal's credentials is given.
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

    /// A file that cannot be read counts, so that its error is shown.
    fn has_credentials(&self, plugin: &Plugin) -> bool {
        (plugin.credentials.iter())
            .any(|(_, name)| !matches!(self.variables.text(name, Position::Outside), Ok(None)))
    }

    fn config<T>(&self, plugin: &Plugin, read: fn(&mut Options) -> Result<T>) -> Result<T> {
        let mut options = plugin.options(plugin.secrets(self.variables)?, &self.settings)?;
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
}
