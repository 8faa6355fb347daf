//! `paysluice sync`.

use std::time::Duration;

use indicatif::HumanCount;
use jiff::Timestamp;
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, TimeRange, parse_age, parse_table};
use paysluice_lake::Lake;
use paysluice_mirror::{Ending, Extent, Progress, Provider, Selection, SyncOptions, Syncer};
use serde_json::json;
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::{
    Context,
    commands::publish,
    flags::{
        AddAccountFlag, ConnectedFlag, NamespaceFlags, PrivacyFlags, SetFlags, ZoneFlag,
        credentials, one_of,
    },
    progress::{Status, watch},
    summary,
    terminal::Message,
    usage::invalid,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The providers to sync. With none: those that the database holds, and those whose
    /// credentials are set.
    #[arg(value_name = "PROVIDER", value_parser = one_of(Provider::ALL, Provider::name))]
    providers: Vec<Provider>,
    /// The database to fill: a path that ends in .db or .sqlite, or a postgres:// URL.
    #[arg(short, long, value_name = "DB")]
    out: String,
    #[command(flatten)]
    namespace: NamespaceFlags,
    /// The earliest time wanted: an RFC 3339 time, a date, a month or an age such as 90d. Without
    /// it, a first sync takes all that the provider keeps, and a later one keeps its start.
    #[arg(long, value_name = "T")]
    since: Option<String>,
    #[command(flatten)]
    zone: ZoneFlag,
    /// The lists to sync from Stripe, such as charges,balance_transactions. Without it: those that
    /// the database holds, and all that need no request for each parent object.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    resources: Vec<String>,
    #[command(flatten)]
    connected: ConnectedFlag,
    #[command(flatten)]
    admission: AddAccountFlag,
    #[command(flatten)]
    privacy: PrivacyFlags,
    /// After each sync, bring the Delta tables in this folder or s3://bucket/prefix up to date.
    #[arg(long, value_name = "LAKE")]
    publish: Option<String>,
    /// Keep running, and sync again at this interval, such as 15m or 1h.
    #[arg(long, value_name = "INTERVAL")]
    every: Option<String>,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let (address, clients) = (args.namespace.address(&args.out)?, args.set.clients()?);
    let options = args.options(&clients)?;
    let every = args.every.as_deref().map(period).transpose()?;
    let lake = args
        .publish
        .as_deref()
        .map(|it| publish::lake("--publish", it))
        .transpose()?;
    if options.connected.is_some() {
        clients.check_connected()?;
    }
    context.check_privacy(&options.privacy, &address).await?;
    let given = |provider| credentials(provider, &clients);
    let selection = Selection::for_sync(&address, &args.providers, &options, given);
    let selection = context.attend(selection).await?;

    let names = selection.clients().iter();
    let names: Vec<_> = names.map(|it| it.provider().to_string()).collect();
    let start = match options.since {
        Some(since) => format!("from {since} (inclusive)"),
        None => "up".to_owned(),
    };
    context.terminal.say(format_args!(
        "Syncing {} {start} to the latest record into {address}",
        names.join(" and ")
    ));
    let syncer = Syncer::new(address, selection, options);
    match every {
        None => once(syncer, lake.as_ref(), context).await,
        Some(every) => repeat(syncer, lake.as_ref(), every, &clients, context).await,
    }
}

impl Args {
    fn options(&self, clients: &Clients) -> Result<SyncOptions, Error> {
        let (since, zone) = (self.since.as_deref(), self.zone.resolve()?);
        let resources = self.resources.iter().map(|name| parse_table(name));
        Ok(SyncOptions {
            since: TimeRange::parse(since, None, zone, Timestamp::now())?.since,
            extent: Extent::Follow,
            resources: resources.collect::<Result<_, _>>()?,
            connected: self.connected.resolve()?,
            add_account: self.admission.add_account,
            privacy: self.privacy.resolve(clients)?,
        })
    }
}

fn period(text: &str) -> Result<Duration, Error> {
    parse_age(text)
        .filter(|period| !period.is_zero())
        .ok_or_else(|| invalid("--every must be an interval such as 30s, 15m, 1h or 1d"))
}

pub(crate) async fn once(
    mut syncer: Syncer,
    lake: Option<&Lake>,
    context: &Context,
) -> Result<(), Error> {
    round(&mut syncer, lake, context).await.outcome
}

async fn repeat(
    mut syncer: Syncer,
    lake: Option<&Lake>,
    every: Duration,
    clients: &Clients,
    context: &Context,
) -> Result<(), Error> {
    if let Some(reads) = context.attend(syncer.prepare(every)).await? {
        let text = format!(
            "At this interval, syncs that find nothing new cost about {} Stripe reads a month. \
             Stripe allows 500 for each transaction, and at least 10,000.",
            HumanCount(reads)
        );
        let fields = json!({"reads_a_month": reads});
        context.terminal.tell(Message::new(text, fields));
    }
    let mut ticks = interval(every);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut last_exit_code = None;
    loop {
        if let Err(stopped) = context.stop.unless_requested(ticks.tick()).await {
            // Exit 0 promises a complete copy, which only a round that succeeded has left.
            match last_exit_code {
                Some(0) => {}
                Some(_) => {
                    let message = "stopped by a signal after a failed sync; run the command again";
                    return Err(Error::new(stopped.kind(), message));
                }
                None => return Err(stopped),
            }
            context.summary.close();
            context.terminal.say("Stopped between two syncs");
            return Ok(());
        }
        context.summary.restart();
        let is_first = last_exit_code.is_none();
        if !is_first {
            syncer.renew(|provider| credentials(provider, clients));
        }
        let ended = round(&mut syncer, lake, context).await;
        if was_stopped(&ended.outcome) || is_first && ended.is_hopeless {
            return ended.outcome;
        }
        last_exit_code = Some(context.conclude(ended.outcome).await);
    }
}

fn was_stopped(outcome: &Result<(), Error>) -> bool {
    matches!(outcome, Err(error) if error.kind() == ErrorKind::Cancelled)
}

struct Ended {
    /// The user has been told all other errors.
    outcome: Result<(), Error>,
    /// Whether a later round can only end the same way.
    is_hopeless: bool,
}

/// One sync and its publish, in view of the user.
async fn round(syncer: &mut Syncer, lake: Option<&Lake>, context: &Context) -> Ended {
    let (progress, started) = (Progress::default(), Instant::now());
    let round = syncer.round(&progress, context.stop.requested());
    let round = watch(
        round,
        || Some(Status::of_round(&progress)),
        &context.terminal,
    )
    .await;
    context.summary.add_round(&round, &round.written);
    for line in summary::of_sync(&round) {
        context.terminal.tell(line);
    }
    let (mut outcome, mut is_hopeless) = (context.settle(&round), round.is_hopeless());

    // One table's failure must not keep the others from the lake.
    let is_complete = |ending| matches!(ending, &Ending::Complete);
    let has_synced = round.endings.values().any(is_complete) || !round.written.is_empty();
    if let Some(lake) = lake.filter(|_| has_synced && !was_stopped(&outcome))
        && let Err(error) = publish::publish(syncer.address(), lake, context).await
    {
        is_hopeless |= error.kind() != ErrorKind::TryLater;
        outcome = Err(context.join(outcome.err(), error));
    }
    if outcome.is_ok() {
        context.terminal.tell(summary::complete(started));
    }
    Ended {
        outcome,
        is_hopeless,
    }
}
