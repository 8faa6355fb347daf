//! `--set`, the providers' clients, and what their failures mean for the exit code.

use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, sandbox_setting};
use paysluice_mirror::{Client, Ending, Endings, Provider};

use crate::Context;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct SetFlags {
    /// Set a source option, as in --set stripe.max_requests_per_second=10.
    #[arg(long = "set", value_name = "PROVIDER.OPTION=VALUE")]
    settings: Vec<String>,
    /// Read PayPal's sandbox, which has credentials of its own. For Stripe, the key decides.
    #[arg(long)]
    sandbox: bool,
}

impl SetFlags {
    /// Each `PROVIDER.OPTION=VALUE`. A later one wins.
    pub(crate) fn settings(&self) -> Vec<String> {
        let sandbox = self.sandbox.then(sandbox_setting);
        sandbox.into_iter().chain(self.settings.clone()).collect()
    }
}

pub(crate) fn no_credentials() -> Error {
    crate::invalid(
        "no credentials are set; set STRIPE_SECRET_KEY, or PAYPAL_CLIENT_ID and \
         PAYPAL_CLIENT_SECRET, or try `paysluice demo`",
    )
}

pub(crate) fn has_credentials(provider: Provider, clients: &Clients) -> bool {
    match provider {
        Provider::Stripe => clients.has_stripe_credentials(),
        Provider::PayPal => clients.has_paypal_credentials(),
    }
}

pub(crate) fn client(provider: Provider, clients: &Clients) -> Result<Client, Error> {
    match provider {
        Provider::Stripe => clients.stripe().map(Client::Stripe),
        Provider::PayPal => clients.paypal().map(Client::PayPal),
    }
    .map_err(crate::invalid)
}

/// What went wrong while the rest of a command went on.
#[derive(Clone, Default)]
pub(crate) struct Failures(Vec<(ErrorKind, String, Vec<String>)>);

impl Failures {
    /// Tables that fail for one reason share a message.
    pub(crate) fn add(&mut self, what: impl ToString, kind: ErrorKind, why: impl ToString) {
        let (what, why) = (what.to_string(), why.to_string());
        match self.0.iter_mut().find(|(_, known, _)| *known == why) {
            Some((.., subjects)) => subjects.push(what),
            None => self.0.push((kind, why, vec![what])),
        }
    }

    pub(crate) fn add_endings(&mut self, endings: &Endings) {
        for (table, ending) in endings {
            if let Ending::Failed(error) = ending {
                self.add(table, error.kind(), error);
            }
        }
    }

    /// A provider that the database holds, and whose credentials are not set.
    pub(crate) fn add_unreachable(&mut self, provider: Provider, error: &Error) {
        let why = format!("the database holds its tables, but {error}");
        self.add(provider, ErrorKind::Failed, why);
    }

    /// Shows all but the last, which it returns. Waiting helps only if it helps with every one.
    pub(crate) fn into_result(mut self, context: &Context) -> Result<(), Error> {
        let kind = if (self.0.iter()).all(|(kind, ..)| *kind == ErrorKind::TryLater) {
            ErrorKind::TryLater
        } else {
            ErrorKind::Failed
        };
        let line = |(_, why, subjects): (_, String, Vec<String>)| {
            format!("{}: {why}", subjects.join(", "))
        };
        let last = self.0.pop();
        for message in self.0.into_iter().map(line) {
            context.terminal.error(&message);
            context.summary.add_error(message);
        }
        last.map_or(Ok(()), |last| Err(Error::new(kind, line(last))))
    }
}

#[cfg(test)]
mod tests {
    use paysluice_job::Variables;

    use super::*;

    #[test]
    fn the_sandbox_flag_builds_a_paypal_client_that_is_not_live() {
        let variables =
            Variables::from_map([("PAYPAL_CLIENT_ID", "id"), ("PAYPAL_CLIENT_SECRET", "s")]);
        let settings = |sandbox| {
            let settings = vec!["paypal.page_size=7".to_owned()];
            SetFlags { settings, sandbox }.settings()
        };
        assert_eq!(
            settings(true),
            [
                "paypal.api_base_url=https://api-m.sandbox.paypal.com",
                "paypal.page_size=7"
            ]
        );
        for sandbox in [true, false] {
            let settings = settings(sandbox);
            let clients = Clients::new(&settings, &variables).unwrap();
            assert_eq!(clients.paypal().unwrap().is_live(), !sandbox);
        }
    }
}
