//! `paysluice verify`.

use paysluice_flow::Error;
use paysluice_mirror::{Selection, Verification, VerifyOptions};

use crate::{
    Context,
    advice::advised,
    flags::{RangeFlags, SetFlags, SyncedDatabase, credentials},
    progress,
    summary::{counted, rows},
};

/// A platform may have thousands.
const MOST_CHECKS_SHOWN: usize = 40;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    database: SyncedDatabase,
    #[command(flatten)]
    range: RangeFlags,
    /// Replace the rows that differ with the provider's. Without it, nothing is written.
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, range) = (args.database.address()?, args.range.resolve()?);
    let clients = args.set.clients()?;
    let options = VerifyOptions {
        since: range.since,
        until: range.until,
        repair: args.repair,
        account: args.database.account().map(str::to_owned),
        hash_key: clients.hash_key()?,
    };
    context.check_privacy(&options.privacy(), &address).await?;
    context
        .terminal
        .say(format_args!("Verifying {address} {range}"));
    let given = |provider| credentials(provider, &clients);
    let selection = Selection::for_verify_of(&address, args.database.account(), given);
    let selection = context
        .stop
        .unless_requested(selection)
        .await?
        .map_err(advised)?;

    let describe = || {
        let requests = selection.clients().iter().map(|it| it.traffic().requests);
        format!("{} sent", counted(requests.sum(), "request", "requests"))
    };
    let work = Verification::run(&address, &selection, &options, context.stop.requested());
    let verification = progress::watch(work, describe, &context.terminal).await;
    show(&verification, context).await
}

async fn show(verification: &Verification, context: &Context) -> Result<(), Error> {
    let (round, findings) = (&verification.round, &verification.findings);
    context.summary.add_round(round, &findings.compared);
    context.summary.add_differences(findings);

    if findings.differing_rows() > 0 {
        context.print(findings.to_table()).await?;
    }
    context.terminal.say(format_args!(
        "Compared {} in {}",
        rows(findings.compared.values().sum()),
        counted(round.endings.len() as u64, "table", "tables"),
    ));
    // Those that differ are among the errors.
    let sound: Vec<_> = verification
        .checks
        .iter()
        .filter(|it| !it.differs())
        .collect();
    if sound.len() <= MOST_CHECKS_SHOWN {
        sound.iter().for_each(|check| context.terminal.say(check));
    } else {
        let count = sound.len();
        context.terminal.say(format_args!(
            "{count} balances show no difference; `paysluice report` has each"
        ));
    }
    for id in &verification.unreached_accounts {
        let id = id.escape_debug();
        context.terminal.say(format_args!(
            "Left out the account `{id}`, which these credentials do not reach"
        ));
    }
    context.settle(round)?;
    context.terminal.say(match findings.differing_rows() {
        0 => "No differences".to_owned(),
        count => format!("Repaired {}", rows(count)),
    });
    Ok(())
}
