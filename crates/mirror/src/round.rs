//! One pass over several providers, side by side, and how their results make one.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use paysluice_flow::{ErrorKind, Traffic};

use crate::{
    Client, Ending, Endings, Error, Findings, Progress, Provider,
    books::LEDGER,
    failures::Failures,
    outcome::Outcome,
    provider::{layout, owns},
};

/// What one sync or verification of several providers came to, whether it ended or was stopped.
#[derive(Clone, Debug)]
pub struct Round {
    /// What was sent to each provider.
    pub traffic: Vec<(Provider, Traffic)>,
    /// How the work on each table ended. The ledger's is that of the tables that it is made from.
    pub endings: Endings,
    /// The rows committed to each table that got any, whether they were new or not. A commit that
    /// was under way when the round was stopped is not counted.
    pub written: BTreeMap<String, u64>,
    failures: Failures,
    skipped_before: Vec<String>,
    was_stopped: bool,
}

/// One provider's part in a round.
pub(crate) struct Turn {
    pub(crate) provider: Provider,
    pub(crate) traffic: Traffic,
    /// `None` if it was stopped.
    pub(crate) result: Option<Result<Outcome, Error>>,
}

/// Does each client's work until all are done or `stop` is. What has ended by then is kept.
pub(crate) async fn take_turns(
    work: impl IntoIterator<Item = (&Client, impl Future<Output = Result<Outcome, Error>>)>,
    stop: impl Future<Output = ()>,
) -> Vec<Turn> {
    let (clients, work): (Vec<_>, Vec<_>) = work.into_iter().unzip();
    let before: Vec<_> = clients.iter().map(|client| client.traffic()).collect();
    let mut results: Vec<_> = clients.iter().map(|_| None).collect();
    let work = work
        .into_iter()
        .zip(&mut results)
        .map(|(work, result)| async move { *result = Some(work.await) });
    tokio::select! {
        _ = join_all(work.collect::<Vec<_>>()) => {}
        () = stop => {}
    }
    let turn = |((client, before), result): ((&Client, _), _)| Turn {
        provider: client.provider(),
        traffic: sent_since(before, client.traffic()),
        result,
    };
    let turns = clients.into_iter().zip(before).zip(results);
    turns.map(turn).collect()
}

fn sent_since(before: Traffic, now: Traffic) -> Traffic {
    Traffic {
        requests: now.requests - before.requests,
        retries: now.retries - before.retries,
        throttled: now.throttled.saturating_sub(before.throttled),
    }
}

impl Round {
    /// Also gives what the turns have found together.
    pub(crate) fn new(
        turns: Vec<Turn>,
        progress: &Progress,
        failures: Failures,
    ) -> (Self, Findings) {
        let mut written = progress.rows();
        written.retain(|_, rows| *rows > 0);
        let mut round = Self {
            traffic: Vec::new(),
            endings: Endings::new(),
            written,
            failures,
            skipped_before: Vec::new(),
            was_stopped: false,
        };
        let mut findings = Findings::default();
        for turn in turns {
            findings.merge(round.add(turn).unwrap_or_default());
        }
        if let Some(ending) = ledger_ending(&round.endings) {
            round.endings.insert(LEDGER.to_owned(), ending);
        }
        (round, findings)
    }

    pub(crate) fn stopped() -> Self {
        let (mut round, _) = Self::new(Vec::new(), &Progress::default(), Failures::default());
        round.stop();
        round
    }

    fn add(&mut self, turn: Turn) -> Option<Findings> {
        self.traffic.push((turn.provider, turn.traffic));
        match turn.result {
            Some(Ok(mut outcome)) => {
                for (table, ending) in &outcome.findings.endings {
                    if let Some(error) = ending.error() {
                        self.fail(table, error.clone());
                    }
                }
                for (subject, error) in outcome.failures.drain(..) {
                    self.fail(subject, error);
                }
                self.skipped_before.append(&mut outcome.skipped_before);
                let findings = outcome.into_findings();
                self.endings.extend(findings.endings.clone());
                return Some(findings);
            }
            Some(Err(error)) => {
                self.end_written(turn.provider, &Ending::Failed(error.clone()));
                self.fail(turn.provider, error);
            }
            None => {
                self.end_written(turn.provider, &Ending::Stopped);
                self.stop();
            }
        }
        None
    }

    /// For a provider that gave no endings, the tables known are those that got rows.
    fn end_written(&mut self, provider: Provider, ending: &Ending) {
        let tables = self.written.keys().filter(|table| owns(provider, table));
        self.endings
            .extend(tables.map(|table| (table.clone(), ending.clone())));
    }

    pub(crate) fn fail(&mut self, subject: impl ToString, reason: Error) {
        self.failures.add(subject, reason);
    }

    pub(crate) fn stop(&mut self) {
        self.was_stopped = true;
    }

    pub(crate) fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    /// All that went wrong; nothing if the round is complete. The kind of the last error tells what
    /// to do about all of them: it is [`ErrorKind::TryLater`] only if waiting helps with each, and
    /// [`ErrorKind::Cancelled`] if the round was stopped.
    pub fn errors(&self) -> Vec<Error> {
        let mut errors = self.failures.errors();
        errors.extend(
            self.was_stopped
                .then(|| Error::new(ErrorKind::Cancelled, "stopped")),
        );
        errors
    }

    /// Each reason for which tables were skipped, once, as `TABLE, TABLE: reason`. It leaves out
    /// the tables that an earlier sync has skipped too; `endings` has those.
    pub fn skips(&self) -> Vec<String> {
        let mut skips = Failures::default();
        for (table, ending) in &self.endings {
            if let Ending::Skipped(why) = ending
                && !self.skipped_before.contains(table)
            {
                skips.add(table, Error::failed(why));
            }
        }
        skips.errors().iter().map(Error::to_string).collect()
    }

    /// The round if nothing failed, or else all its failures as one error.
    pub(crate) fn into_result(self) -> Result<Self, Error> {
        self.failures.clone().into_one().map_or(Ok(self), Err)
    }

    /// How many of the provider's own tables are complete.
    pub fn complete_tables(&self, provider: Provider) -> usize {
        let is_complete = |(table, ending): &(&String, &Ending)| {
            owns(provider, table) && matches!(ending, Ending::Complete)
        };
        self.endings.iter().filter(is_complete).count()
    }

    /// Whether it completed no table, for a reason that waiting will not mend. A schedule that
    /// starts so should end at once, and not fill a log that nobody reads.
    pub fn is_hopeless(&self) -> bool {
        let has_worked = self
            .endings
            .values()
            .any(|it| matches!(it, Ending::Complete));
        !has_worked && self.errors().pop().map(|it| it.kind()) == Some(ErrorKind::Failed)
    }
}

/// The worst of its sources' endings, if any of them was worked on.
fn ledger_ending(endings: &Endings) -> Option<Ending> {
    let sources = Provider::ALL.map(|provider| layout(provider).ledger_source());
    let sources = sources.iter().filter_map(|table| endings.get(table));
    let worked_on = sources.filter(|ending| !ending.is_skipped());
    let is_unfinished = |ending: &&Ending| !matches!(ending, Ending::Complete);
    worked_on.max_by_key(is_unfinished).cloned()
}
