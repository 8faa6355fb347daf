//! A verification of several providers, and of the ledger against their balances.

use std::pin::pin;

use paysluice_ledger::Check;
use paysluice_store::Address;

use crate::{
    Error, Findings, Progress, Round, Selection, VerifyOptions,
    mirror::verify_counting,
    provider::LEDGER,
    reconcile,
    round::{Turn, take_turns},
};

/// How a database compares with the providers that it holds.
#[derive(Clone, Debug)]
pub struct Verification {
    /// How the reading ended. Rows that differ and were not mended are among its errors, and so is
    /// a book that does not add up.
    pub round: Round,
    /// What was compared and what differs, of the providers that were read to their end.
    pub findings: Findings,
    /// Whether each provider and currency adds up, after any repair.
    pub checks: Vec<Check>,
}

impl Verification {
    /// Verifies the providers side by side, until they are done or `stop` is.
    pub async fn run(
        address: &Address,
        selection: &Selection,
        options: &VerifyOptions,
        stop: impl Future<Output = ()>,
    ) -> Self {
        let (progress, mut stop) = (Progress::default(), pin!(stop));
        let work = (selection.clients.iter())
            .map(|client| (client, verify_counting(address, client, options, &progress)));
        let turns = take_turns(work, &mut stop).await;

        let mut findings = Findings::default();
        let mut absorb = |found: Findings| {
            let endings = found.endings.clone();
            findings.merge(found);
            endings
        };
        let turns = turns.into_iter().map(|turn| Turn {
            provider: turn.provider,
            traffic: turn.traffic,
            result: turn.result.map(|result| result.map(&mut absorb)),
        });
        let mut round = Round::new(turns.collect(), &progress, selection.unreachable.clone());

        let differing = findings.differing_rows();
        if differing > 0 && !options.repair {
            let rows = if differing == 1 { "row" } else { "rows" };
            let why =
                format!("differs from the providers in {differing} {rows}; --repair mends them");
            round.fail("the database", Error::failed(why));
        }
        let mut checks = Vec::new();
        if !round.was_stopped() {
            tokio::select! {
                () = stop => round.stop(),
                reconciled = reconcile(address, options.since, options.until) => match reconciled {
                    Ok(all) => checks = all,
                    Err(error) => round.fail(LEDGER, error),
                },
            }
        }
        for check in checks.iter().filter(|check| check.differs()) {
            let why = match check.remedy().filter(|_| differing == 0 || options.repair) {
                Some(remedy) => format!("{}; {remedy}", check.verdict()),
                None => check.verdict(),
            };
            round.fail(check.book, Error::failed(why));
        }
        Self {
            round,
            findings,
            checks,
        }
    }
}
