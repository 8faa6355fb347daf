//! `paysluice status`.

use std::ops::Range;

use jiff::Timestamp;
use paysluice_flow::Error;
use paysluice_mirror::{Coverage, Status, TableStatus};
use simd_json::{OwnedValue, json, prelude::Writable};

use crate::{
    Context,
    database::DatabaseFlags,
    output::{print, table},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    database: DatabaseFlags,
    /// The form of the output.
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let address = args.database.address(&args.db)?;
    let status = (context.stop.unless_requested(Status::read(&address))).await??;
    print(&match args.format {
        Format::Table => as_table(&status),
        Format::Json => as_json(&status).encode() + "\n",
    })
}

fn as_table(status: &Status) -> String {
    let mut text = String::new();
    for account in &status.accounts {
        let facts = [
            ("account", &account.id),
            ("mode", &account.mode),
            ("API version", &account.api_version),
        ];
        let facts =
            facts.map(|(name, value)| Some(format!("{name} {}", value.as_ref()?.escape_debug())));
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        text += &format!("{}: {}\n", account.provider, facts.join(", "));
    }
    let row = |TableStatus {
                   name,
                   rows,
                   standing,
               }: &TableStatus| {
        let ranges = standing.covered.ranges().iter().map(|range| {
            let since = since(range).unwrap_or_else(|| "the first record".into());
            format!("{since} to {}", range.end)
        });
        let covered = ranges.reduce(|all, next| format!("{all}, {next}"));
        let success = standing.last_success.map(|time| time.to_string());
        let [success, covered] = [success, covered].map(|it| it.unwrap_or_else(|| "-".into()));
        [name.clone(), rows.to_string(), success, covered]
    };
    let heading = ["TABLE", "ROWS", "LAST SUCCESS", "COVERED"];
    text + "\n" + &table(heading, status.tables.iter().map(row), &[1])
}

fn as_json(status: &Status) -> OwnedValue {
    let accounts = status.accounts.iter().map(|account| {
        json!({
            "provider": account.provider.name(),
            "account": account.id,
            "mode": account.mode,
            "api_version": account.api_version,
        })
    });
    let tables = status.tables.iter().map(
        |TableStatus {
             name,
             rows,
             standing,
         }| {
            let covered = standing
                .covered
                .ranges()
                .iter()
                .map(|range| json!({ "since": since(range), "until": range.end.to_string() }));
            json!({
                "table": name,
                "rows": rows,
                "covered": covered.collect::<Vec<_>>(),
                "last_success": standing.last_success.map(|time| time.to_string()),
            })
        },
    );
    json!({ "providers": accounts.collect::<Vec<_>>(), "tables": tables.collect::<Vec<_>>() })
}

fn since(range: &Range<Timestamp>) -> Option<String> {
    (range.start != Coverage::BEGINNING).then(|| range.start.to_string())
}
