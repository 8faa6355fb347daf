//! `paysluice demo`.

use std::path::PathBuf;

use jiff::{Timestamp, tz::TimeZone};
use paysluice_flow::Error;
use paysluice_job::{Clients, Export, Job, Provider, Variables};
use paysluice_ledger::{By, Periods};
use paysluice_mirror::{self as mirror, Address, Database, SyncOptions};
use paysluice_report::Format;
use paysluice_sim::{self as sim, Scenario, Shop, Simulator};

use crate::{
    Context, drive::drive, invalid, output::print, providers::client, report, sync,
    text_file::TextFile,
};

/// The shop is the same on every run, so a second run is an ordinary second sync.
const OPENED: Timestamp = Timestamp::constant(1_735_689_600, 0);
const NOW: Timestamp = Timestamp::constant(1_767_182_400, 0);
const SHOP: Shop = Shop {
    days: 364,
    ..Shop::YEAR
};
/// The lists that the shop uses.
const RESOURCES: [&str; 6] = [
    "payment_intents",
    "charges",
    "refunds",
    "disputes",
    "payouts",
    "balance_transactions",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write to.
    #[arg(short, long, value_name = "DIR", default_value = "paysluice-demo")]
    out: PathBuf,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let scenario = Scenario {
        now: NOW,
        shop: Some(SHOP),
        ..Scenario::default()
    };
    let server = Simulator::new(scenario)
        .listen(0)
        .await
        .map_err(Error::failed)?;
    // Not the process's variables: real credentials never go to the simulator.
    let variables = Variables::from_map([
        ("STRIPE_SECRET_KEY", sim::STRIPE_SECRET_KEY),
        ("PAYPAL_CLIENT_ID", sim::PAYPAL_CLIENT_ID),
        ("PAYPAL_CLIENT_SECRET", sim::PAYPAL_CLIENT_SECRET),
    ]);
    let settings = vec![
        format!("stripe.api_base_url={}", server.url()),
        "stripe.max_requests_per_second=10000".into(),
        format!("paypal.api_base_url={}", server.url()),
        "paypal.mock_mode=true".into(),
    ];
    let path = |name| args.out.join(name).to_string_lossy().into_owned();
    let step = |title: &str| context.terminal.say(format_args!("\n{title}"));

    context.terminal.say("1. Exporting a simulated shop's year");
    let stripe = Provider::Stripe {
        resource: "payment_intents".into(),
    };
    for (provider, file) in [(Provider::PayPal, "paypal.jsonl"), (stripe, "stripe.jsonl")] {
        let export = Export {
            provider,
            since: Some(OPENED),
            until: None,
            settings: settings.clone(),
            out: path(file),
            timezone: TimeZone::UTC,
        };
        drive(
            Job::export(export, &variables)
                .map_err(invalid)?
                .into_pipeline(),
            context,
        )
        .await?;
    }

    step("2. Syncing it to SQLite");
    let database = path("demo.db");
    let address = Address::new(Database::file(&database), None, String::new()).map_err(invalid)?;
    let clients = Clients::new(&settings, &variables).map_err(invalid)?;
    let clients = mirror::Provider::ALL
        .iter()
        .map(|&provider| client(provider, &clients));
    let resources = RESOURCES
        .iter()
        .map(|name| name.parse().map_err(Error::failed));
    let options = SyncOptions {
        resources: resources.collect::<Result<_, _>>()?,
        ..SyncOptions::default()
    };
    sync::once(
        address.clone(),
        clients.collect::<Result<_, _>>()?,
        options,
        context,
    )
    .await?;

    step("3. Summing the ledger, and checking it against the providers' balances");
    let monthly = report::read(&address, Periods::default(), context).await?;
    let page = Format::Html.render(&monthly).map_err(Error::failed)?;
    TextFile::new("--out", &path("report.html"))?
        .replace(&page, context)
        .await?;
    let yearly = report::read(
        &address,
        Periods {
            by: By::Year,
            ..Periods::default()
        },
        context,
    )
    .await?;
    print(&Format::Table.render(&yearly).map_err(Error::failed)?)?;
    report::require_no_difference(&yearly)?;

    let database = shell_word(&database);
    step(&format!(
        "Open {} in a browser, or try:\n  \
         paysluice report {database} --month 2025-11 --by day\n  \
         paysluice export ledger {database} --out ledger.xlsx\n  \
         paysluice status {database}\n\
         With your own credentials set:\n  \
         paysluice sync --out shop.db",
        path("report.html"),
    ));
    Ok(())
}

/// The path as a shell takes it.
fn shell_word(path: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-".contains(letter);
    if path.chars().all(is_plain) {
        path.to_owned()
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}
