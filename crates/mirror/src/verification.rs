//! A verification of several providers, and of the ledger against their balances.

use std::pin::pin;

use jiff::Timestamp;
use paysluice_ledger::Check;
use paysluice_store::{Address, Archive};
use tokio::sync::OnceCell;

use crate::{
    Error, Findings, Problem, Progress, Round, Selection, VerifyOptions,
    accounts::KnownAccount,
    books::{self, LEDGER},
    failures::some_of,
    format_1,
    round::take_turns,
    verifying::verify_accounts,
};

/// How a database compares with the providers that it holds.
#[derive(Clone, Debug)]
pub struct Verification {
    /// How the reading ended. Rows that differ and were not mended are among its errors, and so is
    /// a book that does not add up.
    pub round: Round,
    /// What was compared and what differs, of the providers that were read to their end.
    pub findings: Findings,
    /// Whether each account and currency adds up, after any repair.
    pub checks: Vec<Check>,
    /// The ids of the accounts that were left out, since they have credentials of their own.
    pub unreached_accounts: Vec<String>,
}

impl Verification {
    /// Verifies the providers side by side, until they are done or `stop` is.
    pub async fn run(
        address: &Address,
        selection: &Selection,
        options: &VerifyOptions,
        stop: impl Future<Output = ()>,
    ) -> Self {
        Self::run_with_progress(address, selection, options, &Progress::default(), stop).await
    }

    /// As [`Verification::run`], and keeps `progress` up to date meanwhile.
    pub async fn run_with_progress(
        address: &Address,
        selection: &Selection,
        options: &VerifyOptions,
        progress: &Progress,
        stop: impl Future<Output = ()>,
    ) -> Self {
        let mut stop = pin!(stop);
        // An upgrade needs the locks of all providers, so it comes before they take their own.
        let upgrade = OnceCell::new();
        let verify = async |client| {
            if options.repair {
                upgrade
                    .get_or_init(|| prepare_repair(address))
                    .await
                    .clone()?;
            }
            verify_accounts(address, client, options, progress).await
        };
        let work = selection
            .clients
            .iter()
            .map(|client| (client, verify(client)));
        let mut turns = take_turns(work, &mut stop).await;
        if let Some(&Ok(Some(stamp))) = upgrade.get() {
            books::warn_of_changes(address, stamp, &mut turns, &mut stop).await;
        }

        let outcomes = || {
            turns
                .iter()
                .filter_map(|turn| turn.result.as_ref()?.as_ref().ok())
        };
        let unreached: Vec<_> = outcomes().flat_map(|it| it.unreached.clone()).collect();
        let is_one_of_several = outcomes().any(|it| it.read.len() + it.unreached.len() > 1);
        let (round, findings) = Round::new(turns, progress, selection.unreachable.clone());
        let mut verification = Self {
            round,
            findings,
            checks: Vec::new(),
            unreached_accounts: Vec::new(),
        };
        verification.note_unreached(&unreached, options);
        if !options.repair {
            verification.note_differences(is_one_of_several);
        }
        if !verification.round.was_stopped() {
            tokio::select! {
                () = stop => verification.round.stop(),
                checks = books::reconcile_but(address, options, &unreached) => {
                    verification.note_checks(checks, options);
                }
            }
        }
        verification
    }

    fn note_unreached(&mut self, unreached: &[KnownAccount], options: &VerifyOptions) {
        for account in unreached {
            let id = &account.scope.account;
            if options.account.is_some() {
                let why = match account.is_gone() {
                    true => "it has left the platform, so nothing can be compared with its rows",
                    false => "these credentials do not reach it; use that account's",
                };
                self.round.fail(id.escape_debug(), Error::failed(why));
            } else if !account.is_gone() {
                self.unreached_accounts.push(id.clone());
            }
        }
    }

    fn note_differences(&mut self, names_accounts: bool) {
        let count = self.findings.differing_rows();
        if count == 0 {
            return;
        }
        let rows = if count == 1 { "row" } else { "rows" };
        let mut why = format!("it differs from the providers in {count} {rows}");
        if names_accounts {
            let ids = self.findings.differing_accounts.iter();
            let ids: Vec<_> = ids.map(|id| id.escape_debug().to_string()).collect();
            why += &format!(" of {}", some_of(&ids));
        }
        self.round.fail(
            "the database",
            Error::failed(why).because(Problem::RowsDiffer),
        );
    }

    fn note_checks(&mut self, checks: Result<Vec<Check>, Error>, options: &VerifyOptions) {
        match checks {
            Ok(checks) => self.checks = checks,
            Err(error) => self.round.fail(LEDGER, error),
        }
        let rows_match = self.findings.differing_rows() == 0 || options.repair;
        for check in self.checks.iter().filter(|check| check.differs()) {
            let mut why = Error::failed(check.verdict());
            if rows_match && check.may_need_earlier_start() {
                why = why.because(Problem::StartTooLate);
            }
            self.round.fail(check.subject(), why);
        }
    }
}

/// Upgrades the database. If it has closed months, gives the stamp after which a change has not been checked.
async fn prepare_repair(address: &Address) -> Result<Option<Timestamp>, Error> {
    format_1::upgrade(address).await?;
    books::closed_stamp(Archive::find(address).await?.as_ref()).await
}
