//! What one response says, checked against the contract.

use std::sync::Arc;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use paysluice_json::{Field, Value};

use crate::{
    Transaction,
    envelope::Envelope,
    error::{BadPage, Cause},
    time,
    transaction::required_time,
    window::{MOST_RECORDS, ReportState, Span},
};

/// Pages count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageRequest {
    pub(crate) span: Span,
    pub(crate) number: u32,
    pub(crate) size: u32,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Page(Page),
    TooLarge { total_items: Option<u64> },
}

/// A page whose head and number of rows are valid. A row may have a flaw.
#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) account: Arc<str>,
    pub(crate) state: ReportState,
    pub(crate) rows: Vec<Transaction>,
}

impl Answer {
    /// What a response with an error in its body or its status means.
    pub(crate) fn refusal(
        status: u16,
        envelope: &Envelope,
        span: Span,
        now: Timestamp,
    ) -> Result<Self, Cause> {
        if envelope.is_too_large() {
            return Ok(Self::TooLarge {
                total_items: envelope.total_items,
            });
        }
        Err(Cause::refusal(status, envelope, span.start, now))
    }

    /// Reads a body that reports no error.
    pub(crate) fn read(body: Value<'_>, asked: PageRequest) -> Result<Self, Cause> {
        let head = Head::read(body)?;
        let (start, end) = (time::at(asked.span.start), time::at(asked.span.end));
        if head.start != start || head.end > end {
            return Err(BadPage::OtherDates.into());
        }
        if head.end < end {
            return Err(Cause::NotReady {
                reaches: Some(head.end),
            });
        }
        match u32::try_from(head.total_items) {
            Ok(total_items @ ..=MOST_RECORDS) => {
                Ok(Self::Page(head.into_page(total_items, asked)?))
            }
            _ => Ok(Self::TooLarge {
                total_items: Some(head.total_items),
            }),
        }
    }
}

impl Cause {
    /// Why a request about the time from the Unix second `start` on was refused.
    pub(crate) fn refusal(status: u16, envelope: &Envelope, start: i64, now: Timestamp) -> Self {
        // PayPal has one message for too old and too new. Its edge moves, so allow a few days.
        let oldest = now
            .to_zoned_datetime(TimeZone::UTC)
            .saturating_sub(3.years())
            .saturating_add(4.days());
        let is_old = start < oldest.timestamp().as_second();
        match status {
            400 | 404 if is_old && envelope.start_not_available => Cause::TooOld,
            _ if envelope.start_not_available => Cause::NotReady { reaches: None },
            _ => Cause::Refused {
                status,
                name: envelope.name,
            },
        }
    }
}

struct Head<'a> {
    account: Arc<str>,
    start: Timestamp,
    end: Timestamp,
    horizon: Option<Timestamp>,
    number: u64,
    total_items: u64,
    total_pages: u64,
    details: Field<'a>,
}

impl<'a> Head<'a> {
    fn read(body: Value<'a>) -> Result<Self, BadPage> {
        let [
            account,
            start,
            end,
            horizon,
            number,
            total_items,
            total_pages,
            details,
        ] = body.fields([
            "account_number",
            "start_date",
            "end_date",
            "last_refreshed_datetime",
            "page",
            "total_items",
            "total_pages",
            "transaction_details",
        ])?;
        let account = account.required()?.text()?;
        if account.trim().is_empty() {
            return Err(BadPage::EmptyAccount);
        }
        Ok(Self {
            account: account.into(),
            start: required_time(start)?,
            end: required_time(end)?,
            // The contract does not read it, so it cannot make a page invalid.
            horizon: required_time(horizon).ok(),
            number: number.required()?.integer()?,
            total_items: total_items.required()?.integer()?,
            total_pages: total_pages.required()?.integer()?,
            details,
        })
    }

    fn into_page(self, total_items: u32, asked: PageRequest) -> Result<Page, BadPage> {
        if self.number != u64::from(asked.number) {
            return Err(BadPage::OtherPage);
        }
        let pages = u64::from(total_items.div_ceil(asked.size));
        if self.total_pages != pages && (total_items, self.total_pages) != (0, 1) {
            return Err(BadPage::TotalPages);
        }
        let rows_before = (asked.number - 1) * asked.size;
        let expected = total_items.saturating_sub(rows_before).min(asked.size);
        // PayPal leaves out an empty array. A later page is empty only if the totals have shrunk,
        // which the plan finds out.
        let rows: Vec<_> = if expected == 0 && !self.details.is_present() {
            Vec::new()
        } else {
            let items = self.details.required()?.items()?;
            items
                .map(|item| Transaction::read_or_salvage(item, &self.account))
                .collect()
        };
        if rows.len() != expected as usize {
            return Err(BadPage::RowCount {
                expected,
                found: rows.len(),
            });
        }
        let horizon = self.horizon.map(Timestamp::as_second);
        Ok(Page {
            account: self.account,
            state: ReportState {
                total_items,
                horizon,
            },
            rows,
        })
    }
}
