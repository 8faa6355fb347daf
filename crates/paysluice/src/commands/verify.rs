//! `paysluice verify`.

use paysluice_flow::Error;
use paysluice_mirror::{Progress, Selection, Verification, VerifyOptions};
use serde_json::json;

use crate::{
    Context,
    flags::{RangeFlags, SetFlags, SyncedDatabase, credentials},
    progress::{Status, watch},
    summary::{rows, tables},
    terminal::Message,
};

/// A platform may have thousands of balances.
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
    let selection = context.attend(selection).await?;

    let (progress, stop) = (Progress::default(), context.stop.requested());
    let work = Verification::run_with_progress(&address, &selection, &options, &progress, stop);
    let status = || Some(Status::of_round(&progress));
    let verification = watch(work, status, &context.terminal).await;
    show(&verification, context).await
}

async fn show(verification: &Verification, context: &Context) -> Result<(), Error> {
    let (round, findings) = (&verification.round, &verification.findings);
    context.summary.add_round(round, &findings.compared);
    context.summary.add_differences(findings);

    if findings.differing_rows() > 0 {
        context.print(findings.to_table()).await?;
    }
    let (compared, differing) = (findings.compared.values().sum(), findings.differing_rows());
    let table_count = round.endings.len() as u64;
    context.terminal.tell(Message::new(
        format!("Compared {} in {}", rows(compared), tables(table_count)),
        json!({"rows": compared, "tables": table_count, "differing_rows": differing}),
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
    let verdict = match differing {
        0 => "No differences".to_owned(),
        count => format!("Repaired {}", rows(count)),
    };
    let fields = json!({"repaired_rows": differing});
    context.terminal.tell(Message::new(verdict, fields));
    Ok(())
}
