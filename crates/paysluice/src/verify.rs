//! `paysluice verify`.

use futures_util::future::join_all;
use jiff::Timestamp;
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, Variables};
use paysluice_mirror::{self as mirror, Address, Findings, VerifyOptions, providers_held};

use crate::{
    Context,
    database::DatabaseFlags,
    invalid,
    output::{print, table},
    progress,
    providers::{Failures, SetFlags, client, has_credentials},
    range::RangeFlags,
    summary::counted,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A path that ends in .db or .sqlite, or a postgres:// URL.
    db: String,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    range: RangeFlags,
    /// Mend the rows that differ.
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let address = args.database.address(&args.db)?;
    let range = args.range.resolve(Timestamp::now())?;
    let options = VerifyOptions {
        since: range.since,
        until: range.until,
        repair: args.repair,
    };
    let (variables, settings) = (Variables::from_process(), args.set.settings());
    let clients = Clients::new(&settings, &variables).map_err(invalid)?;
    (context.terminal).say(format_args!("Verifying {address} {range}"));
    let work = verify(&address, &clients, &options, context);
    context.stop.unless_requested(work).await?
}

async fn verify(
    address: &Address,
    clients: &Clients<'_>,
    options: &VerifyOptions,
    context: &Context,
) -> Result<(), Error> {
    let held = providers_held(address).await?;
    if held.is_empty() {
        return Err(Error::failed(
            "no sync has written there; check the name, --schema and --prefix",
        ));
    }
    let (mut ready, mut failures) = (Vec::new(), Failures::default());
    for provider in held {
        match client(provider, clients) {
            Ok(client) => ready.push(client),
            Err(error) if has_credentials(provider, clients) => return Err(error),
            Err(error) => failures.add_unreachable(provider, &error),
        }
    }
    let checks = (ready.iter()).map(|client| mirror::verify(address, client, options));
    let requests = || ready.iter().map(|client| client.traffic().requests).sum();
    let describe = || format!("{} sent", counted(requests(), "request", "requests"));
    let outcomes = tokio::select! {
        outcomes = join_all(checks) => outcomes,
        never = progress::tick(describe, &context.terminal) => match never {},
    };
    let mut findings = Findings::default();
    for (client, outcome) in ready.iter().zip(outcomes) {
        (context.summary).add_provider(client.provider(), client.traffic());
        match outcome {
            Ok(more) => findings.merge(more),
            Err(error) => failures.add(client.provider(), error.kind(), error),
        }
    }
    failures.add_endings(&findings.endings);
    context.summary.add_findings(&findings);

    let differing = show(&findings)?;
    context.terminal.say(format_args!(
        "Compared {} in {}",
        counted(findings.compared.values().sum(), "row", "rows"),
        counted(findings.endings.len() as u64, "table", "tables"),
    ));
    let rows = counted(differing, "row", "rows");
    if differing > 0 && !options.repair {
        let why = format!("differs from the providers in {rows}; --repair mends them");
        failures.add("the database", ErrorKind::Failed, why);
    }
    match mirror::reconcile(address, options.since, options.until).await {
        Ok(checks) => {
            for check in checks {
                if check.differs() {
                    failures.add(
                        check.book,
                        paysluice_flow::ErrorKind::Failed,
                        check.verdict(),
                    );
                } else {
                    context.terminal.say(check);
                }
            }
        }
        Err(error) => failures.add("ledger", error.kind(), error),
    }
    failures.into_result(context)?;
    context.terminal.say(match differing {
        0 => "No differences".to_owned(),
        _ => format!("Repaired {rows}"),
    });
    Ok(())
}

/// Prints the differences, and counts them.
fn show(findings: &Findings) -> Result<u64, Error> {
    let counts = findings.differences.values();
    let differing = counts.map(|it| it.missing + it.extra + it.changed).sum();
    if differing > 0 {
        let rows = findings.differences.iter().map(|((table, day), it)| {
            let [missing, extra, changed] =
                [it.missing, it.extra, it.changed].map(|n| n.to_string());
            [table.clone(), day.to_string(), missing, extra, changed]
        });
        let heading = ["TABLE", "DAY", "MISSING", "EXTRA", "CHANGED"];
        print(&table(heading, rows, &[2, 3, 4]))?;
    }
    Ok(differing)
}
