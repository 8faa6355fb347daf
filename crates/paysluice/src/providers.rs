//! `--set`, the providers' clients, and what their failures mean for the exit code.

use paysluice_flow::{Error, ErrorKind};
use paysluice_job::Clients;
use paysluice_mirror::{Client, Ending, Endings, Provider};

use crate::Context;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct SetFlags {
    /// Set a source option, as in --set stripe.max_requests_per_second=10.
    #[arg(long = "set", value_name = "PROVIDER.OPTION=VALUE")]
    pub(crate) settings: Vec<String>,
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
        for failure in self.0 {
            context.terminal.error(line(failure));
        }
        last.map_or(Ok(()), |last| Err(Error::new(kind, line(last))))
    }
}
