//! `paysluice sync`.

use std::time::Duration;

use indicatif::HumanCount;
use jiff::Timestamp;
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, TimeRange, parse_age, parse_table};
use paysluice_lake::Lake;
use paysluice_mirror::{Ending, Extent, Progress, Provider, Selection, SyncOptions, Syncer};
use tokio::time::{Instant, MissedTickBehavior, interval};

use crate::{
    Context,
    advice::advised,
    commands::publish,
    flags::{
        AddAccountFlag, ConnectedFlag, NamespaceFlags, PrivacyFlags, SetFlags, ZoneFlag,
        credentials, one_of,
    },
    progress, summary,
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
    let selection = context
        .stop
        .unless_requested(selection)
        .await?
        .map_err(advised)?;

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
    let prepared = context.stop.unless_requested(syncer.prepare(every));
    if let Some(reads) = prepared.await?.map_err(advised)? {
        context.terminal.say(format_args!(
            "At this interval, syncs that find nothing new cost about {} Stripe reads a month. \
             Stripe allows 500 for each transaction, and at least 10,000.",
            HumanCount(reads)
        ));
    }
    let mut ticks = interval(every);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_first = true;
    loop {
        context.stop.unless_requested(ticks.tick()).await?;
        context.summary.restart();
        if !is_first {
            syncer.renew(|provider| credentials(provider, clients));
        }
        let Ended {
            outcome,
            is_hopeless,
        } = round(&mut syncer, lake, context).await;
        let was_stopped = matches!(&outcome, Err(error) if error.kind() == ErrorKind::Cancelled);
        if was_stopped || is_first && is_hopeless {
            return outcome;
        }
        context.conclude(outcome).await;
        is_first = false;
    }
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
    let describe = || format!("{} written", summary::rows(progress.rows().values().sum()));
    let round = syncer.round(&progress, context.stop.requested());
    let round = progress::watch(round, describe, &context.terminal).await;
    context.summary.add_round(&round, &round.written);
    for line in summary::of_sync(&round) {
        context.terminal.say(line);
    }
    let (mut outcome, mut is_hopeless) = (context.settle(&round), round.is_hopeless());

    // One table's failure must not keep the others from the lake.
    let has_synced = round
        .endings
        .values()
        .any(|it| matches!(it, Ending::Complete));
    let was_stopped = outcome
        .as_ref()
        .is_err_and(|it| it.kind() == ErrorKind::Cancelled);
    if let Some(lake) = lake.filter(|_| !was_stopped && (has_synced || !round.written.is_empty()))
        && let Err(error) = publish::publish(syncer.address(), lake, context).await
    {
        is_hopeless |= error.kind() != ErrorKind::TryLater;
        outcome = Err(context.join(outcome.err(), error));
    }
    if outcome.is_ok() {
        context.terminal.say(summary::complete(started));
    }
    Ended {
        outcome,
        is_hopeless,
    }
}
