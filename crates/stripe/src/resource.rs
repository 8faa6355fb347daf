//! What is known about one of Stripe's lists. The lists themselves are in `table.rs`.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
};

use jiff::SignedDuration;
use paysluice_flow::InvalidOption;

use crate::sync::{Absence, Announced, Reread};

/// One of Stripe's lists. Its name, as in `checkout_sessions`, is what it displays and parses as.
#[derive(Clone, Copy)]
pub struct Resource(pub(crate) &'static Spec);

pub(crate) type Parameters = &'static [(&'static str, &'static str)];

/// One row of the table of resources.
#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub(crate) name: &'static str,
    /// In a child's path, `{}` stands for the parent's id.
    pub(crate) path: &'static str,
    /// The values of `object` in its entries.
    pub(crate) objects: &'static [&'static str],
    /// What the Dashboard calls the permission that a restricted key needs.
    pub(crate) permission: &'static str,
    /// The list is complete once it has been walked with each of these sets of parameters.
    pub(crate) passes: &'static [Parameters],
    pub(crate) takes_created: bool,
    /// The field that gives `created`.
    pub(crate) time: Option<&'static str>,
    /// The field that gives `amount`.
    pub(crate) amount: Option<&'static str>,
    /// The field that has the amount as text, where it is no whole number of minor units.
    pub(crate) fractional_amount: Option<&'static str>,
    /// Which of `currency`, `status` and `customer` it has.
    pub(crate) texts: &'static [&'static str],
    /// An amount without a currency is an error, not a null.
    pub(crate) needs_currency: bool,
    /// The fields that can differ on every read, as names joined by dots. Arrays on the way do not count.
    pub(crate) volatile: &'static [&'static str],
    /// The expansions that a query with details asks for, the most wanted first.
    pub(crate) details: &'static [&'static str],
    pub(crate) absence: Absence,
    pub(crate) announced: Announced,
    /// How the types of the events that carry its objects start.
    pub(crate) events: &'static [&'static str],
    pub(crate) reread: Reread,
    pub(crate) has_silent_edits: bool,
    pub(crate) lateness: SignedDuration,
    /// Some accounts or API versions lack it.
    pub(crate) is_optional: bool,
    pub(crate) parent: Option<Parent>,
}

#[derive(Clone, Copy)]
pub(crate) struct Parent {
    pub(crate) resource: Resource,
    /// The name of the parent's id in a child, and in the query if the path has no place for it.
    pub(crate) key: &'static str,
    /// The field in which a parent carries the first of its children.
    pub(crate) embedded: Option<&'static str>,
}

impl Resource {
    /// Its name, as in `checkout_sessions`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The name of its table, as in `stripe_checkout_sessions`.
    pub fn table(self) -> String {
        format!("stripe_{self}")
    }

    /// What Stripe's Dashboard calls the permission that a restricted key needs for it.
    pub fn permission(self) -> &'static str {
        self.0.permission
    }

    /// The usual value of `object` in its entries.
    pub fn kind(self) -> &'static str {
        self.0.objects.first().unwrap_or(&"")
    }

    /// The list in whose objects this one is nested.
    pub fn parent(self) -> Option<Self> {
        Some(self.0.parent?.resource)
    }

    /// The lists nested in its objects.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let all = Self::ALL.iter().copied();
        all.filter(move |child| child.parent() == Some(self))
    }

    /// Whether reading it costs a request for each parent, even one with few children or none.
    pub fn needs_request_per_parent(self) -> bool {
        self.0.parent.is_some_and(|it| it.embedded.is_none())
    }

    /// Whether Stripe filters it by time. If not, reading any range costs the whole list.
    pub fn takes_created(self) -> bool {
        self.0.takes_created
    }

    pub(crate) fn has_column(self, name: &str) -> bool {
        self.0.texts.contains(&name)
    }
}

impl FromStr for Resource {
    type Err = InvalidOption;

    fn from_str(name: &str) -> Result<Self, InvalidOption> {
        let found = Self::ALL
            .iter()
            .find(|resource| resource.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|resource| resource.name()).collect();
            InvalidOption::new("resource", format!("must be one of: {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Resource {}

impl Hash for Resource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl Ord for Resource {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Resource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
