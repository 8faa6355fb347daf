use jiff::Timestamp;
use paysluice_flow::InvalidOption;

use crate::window::{LONGEST, Span};

/// The times to read. [`Query::split`] takes any range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Query {
    pub(crate) range: Range,
    pub(crate) records: Records,
}

/// Which rows to read. No field of a row tells whether it moved the balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    /// All, with authorizations and denied payments, as in the SeaTunnel contract.
    All,
    /// Only those that moved the balance.
    BalanceAffecting,
}

/// In Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Range {
    Window(Span),
    Split {
        start: i64,
        end: Option<i64>,
    },
    /// Any range, where the rows at its very ends may or may not come. That saves the requests about them.
    Untrimmed(Span),
}

impl Query {
    /// One window, as in the SeaTunnel contract: both dates go to PayPal as given, and the read
    /// fails above 10,000 records. PayPal does not say whether either end is inclusive.
    ///
    /// # Errors
    /// Unless both are whole seconds, and the end is after the start by at most 31 days.
    /// [`Self::split`], which job files call `split_window`, takes any range.
    pub fn window(start: Timestamp, end: Timestamp) -> Result<Self, InvalidOption> {
        let start = whole_second("start_date", start)?;
        let end = end_after(start, whole_second("end_date", end)?)?;
        if end - start > LONGEST {
            let requirement = "must be at most 31 days after `start_date`; \
                               `split_window = true` reads any range";
            return Err(InvalidOption::new("end_date", requirement));
        }
        Ok(Self::of(Range::Window(Span { start, end })))
    }

    /// Any range with any number of records, the start inclusive and the end exclusive, so that
    /// adjacent reads neither overlap nor leave a gap. With no end: up to what PayPal has ready.
    ///
    /// PayPal's times are whole seconds, so a time with a fraction stands for the next second.
    ///
    /// # Errors
    /// Unless the end is after the start.
    pub fn split(start: Timestamp, end: Option<Timestamp>) -> Result<Self, InvalidOption> {
        let start = rounded_up(start);
        let end = end
            .map(|end| end_after(start, rounded_up(end)))
            .transpose()?;
        Ok(Self::of(Range::Split { start, end }))
    }

    /// The same times, but these records. A new query reads all.
    #[must_use]
    pub fn records(self, records: Records) -> Self {
        Self { records, ..self }
    }

    pub(crate) fn of(range: Range) -> Self {
        Self {
            range,
            records: Records::All,
        }
    }

    pub(crate) fn is_split(self) -> bool {
        !matches!(self.range, Range::Window(_))
    }
}

fn end_after(start: i64, end: i64) -> Result<i64, InvalidOption> {
    if end > start {
        Ok(end)
    } else {
        Err(InvalidOption::new("end_date", "must be after `start_date`"))
    }
}

fn whole_second(option: &'static str, time: Timestamp) -> Result<i64, InvalidOption> {
    if time.subsec_nanosecond() != 0 {
        let requirement = "must be a whole second, since PayPal drops fractions";
        return Err(InvalidOption::new(option, requirement));
    }
    Ok(time.as_second())
}

fn rounded_up(time: Timestamp) -> i64 {
    time.as_second() + i64::from(time.subsec_nanosecond() > 0)
}
