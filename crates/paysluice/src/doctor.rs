//! `paysluice doctor`.

use paysluice_doctor::{self as doctor, Finding};
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, Variables, destination, is_database};
use paysluice_mirror::{Client, Provider};

use crate::{
    Context,
    database::DatabaseFlags,
    invalid,
    output::print,
    providers::{SetFlags, client, has_credentials, no_credentials},
    summary::counted,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also check that this file, S3 object or database can be written. It is not changed.
    #[arg(short, long, value_name = "DEST")]
    out: Option<String>,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (variables, settings) = (Variables::from_process(), args.set.settings());
    let clients = Clients::new(&settings, &variables).map_err(invalid)?;
    // First, so that a wrong --out is refused before anything is sent.
    let destination = args.check_destination(&variables, context).await?;

    let mut failures = Vec::new();
    for provider in Provider::ALL {
        let findings = (context.stop).unless_requested(check(provider, &clients));
        failures.extend(show(provider, &findings.await?)?);
    }
    if let Some(finding) = destination {
        failures.extend(show("Destination", &[finding])?);
    }

    if !(Provider::ALL.iter()).any(|&provider| has_credentials(provider, &clients)) {
        return Err(no_credentials());
    }
    if failures.is_empty() {
        return Ok(());
    }
    let kind = if failures.iter().all(|&kind| kind == ErrorKind::TryLater) {
        ErrorKind::TryLater
    } else {
        ErrorKind::Failed
    };
    let checks = counted(failures.len() as u64, "check", "checks");
    let message = format!("{checks} failed; each line marked FAILED says what to do");
    Err(Error::new(kind, message))
}

impl Args {
    async fn check_destination(
        &self,
        variables: &Variables,
        context: &Context,
    ) -> Result<Option<Finding>, Error> {
        if let Some(out) = self.out.as_deref().filter(|out| is_database(out)) {
            let address = self.database.address(out)?;
            let check = doctor::database(&address);
            return context.stop.unless_requested(check).await.map(Some);
        }
        self.database.require_none()?;
        let Some(out) = &self.out else {
            return Ok(None);
        };
        let sink = destination(out, variables).map_err(invalid)?;
        Ok(Some(doctor::sink(sink).await))
    }
}

async fn check(provider: Provider, clients: &Clients<'_>) -> Vec<Finding> {
    match client(provider, clients) {
        Ok(Client::Stripe(client)) => doctor::stripe(&client).await,
        Ok(Client::PayPal(client)) => doctor::paypal(&client).await,
        Err(error) if has_credentials(provider, clients) => vec![Finding::Failed(error)],
        Err(error) => vec![Finding::Note(format!("Not configured: {error}."))],
    }
}

/// Prints findings under a heading, and returns the failures among them.
fn show(heading: impl std::fmt::Display, findings: &[Finding]) -> Result<Vec<ErrorKind>, Error> {
    let lines: String = findings.iter().map(|it| format!("  {it}\n")).collect();
    print(&format!("{heading}\n{lines}"))?;
    Ok(findings.iter().filter_map(Finding::failure).collect())
}
