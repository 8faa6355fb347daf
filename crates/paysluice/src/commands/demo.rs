//! `paysluice demo`.

use std::path::PathBuf;

use jiff::{Timestamp, tz::TimeZone};
use paysluice_flow::Error;
use paysluice_job::{Clients, Dataset, Export, Job, TimeRange, Variables, parse_resource};
use paysluice_ledger::{By, Periods, Statement};
use paysluice_mirror::{Address, Client, Database, Selection, SyncOptions, Syncer, statement};
use paysluice_report::{Format, require_sound};
use paysluice_sim::{self as sim, Scenario, Shop, Simulator};

use crate::{
    Context,
    commands::{close, sync},
    output_file::OutputFile,
};

/// The shop is the same on every run, so a second run is an ordinary second sync.
const OPENED: &str = "2025-01-01";
const NOW: Timestamp = Timestamp::constant(1_767_182_400, 0);
const SHOP: Shop = Shop {
    days: 364,
    ..Shop::YEAR
};
/// The lists that follow the shop's money, and those that say who paid it.
const RESOURCES: [&str; 10] = [
    "customers",
    "invoices",
    "invoice_payments",
    "checkout_sessions",
    "payment_intents",
    "charges",
    "refunds",
    "disputes",
    "payouts",
    "balance_transactions",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder for the exported files, the database, the report and the workbook. It is created if need be.
    #[arg(short, long, value_name = "DIR", default_value = "paysluice-demo")]
    out: PathBuf,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let simulator = Simulator::new(Scenario {
        now: NOW,
        shop: Some(SHOP),
        ..Scenario::default()
    });
    let server = simulator.listen(0).await.map_err(Error::failed)?;
    let clients = clients(&server.url())?;
    let path = |name| args.out.join(name).to_string_lossy().into_owned();
    let (database, page) = (path("demo.db"), path("report.html"));

    context.terminal.say("1. Exporting a simulated shop's year");
    let year = TimeRange::parse(Some(OPENED), None, TimeZone::UTC, NOW)?;
    let payments = Dataset::Stripe(parse_resource("payment_intents")?);
    for (dataset, file) in [
        (Dataset::PayPal, "paypal.jsonl"),
        (payments, "stripe.jsonl"),
    ] {
        let job = Job::export(&Export::new(dataset, year.clone())?, &clients, &path(file))?;
        context.drive(job).await?;
    }

    context.terminal.say("\n2. Syncing it to SQLite");
    let address = Address::new(Database::file(&database), None, String::new());
    let address = address.map_err(Error::failed)?;
    sync::once(syncer(address.clone(), &clients)?, None, context).await?;

    context
        .terminal
        .say("\n3. Summing the ledger, and checking it against the providers' balances");
    let monthly = sums(&address, By::Month, context).await?;
    let html = Format::Html.render(&monthly).map_err(Error::failed)?;
    OutputFile::new("--out", &page)?
        .replace(&html, context)
        .await?;
    let yearly = sums(&address, By::Year, context).await?;
    let table = Format::Table.render(&yearly).map_err(Error::failed)?;
    context.print(table).await?;
    require_sound(&yearly)?;

    context.terminal.say("\n4. Closing November");
    let workbook = path("2025-11.xlsx");
    let request = close::Request {
        account: None,
        month: "2025-11",
        zone: Some(TimeZone::UTC),
        again: false,
        workbook: Some(OutputFile::new("--out", &workbook)?),
        prints_report: false,
    };
    close::close(&address, request, context).await?;

    let database = shell_word(&database);
    context.terminal.say(format_args!(
        "\nOpen {page} in a browser and {workbook} in a spreadsheet, or try:\n  \
         paysluice report {database} --month 2025-11 --by payout\n  \
         paysluice export ledger {database} --month 2025-11 --out 2025-11.ofx\n  \
         paysluice status {database}\n\
         With your own credentials set:\n  \
         paysluice sync --out shop.db",
    ));
    Ok(())
}

/// Not from the process's variables: real credentials never go to the simulator.
fn clients(url: &str) -> Result<Clients, Error> {
    let variables = Variables::from_map([
        ("STRIPE_SECRET_KEY", sim::STRIPE_SECRET_KEY),
        ("PAYPAL_CLIENT_ID", sim::PAYPAL_CLIENT_ID),
        ("PAYPAL_CLIENT_SECRET", sim::PAYPAL_CLIENT_SECRET),
    ]);
    let settings = [
        &format!("stripe.api_base_url={url}"),
        "stripe.max_requests_per_second=10000",
        &format!("paypal.api_base_url={url}"),
        "paypal.mock_mode=true",
    ];
    Ok(Clients::new(settings, variables)?)
}

fn syncer(address: Address, clients: &Clients) -> Result<Syncer, Error> {
    let both = [
        Client::PayPal(clients.paypal()?),
        Client::Stripe(clients.stripe()?),
    ];
    let resources = RESOURCES.into_iter().map(parse_resource);
    let options = SyncOptions {
        resources: resources.collect::<Result<_, _>>()?,
        ..SyncOptions::default()
    };
    Ok(Syncer::new(address, Selection::of(both), options))
}

async fn sums(address: &Address, by: By, context: &Context) -> Result<Statement, Error> {
    let periods = Periods {
        by,
        ..Periods::default()
    };
    context.attend(statement(address, periods)).await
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
