use std::{
    ops::{Bound, RangeBounds},
    sync::Arc,
};

use jiff::Timestamp;
use paysluice_flow::InvalidOption;

use crate::{Resource, Scrubber};

/// What to read. The setters may be called in any order.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) resource: Resource,
    pub(crate) created: Span,
    pub(crate) expand: Vec<String>,
    pub(crate) payout: Option<String>,
    pub(crate) keeps_unreadable: bool,
    pub(crate) has_details: bool,
    /// Whether its objects are read only for what is nested in them.
    pub(crate) skips_columns: bool,
    pub(crate) scrubber: Option<Arc<Scrubber>>,
    /// An answer from before this time may lack objects of the range.
    pub(crate) ready_at: Option<Timestamp>,
}

/// Bounds on `created`, in Unix seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) gte: Option<i64>,
    pub(crate) lt: Option<i64>,
}

impl Span {
    pub(crate) fn contains(self, created: i64) -> bool {
        self.gte.is_none_or(|gte| gte <= created) && self.lt.is_none_or(|lt| created < lt)
    }
}

impl Query {
    /// The whole of a list.
    pub fn new(resource: Resource) -> Self {
        Self {
            resource,
            created: Span::default(),
            expand: Vec::new(),
            payout: None,
            keeps_unreadable: false,
            has_details: false,
            skips_columns: false,
            scrubber: None,
            ready_at: None,
        }
    }

    /// The balance transactions that an automatic payout paid out. For a manual one, Stripe refuses.
    pub fn of_payout(id: impl Into<String>) -> Self {
        Self {
            payout: Some(id.into()),
            ..Self::new(Resource::BALANCE_TRANSACTIONS)
        }
    }

    /// Lets the read go on past an object that has an id but is malformed otherwise. Such an object
    /// comes with a [`defect`](crate::Object::defect), and without the fields that were not read.
    pub fn keeping_unreadable(self) -> Self {
        Self {
            keeps_unreadable: true,
            ..self
        }
    }

    /// Also asks for what Stripe leaves out by default, at no further request. Prices and plans then
    /// have their `tiers`. Subscriptions and invoices keep the bare ids of their discounts, and
    /// [`Object::take_discounts`](crate::Object::take_discounts) gives the terms.
    ///
    /// If Stripe refuses that, the read goes on without, and warns.
    pub fn with_details(self) -> Self {
        Self {
            has_details: !self.resource.0.details.is_empty(),
            ..self
        }
    }

    /// Has personal data hashed or dropped, in `content` and in the columns.
    pub fn scrubbed_by(self, scrubber: &Scrubber) -> Self {
        Self {
            scrubber: (!scrubber.keeps_all()).then(|| Arc::new(scrubber.clone())),
            ..self
        }
    }

    /// Makes the read wait, or fail, unless Stripe's clock says that its range is complete.
    pub(crate) fn once_ready(self) -> Self {
        let time = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        let Span { gte, lt } = self.created;
        Self {
            ready_at: self.resource.ready_at(gte.map(time), lt.map(time)),
            ..self
        }
    }

    /// Only objects created in these times, such as `start..end` or `start..`.
    ///
    /// # Errors
    /// If they hold no whole second from 1970 on.
    pub fn within(self, times: impl RangeBounds<Timestamp>) -> Result<Self, InvalidOption> {
        let first_second_from =
            |time: &Timestamp| time.as_second() + i64::from(time.subsec_nanosecond() > 0);
        let first_second_after =
            |time: &Timestamp| time.as_second() + i64::from(time.subsec_nanosecond() >= 0);
        let start = match times.start_bound() {
            Bound::Included(start) => Some(first_second_from(start)),
            Bound::Excluded(start) => Some(first_second_after(start)),
            Bound::Unbounded => None,
        };
        let end = match times.end_bound() {
            Bound::Included(end) => Some(first_second_after(end)),
            Bound::Excluded(end) => Some(first_second_from(end)),
            Bound::Unbounded => None,
        };
        self.within_seconds(start, end)
    }

    /// The same in Unix seconds, Stripe's own unit. The start is inclusive and the end exclusive.
    ///
    /// # Errors
    /// As [`Query::within`].
    pub fn within_seconds(
        mut self,
        start: Option<i64>,
        end: Option<i64>,
    ) -> Result<Self, InvalidOption> {
        // Stripe takes no time before 1970, and has no object from then.
        let [gte, lt] = [start, end].map(|second| Some(second?.max(0)));
        if gte.zip(lt).is_some_and(|(gte, lt)| gte >= lt) {
            let requirement = "must hold at least one whole second from 1970 on";
            return Err(InvalidOption::new("range", requirement));
        }
        self.created = Span { gte, lt };
        Ok(self)
    }

    /// Has Stripe replace an id with its object, as in `customer` or `latest_charge.balance_transaction`.
    ///
    /// # Errors
    /// If `field` is not a path of field names.
    pub fn expand(mut self, field: &str) -> Result<Self, InvalidOption> {
        let field = field.strip_prefix("data.").unwrap_or(field);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let is_name = |name: &str| !name.is_empty() && name.bytes().all(is_plain);
        if !field.split('.').all(is_name) {
            let requirement = "must list field names, such as \"customer\"";
            return Err(InvalidOption::new("expand", requirement));
        }
        self.expand.push(field.to_owned());
        Ok(self)
    }
}
