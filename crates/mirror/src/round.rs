//! One pass over several providers, side by side, and how their results make one.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use paysluice_flow::{ErrorKind, Traffic};

use crate::{
    Client, Ending, Endings, Error, Progress, Provider,
    failures::Failures,
    provider::{LEDGER, owns},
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
    was_stopped: bool,
}

/// One provider's part in a round.
pub(crate) struct Turn<T> {
    pub(crate) provider: Provider,
    pub(crate) traffic: Traffic,
    /// `None` if it was stopped.
    pub(crate) result: Option<Result<T, Error>>,
}

/// Does each client's work until all are done or `stop` is. What has ended by then is kept.
pub(crate) async fn take_turns<T>(
    work: impl IntoIterator<Item = (&Client, impl Future<Output = Result<T, Error>>)>,
    stop: impl Future<Output = ()>,
) -> Vec<Turn<T>> {
    let (clients, work): (Vec<_>, Vec<_>) = work.into_iter().unzip();
    let before: Vec<_> = clients.iter().map(|client| client.traffic()).collect();
    let mut results: Vec<_> = clients.iter().map(|_| None).collect();
    let work = (work.into_iter().zip(&mut results))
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
    pub(crate) fn new(turns: Vec<Turn<Endings>>, progress: &Progress, failures: Failures) -> Self {
        let mut written = progress.rows();
        written.retain(|_, rows| *rows > 0);
        let mut round = Self {
            traffic: Vec::new(),
            endings: Endings::new(),
            written,
            failures,
            was_stopped: false,
        };
        turns.into_iter().for_each(|turn| round.add(turn));
        if let Some(ending) = ledger_ending(&round.endings) {
            round.endings.insert(LEDGER.to_owned(), ending);
        }
        round
    }

    fn add(&mut self, turn: Turn<Endings>) {
        self.traffic.push((turn.provider, turn.traffic));
        match turn.result {
            Some(Ok(endings)) => {
                for (table, ending) in &endings {
                    if let Ending::Failed(error) = ending {
                        self.fail(table, error.clone());
                    }
                }
                self.endings.extend(endings);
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
    }

    /// For a provider that gave no endings, the tables known are those that got rows.
    fn end_written(&mut self, provider: Provider, ending: &Ending) {
        let tables = self.written.keys().filter(|table| owns(provider, table));
        (self.endings).extend(tables.map(|table| (table.clone(), ending.clone())));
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
        errors.extend((self.was_stopped).then(|| Error::new(ErrorKind::Cancelled, "stopped")));
        errors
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
        let has_worked = (self.endings.values()).any(|it| matches!(it, Ending::Complete));
        !has_worked && self.errors().pop().map(|it| it.kind()) == Some(ErrorKind::Failed)
    }
}

/// The worst of its sources' endings, if any of them was worked on.
fn ledger_ending(endings: &Endings) -> Option<Ending> {
    let sources = Provider::ALL.map(crate::ledger::source);
    let sources = sources.iter().filter_map(|table| endings.get(table));
    let worked_on = sources.filter(|ending| !matches!(ending, Ending::Skipped(_)));
    let is_unfinished = |ending: &&Ending| !matches!(ending, Ending::Complete);
    worked_on.max_by_key(is_unfinished).cloned()
}
