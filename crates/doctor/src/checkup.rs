use std::fmt;

use futures_util::future::join;
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, Connected};

use crate::{Finding, connected, paypal, stripe};

/// The findings for both providers, and for a destination if one was checked. It displays as a
/// heading for each, with a line for each finding.
#[derive(Debug)]
pub struct Checkup {
    /// What PayPal's credentials can do.
    pub paypal: Vec<Finding>,
    /// What Stripe's key can do.
    pub stripe: Vec<Finding>,
    /// Whether the destination can be written.
    pub destination: Option<Finding>,
    has_credentials: bool,
}

impl Checkup {
    /// Checks the providers side by side. One that has no credentials at all gets only a note,
    /// unless it is Stripe and connected accounts are `chosen`.
    pub async fn run(
        clients: &Clients,
        chosen: Option<&Connected>,
        destination: Option<Finding>,
    ) -> Self {
        let has_paypal = clients.has_paypal_credentials();
        let has_stripe = clients.has_stripe_credentials();
        let stripe_and_accounts = async |client: &paysluice_stripe::Client| {
            let mut findings = stripe(client).await;
            let key_works = matches!(findings.first(), Some(Finding::Works(_)));
            if key_works && let Some(chosen) = chosen {
                findings.extend(connected(client, chosen).await);
            }
            findings
        };
        let wants_stripe = has_stripe || chosen.is_some();
        let paypal = check(clients.paypal(), has_paypal, paypal);
        let stripe = check(clients.stripe(), wants_stripe, stripe_and_accounts);
        let (paypal, stripe) = join(paypal, stripe).await;
        Self {
            paypal,
            stripe,
            destination,
            has_credentials: has_paypal || has_stripe,
        }
    }

    /// Whether a run could work.
    ///
    /// # Errors
    /// If no provider has credentials, or a check failed. The kind is [`ErrorKind::TryLater`] only
    /// if waiting helps with every failure.
    pub fn verdict(&self) -> Result<(), Error> {
        if !self.has_credentials {
            let message = "no credentials are set; set one provider's, or try `paysluice demo`";
            return Err(Error::new(ErrorKind::InvalidJob, message));
        }
        let findings = self.sections().flat_map(|(_, findings)| findings);
        let failures: Vec<_> = findings.filter_map(Finding::failure).collect();
        let checks = match failures.len() {
            0 => return Ok(()),
            1 => "1 check".to_owned(),
            count => format!("{count} checks"),
        };
        let message = format!("{checks} failed; each line marked FAILED says what to do");
        Err(Error::new(ErrorKind::of_all(failures), message))
    }

    fn sections(&self) -> impl Iterator<Item = (&'static str, &[Finding])> {
        let all = [
            ("PayPal", self.paypal.as_slice()),
            ("Stripe", self.stripe.as_slice()),
            ("Destination", self.destination.as_slice()),
        ];
        all.into_iter().filter(|(_, findings)| !findings.is_empty())
    }
}

/// Examines a provider's client. If there is none, that is a failure only for a wanted provider.
async fn check<C>(
    client: Result<C, paysluice_job::Error>,
    is_wanted: bool,
    examine: impl AsyncFnOnce(&C) -> Vec<Finding>,
) -> Vec<Finding> {
    match client {
        Ok(client) => examine(&client).await,
        Err(error) if is_wanted => vec![Finding::Failed(error.into())],
        Err(error) => vec![Finding::Note(format!("Not configured: {error}."))],
    }
}

impl fmt::Display for Checkup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, findings) in self.sections() {
            writeln!(f, "{heading}")?;
            for finding in findings {
                writeln!(f, "  {finding}")?;
            }
        }
        Ok(())
    }
}
