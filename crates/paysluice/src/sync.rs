//! `paysluice sync`.

mod round;

use std::time::Duration;

use indicatif::HumanCount;
use jiff::{SignedDuration, Timestamp};
use paysluice_flow::{Error, ErrorKind};
use paysluice_job::{Clients, Variables};
use paysluice_mirror::{Address, Client, Extent, Provider, SyncOptions, providers_held};
use tokio::time::{MissedTickBehavior, interval};

use self::round::Syncer;
use crate::{
    Context,
    database::DatabaseFlags,
    invalid,
    providers::{Failures, SetFlags, client, has_credentials, no_credentials},
    range::{self, ZoneFlag},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The providers [default: those that the database holds, and those whose credentials are set]
    #[arg(value_name = "PROVIDER", value_parser = ["stripe", "paypal"])]
    providers: Vec<String>,
    /// A path that ends in .db or .sqlite, or a postgres:// URL.
    #[arg(short, long, value_name = "DB")]
    out: String,
    #[command(flatten)]
    database: DatabaseFlags,
    /// The earliest time wanted: an RFC 3339 time, a date, a month or an age such as 90d
    /// [default: as in earlier syncs, or all that the provider keeps]
    #[arg(long, value_name = "T")]
    since: Option<String>,
    #[command(flatten)]
    zone: ZoneFlag,
    /// Stripe's lists [default: all that need no request for each parent object]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    resources: Vec<String>,
    /// Keep running, and sync again at this interval, such as 15m or 1h.
    #[arg(long, value_name = "INTERVAL")]
    every: Option<String>,
    #[command(flatten)]
    set: SetFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Error> {
    let address = args.database.address(&args.out)?;
    let options = args.options()?;
    let every = args.every.as_deref().map(period).transpose()?;
    let (variables, settings) = (Variables::from_process(), args.set.settings());
    let clients = Clients::new(&settings, &variables).map_err(invalid)?;
    let work = async {
        let mut syncer = args.syncer(address, options, &clients, context).await?;
        context.terminal.say(&syncer);
        match every {
            None => syncer.round(context).await,
            Some(every) => repeat(syncer, every, context).await,
        }
    };
    context.stop.unless_requested(work).await?
}

/// One sync of these providers, each of which must be readable.
pub(crate) async fn once(
    address: Address,
    clients: Vec<Client>,
    options: SyncOptions,
    context: &Context,
) -> Result<(), Error> {
    let mut syncer = Syncer::new(address, clients, options, true, Failures::default());
    context.stop.unless_requested(syncer.round(context)).await?
}

impl Args {
    fn options(&self) -> Result<SyncOptions, Error> {
        let (zone, now) = (self.zone.resolve()?, Timestamp::now());
        let since = (self.since.as_deref()).map(|text| range::time("--since", text, &zone, now));
        let resources = self.resources.iter().map(|name| {
            let requirement = |error: paysluice_flow::InvalidOption| error.requirement;
            (name.trim().parse().map_err(requirement))
                .map_err(|requirement| invalid(format!("each of --resources {requirement}")))
        });
        Ok(SyncOptions {
            since: since.transpose()?,
            extent: Extent::Follow,
            resources: resources.collect::<Result<_, _>>()?,
        })
    }

    async fn syncer(
        &self,
        address: Address,
        options: SyncOptions,
        clients: &Clients<'_>,
        context: &Context,
    ) -> Result<Syncer, Error> {
        let is_named = |provider: Provider| self.providers.iter().any(|it| it == provider.name());
        let (any_named, wants_stripe) = (!self.providers.is_empty(), !self.resources.is_empty());
        if wants_stripe && any_named && !is_named(Provider::Stripe) {
            return Err(invalid(
                "--resources names Stripe's lists; name stripe too, or leave it out",
            ));
        }
        let (mut ready, mut others) = (Vec::new(), Vec::new());
        for provider in Provider::ALL {
            if is_named(provider)
                || wants_stripe && provider == Provider::Stripe
                || !any_named && has_credentials(provider, clients)
            {
                ready.push(client(provider, clients)?);
            } else if !any_named {
                others.push(provider);
            }
        }
        let mut unreachable = Failures::default();
        let mut held = providers_held(&address).await?;
        held.retain(|provider| others.contains(provider));
        for &provider in &held {
            if let Err(error) = client(provider, clients) {
                unreachable.add_unreachable(provider, &error);
            }
        }
        if ready.is_empty() {
            unreachable.into_result(context)?;
            return Err(no_credentials());
        }
        Ok(Syncer::new(address, ready, options, any_named, unreachable))
    }
}

fn period(text: &str) -> Result<Duration, Error> {
    (range::age(text.trim()).filter(SignedDuration::is_positive))
        .map(SignedDuration::unsigned_abs)
        .ok_or_else(|| invalid("--every must be an interval such as 30s, 15m, 1h or 1d"))
}

async fn repeat(mut syncer: Syncer, every: Duration, context: &Context) -> Result<(), Error> {
    if let Some(reads) = syncer.start(every).await? {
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
        ticks.tick().await;
        context.summary.restart();
        match syncer.round(context).await {
            // Wrong credentials should show at once, and not in a log that nobody reads.
            Err(error) if is_first && error.kind() == ErrorKind::Failed && !syncer.has_worked() => {
                return Err(error);
            }
            outcome => drop(context.conclude(outcome).await),
        }
        is_first = false;
    }
}
