//! One sync of each provider, side by side, and its summary.

use std::{fmt, time::Duration};

use futures_util::future::join_all;
use paysluice_flow::{Error, ErrorKind, Traffic};
use paysluice_mirror::{
    self as mirror, Address, Client, Ending, Endings, Mirror, Progress, SyncOptions,
};
use tokio::time::Instant;

use crate::{
    Context, progress,
    providers::Failures,
    summary::{counted, traffic},
};

pub(super) struct Syncer {
    address: Address,
    providers: Vec<Held>,
    options: SyncOptions,
    /// Whether the user asked for these providers by name.
    are_named: bool,
    unreachable: Failures,
    has_worked: bool,
}

/// A provider, and its lock for as long as the database answers.
struct Held {
    client: Client,
    mirror: Option<Mirror>,
}

impl Held {
    async fn open(&mut self, address: &Address) -> Result<Mirror, mirror::Error> {
        match self.mirror.take() {
            Some(mirror) if mirror.is_connected().await => return Ok(mirror),
            _ => {}
        }
        Mirror::open(address, self.client.clone()).await
    }

    async fn sync(
        &mut self,
        address: &Address,
        options: &SyncOptions,
        progress: &Progress,
    ) -> Result<Endings, mirror::Error> {
        let mirror = self.open(address).await?;
        self.mirror.insert(mirror).sync(options, progress).await
    }
}

impl Syncer {
    pub(super) fn new(
        address: Address,
        clients: Vec<Client>,
        options: SyncOptions,
        are_named: bool,
        unreachable: Failures,
    ) -> Self {
        let held = |client| Held {
            client,
            mirror: None,
        };
        Self {
            address,
            providers: clients.into_iter().map(held).collect(),
            options,
            are_named,
            unreachable,
            has_worked: false,
        }
    }

    /// Takes every lock, and tells Stripe's reads a month at this interval.
    pub(super) async fn start(&mut self, every: Duration) -> Result<Option<u64>, Error> {
        let mut reads = None;
        for held in &mut self.providers {
            let mirror = held.open(&self.address).await?;
            reads = reads.or(mirror.reads_a_month(&self.options, every).await?);
            held.mirror = Some(mirror);
        }
        Ok(reads)
    }

    /// Whether any table has ever been brought up to date.
    pub(super) fn has_worked(&self) -> bool {
        self.has_worked
    }

    pub(super) async fn round(&mut self, context: &Context) -> Result<(), Error> {
        let (progress, started) = (Progress::default(), Instant::now());
        let before: Vec<_> = (self.providers.iter().map(|it| it.client.traffic())).collect();
        let syncs = (self.providers.iter_mut())
            .map(|held| held.sync(&self.address, &self.options, &progress));
        let describe = || format!("{} written", rows(progress.rows().values().sum()));
        let outcomes = tokio::select! {
            outcomes = join_all(syncs) => outcomes,
            never = progress::tick(describe, &context.terminal) => match never {},
        };

        let written = progress.rows();
        let mut failures = self.unreachable.clone();
        let is_skipped = |ending: &Ending| matches!(ending, Ending::Skipped(_));
        let is_needed = self.are_named
            || outcomes
                .iter()
                .flatten()
                .flat_map(Endings::values)
                .all(is_skipped);
        for ((held, outcome), before) in self.providers.iter().zip(outcomes).zip(before) {
            let provider = held.client.provider();
            let sent = since(before, held.client.traffic());
            context.summary.add_provider(provider, sent);
            let endings = match outcome {
                Ok(endings) => endings,
                Err(error) => {
                    failures.add(provider, error.kind(), error);
                    continue;
                }
            };
            if is_needed && endings.values().all(is_skipped) {
                failures.add(
                    provider,
                    ErrorKind::Failed,
                    "these credentials may read nothing",
                );
            }
            failures.add_endings(&endings);
            context.summary.add_tables(&endings, &written);
            let mut complete = 0;
            for (table, ending) in &endings {
                match ending {
                    Ending::Complete => complete += 1,
                    Ending::Skipped(why) => {
                        (context.terminal).say(format_args!("Skipped {table}: {why}"))
                    }
                    Ending::Failed(_) => {}
                }
            }
            self.has_worked |= complete > 0;
            context.terminal.say(format_args!(
                "{provider}: {} up to date, {}",
                counted(complete, "table", "tables"),
                traffic(sent)
            ));
        }
        for (table, &count) in written.iter().filter(|(_, count)| **count > 0) {
            (context.terminal).say(format_args!("Wrote {} to {table}", rows(count)));
        }
        failures.into_result(context)?;
        let seconds = started.elapsed().as_secs_f64();
        (context.terminal).say(format_args!("Complete in {seconds:.1} s"));
        Ok(())
    }
}

fn since(before: Traffic, now: Traffic) -> Traffic {
    Traffic {
        requests: now.requests - before.requests,
        retries: now.retries - before.retries,
        throttled: now.throttled.saturating_sub(before.throttled),
    }
}

fn rows(count: u64) -> String {
    counted(count, "row", "rows")
}

/// What is about to be done.
impl fmt::Display for Syncer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = (self.providers.iter()).map(|held| held.client.provider().to_string());
        let names = names.collect::<Vec<_>>().join(" and ");
        let range = match self.options.since {
            Some(since) => format!("from {since} (inclusive) to the latest record"),
            None => "up to the latest record".to_owned(),
        };
        write!(f, "Syncing {names} {range} into {}", self.address)
    }
}
