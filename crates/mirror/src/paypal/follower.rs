//! PayPal's part in the engine.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use paysluice_flow::Traffic;
use paysluice_ledger::{Backlog, Evidence};
use paysluice_paypal::{Client, Reason, Report};
use paysluice_store::TableDef;

use super::{
    TRANSACTIONS,
    clock::{Clock, KEPT_FOR},
    details::PayPalDetails,
    position::{Reads, Settled, Since},
    records::ReportRecords,
    sync, table, verify,
};
use crate::{
    Change, Destination, Endings, Error, Findings, Provider, SyncOptions, VerifyOptions,
    books::{LEDGER, details::DetailFinder},
    follower::{Follower, Identity, Layout, Login, SignIn, StoredVersion},
    positions::{ACCOUNT, Positions},
    records::Records,
};

/// How far inside the edge of PayPal's three years a sync may start, counted from what PayPal had ready.
const MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) struct PayPalLayout;

impl Layout for PayPalLayout {
    fn tables(&self) -> Vec<TableDef> {
        vec![table()]
    }

    fn records(&self) -> Vec<&'static dyn Records> {
        vec![&ReportRecords]
    }

    fn description_fields(&self) -> &'static [&'static str] {
        &[
            "transaction_info.transaction_subject",
            "transaction_info.transaction_note",
        ]
    }

    fn detail_finder(&self) -> &'static dyn DetailFinder {
        &PayPalDetails
    }

    fn read_all_again(&self, _: &Positions) -> Result<Vec<Change>, Error> {
        Ok(vec![Change::forget::<Settled>(LEDGER)?])
    }

    fn ledger_source(&self) -> String {
        TRANSACTIONS.to_owned()
    }

    fn rows_change_time(&self) -> bool {
        true
    }

    /// PayPal is read oldest first, so a first run that failed falls short of what was ready then.
    fn backlog(&self, positions: &Positions, _: &Evidence) -> Result<Backlog, Error> {
        let since = self.start(positions)?;
        let last_success = positions.progress(TRANSACTIONS)?.last_success;
        let first_ready = positions
            .get::<Reads>(TRANSACTIONS)?
            .map(|it| it.first_ready);
        let served_from = last_success
            .or(first_ready)
            .and_then(|it| it.checked_sub(KEPT_FOR - MARGIN).ok());
        let is_meant_to_reach_it = since.is_some() || last_success.is_none();
        Ok(Backlog {
            wanted_since: since.and(since.max(served_from)),
            wanted_until: first_ready.filter(|_| is_meant_to_reach_it),
            unsettled: Vec::new(),
        })
    }

    /// PayPal names the account, so it cannot have been mistyped.
    fn is_in_use(&self, _: &Positions) -> Result<bool, Error> {
        Ok(true)
    }

    fn start(&self, positions: &Positions) -> Result<Option<Timestamp>, Error> {
        Ok(positions.get(ACCOUNT)?.map(|Since(time)| time))
    }

    fn keep_start(
        &self,
        positions: &Positions,
        _: &SyncOptions,
        since: Timestamp,
    ) -> Result<Vec<Change>, Error> {
        match self.start(positions)? {
            Some(known) if known <= since => Ok(Vec::new()),
            _ => Ok(vec![Change::save(ACCOUNT, &Since(since))?]),
        }
    }
}

#[async_trait]
impl Login for Client {
    fn provider(&self) -> Provider {
        Provider::PayPal
    }

    fn traffic(&self) -> Traffic {
        self.traffic()
    }

    fn is_live(&self) -> bool {
        self.is_live()
    }

    fn key_digest(&self) -> Option<String> {
        None
    }

    async fn sign_in(&self, _: StoredVersion<'_>) -> Result<SignIn, Error> {
        match self.report().await {
            Ok(report) => Ok(SignIn::Accepted(Box::new(PayPalFollower {
                client: self.clone(),
                report,
            }))),
            Err(error) if error.reason() == Reason::MissingPermission => {
                Ok(SignIn::Forbidden(error.into()))
            }
            Err(error) => Err(error.into()),
        }
    }
}

struct PayPalFollower {
    client: Client,
    report: Report,
}

#[async_trait]
impl Follower for PayPalFollower {
    fn identity(&self) -> Identity {
        Identity {
            account: Some(self.report.account_number.to_string()),
            api_version: None,
            key_digest: None,
            now: Clock::of(&self.report).now,
        }
    }

    async fn sync(
        &self,
        destination: &Destination,
        options: &SyncOptions,
    ) -> Result<Endings, Error> {
        sync::sync(destination, &self.client, Clock::of(&self.report), options).await
    }

    async fn verify(
        &self,
        destination: &Destination,
        options: &VerifyOptions,
    ) -> Result<Findings, Error> {
        verify::verify(destination, &self.client, Clock::of(&self.report), options).await
    }
}
