//! PayPal's switches.

use std::time::Duration;

use crate::History;

/// PayPal's records, limits and quirks. The default has no records and no rate limit.
#[derive(Debug, Clone)]
pub struct PayPalScenario {
    /// One row for each time. In a [`History::Spread`], some rows are updated days later, and
    /// some move to the second of the row that they repeat; [`History::At`] keeps every time.
    pub history: History,
    /// Further rows, with chosen times.
    pub rows: Vec<PayPalRow>,
    /// Rows that appear once the page request with this number, from 1, has been answered.
    pub late_rows: Vec<(u64, PayPalRow)>,
    /// The merchant's id. Default: `W8HD3NQZ5LX2C`.
    pub account_number: String,
    /// Whether rows lose their balances under `balance_affecting_records_only=N`. Only those added
    /// as a [`Movement`](crate::Movement) have any.
    pub row_balances_only_under_y: bool,
    /// What the `ending_balance` of a [`Movement`](crate::Movement) goes on from. Default: the row
    /// that was added before it.
    pub row_balances: RowBalances,
    /// The time at which a row moves the balance, whichever the search goes by. Default: the update
    /// time that it has when it begins to move it.
    pub booked_at: FilterClock,
    /// By how much the balances served, and their `as_of_time`, are later than the time asked for.
    /// They never pass what is ready. Default: zero.
    pub balances_later_by: Duration,
    /// The time after midnight UTC of a daily cut-off. With one, the balances' `available_balance`
    /// is that of the last cut-off, while the total and what is withheld are current.
    pub available_cut_off: Option<Duration>,
    /// Which rows a window holds. Default: both ends inclusive, by initiation time.
    pub reading: Reading,
    /// The least by which reports trail the clock; they advance by half hours. Default: 3 hours.
    pub lag: Duration,
    /// Whether "not available" has status 404. Default: 400.
    pub not_available_as_404: bool,
    /// The most rows in a window. Default: 10,000.
    pub result_cap: usize,
    /// How times are written. Default: `+0000`.
    pub time_spelling: TimeSpelling,
    /// Whether an empty report has `"transaction_details":[]`. Default: no such key.
    pub empty_details: bool,
    /// How long a token lives. Default: 9 hours.
    pub token_life: Duration,
    /// Whether tokens lack the reporting scope, which makes every read a 403.
    pub scope_missing: bool,
    /// The limit on all requests, those for tokens included.
    pub rate_limit: Option<PayPalRateLimit>,
}

impl Default for PayPalScenario {
    fn default() -> Self {
        Self {
            history: History::default(),
            rows: Vec::new(),
            late_rows: Vec::new(),
            account_number: "W8HD3NQZ5LX2C".into(),
            row_balances_only_under_y: false,
            row_balances: RowBalances::InOrderAdded,
            booked_at: FilterClock::Update,
            balances_later_by: Duration::ZERO,
            available_cut_off: None,
            reading: Reading::ALL[0],
            lag: Duration::from_hours(3),
            not_available_as_404: false,
            result_cap: 10_000,
            time_spelling: TimeSpelling::Compact,
            empty_details: false,
            token_life: Duration::from_hours(9),
            scope_missing: false,
            rate_limit: None,
        }
    }
}

/// Where the rows' own `ending_balance` and `available_balance` come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowBalances {
    /// Each goes on from the row that was added before it, and never changes.
    InOrderAdded,
    /// Each is the balance just after the row's [booking time](PayPalScenario::booked_at), so a
    /// row that is added in the past changes all later ones.
    InOrderBooked,
    /// No row has them.
    Absent,
}

/// A sale with chosen times, in Unix seconds. It differs from every other row but its copies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PayPalRow {
    /// Its `transaction_initiation_date`.
    pub initiated: i64,
    /// Its `transaction_updated_date`.
    pub updated: i64,
    /// How many times it appears, byte for byte the same.
    pub copies: usize,
}

impl PayPalRow {
    /// A single row that was initiated and updated in this second.
    pub const fn at(second: i64) -> Self {
        Self {
            initiated: second,
            updated: second,
            copies: 1,
        }
    }
}

/// One way to understand `start_date` and `end_date`. PayPal does not say which is true.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reading {
    /// Whether a row exactly at `start_date` is in the window.
    pub start_inclusive: bool,
    /// Whether a row exactly at `end_date` is in the window.
    pub end_inclusive: bool,
    /// The time by which rows are filtered and ordered.
    pub clock: FilterClock,
}

impl Reading {
    /// All eight.
    pub const ALL: [Self; 8] = [
        Self::new(true, true, FilterClock::Initiation),
        Self::new(true, false, FilterClock::Initiation),
        Self::new(false, true, FilterClock::Initiation),
        Self::new(false, false, FilterClock::Initiation),
        Self::new(true, true, FilterClock::Update),
        Self::new(true, false, FilterClock::Update),
        Self::new(false, true, FilterClock::Update),
        Self::new(false, false, FilterClock::Update),
    ];

    const fn new(start_inclusive: bool, end_inclusive: bool, clock: FilterClock) -> Self {
        Self {
            start_inclusive,
            end_inclusive,
            clock,
        }
    }
}

/// One of a row's two times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FilterClock {
    /// `transaction_initiation_date`.
    Initiation,
    /// `transaction_updated_date`.
    Update,
}

/// How a time in a report ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeSpelling {
    /// `+0000`, which is not RFC 3339.
    Compact,
    /// `Z`.
    Zulu,
    /// `+00:00`.
    Colon,
    /// `-0700` in rows, as in an account's own zone; `+0000` around them.
    Pacific,
}

impl TimeSpelling {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Compact, Self::Zulu, Self::Colon, Self::Pacific];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compact => "compact",
            Self::Zulu => "zulu",
            Self::Colon => "colon",
            Self::Pacific => "pacific",
        }
    }
}

/// A rate limit that, once passed, refuses everything for a while.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PayPalRateLimit {
    /// The most requests admitted in any one `window`. Default: 50.
    pub requests: u32,
    /// Default: a minute.
    pub window: Duration,
    /// How long the block lasts. Default: five minutes.
    pub block: Duration,
    /// Whether a 429 has `Retry-After`. Default: no.
    pub retry_after: bool,
}

impl Default for PayPalRateLimit {
    fn default() -> Self {
        Self {
            requests: 50,
            window: Duration::from_mins(1),
            block: Duration::from_mins(5),
            retry_after: false,
        }
    }
}
