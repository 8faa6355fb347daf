//! One window of the report: its times, how it is cut, and the pages that have arrived.

use std::collections::BTreeMap;

use crate::{
    Transaction,
    place::{CLOSE, MARGIN},
};

/// The longest window that PayPal serves, in seconds.
pub(crate) const LONGEST: i64 = 31 * 86_400;
/// The most records that PayPal serves for one window.
pub(crate) const MOST_RECORDS: u32 = 10_000;
/// What a part of a window that was too large is meant to hold, leaving room for uneven ones.
const RECORDS_IN_A_PART: u64 = 7500;
/// Adjacent windows reach one second past their cut, so that each row lies strictly inside one.
pub(crate) const OVERLAP: i64 = 2;
/// How often a part is read again because the report changed between its pages.
const REREADS: u8 = 3;

/// The `start_date` and `end_date` of a request, in Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: i64,
    pub(crate) end: i64,
}

impl Span {
    /// The window that has every row with close times on both sides of an end of the range.
    pub(crate) fn probe(edge: i64) -> Self {
        Self {
            start: edge - MARGIN,
            end: edge + CLOSE,
        }
    }

    /// Whether a row of this second may be in the window.
    pub(crate) fn contains(self, second: i64) -> bool {
        (self.start..=self.end).contains(&second)
    }

    /// Overlapping windows from start to end, each as long as PayPal allows.
    pub(crate) fn into_longest_parts(self) -> Vec<Self> {
        self.parts_every(LONGEST - OVERLAP)
    }

    /// Overlapping parts of a window that was too large, unless it cannot be cut.
    pub(crate) fn into_smaller_parts(self, total_items: Option<u64>) -> Option<Vec<Self>> {
        let count = total_items.map_or(2, |total| total.div_ceil(RECORDS_IN_A_PART).clamp(2, 64));
        let between_cuts = u64::try_from(self.end - self.start - OVERLAP)
            .ok()
            .filter(|&it| it > 1)?;
        Some(self.parts_every(between_cuts.div_ceil(count) as i64))
    }

    fn parts_every(self, step: i64) -> Vec<Self> {
        (self.start..self.end - OVERLAP)
            .step_by(step as usize)
            .map(|start| Self {
                start,
                end: self.end.min(start + step + OVERLAP),
            })
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The contract's one window, whose pages are yielded as they come.
    Single,
    /// A few seconds around an end of a split range. Read first, it tells whether PayPal has that end.
    Probe,
    /// A part of a split range, whose pages are yielded once all are there.
    Part,
}

/// What a page says of the whole report. It changes when PayPal refreshes the report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReportState {
    pub(crate) total_items: u32,
    /// The Unix second up to which the report is ready.
    pub(crate) horizon: Option<i64>,
}

/// Whether a page fits the pages of its window that came before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consistency {
    Consistent,
    ReadAgain,
    GiveUp,
}

#[derive(Debug)]
pub(crate) struct Window {
    /// A window that is read again gets a new one, so that late replies to the old are dropped.
    pub(crate) id: u64,
    pub(crate) span: Span,
    pub(crate) role: Role,
    rereads: u8,
    /// What its first page said.
    state: Option<ReportState>,
    /// The number of pages: 1 until the first has told.
    pub(crate) page_count: u32,
    pub(crate) requested: u32,
    pub(crate) emitted: u32,
    pub(crate) waiting: BTreeMap<u32, Vec<Transaction>>,
    pub(crate) waiting_bytes: usize,
}

impl Window {
    pub(crate) fn new(id: u64, span: Span, role: Role) -> Self {
        Self {
            id,
            span,
            role,
            rereads: 0,
            state: None,
            page_count: 1,
            requested: 0,
            emitted: 0,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
        }
    }

    /// The same window with none of its pages, to be read again.
    pub(crate) fn restarted(&self, id: u64) -> Self {
        Self {
            rereads: self.rereads + 1,
            ..Self::new(id, self.span, self.role)
        }
    }

    /// Compares a page with the first.
    pub(crate) fn check_consistency(&mut self, page: ReportState) -> Consistency {
        let first = *self.state.get_or_insert(page);
        let may_read_again = self.role != Role::Single && self.rereads < REREADS;
        let totals_changed = page.total_items != first.total_items;
        // A refresh can shift rows from page to page and leave the total as it was. Only the first
        // try is dropped for one, so that a read slower than PayPal's refreshes still ends.
        let may_have_shifted = page.horizon != first.horizon && self.rereads == 0;
        if may_read_again && (totals_changed || may_have_shifted) {
            Consistency::ReadAgain
        } else if totals_changed {
            Consistency::GiveUp
        } else {
            Consistency::Consistent
        }
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.emitted as usize + self.waiting.len() == self.page_count as usize
    }

    pub(crate) fn put(&mut self, number: u32, rows: Vec<Transaction>) {
        self.waiting_bytes += bytes(&rows);
        self.waiting.insert(number, rows);
    }

    /// The next page, if it may be yielded.
    pub(crate) fn take(&mut self) -> Option<Vec<Transaction>> {
        if self.role != Role::Single && !self.is_complete() {
            return None;
        }
        let rows = self.waiting.remove(&(self.emitted + 1))?;
        self.emitted += 1;
        self.waiting_bytes -= bytes(&rows);
        Some(rows)
    }
}

pub(crate) fn bytes(rows: &[Transaction]) -> usize {
    rows.iter()
        .map(|row| size_of::<Transaction>() + row.content.len())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_overlap_by_two_seconds_and_a_window_of_three_cannot_be_cut() {
        let parts = |end, total_items| {
            let parts = Span { start: 10, end }.into_smaller_parts(total_items)?;
            Some(Vec::from_iter(parts.iter().map(|it| (it.start, it.end))))
        };
        let thirds = vec![(10, 22), (20, 32), (30, 41)];
        assert_eq!(parts(41, Some(20_000)), Some(thirds));
        assert_eq!(parts(14, Some(u64::MAX)), Some(vec![(10, 13), (11, 14)]));
        assert_eq!(parts(13, None), None);
    }
}
