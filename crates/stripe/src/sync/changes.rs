//! How the objects of each list appear, change and disappear.

use jiff::SignedDuration;

use crate::Resource;

/// Whether Stripe's events tell of a list's new objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Announced {
    /// Each new object has an event.
    Always,
    /// Some objects appear without one, so the newest must be listed too.
    Partly,
    /// No event names its objects.
    Never,
    /// Its objects change with their parent, whose event is the only one.
    ByParent,
}

/// What must be read again because it changes with no event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reread {
    /// Nothing.
    Nothing,
    /// Objects that may still change.
    Open {
        /// The values of `status` that are not final.
        statuses: &'static [&'static str],
        /// For how long after an object's creation.
        days: u16,
    },
    /// All young objects, since no status tells which may still change.
    Recent {
        /// For how long after an object's creation.
        days: u16,
    },
    /// The whole list, once a day.
    Daily,
}

/// What it means that a list lacks an object that it, or an event, has shown before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// It does not happen.
    Never,
    /// The object was deleted, or taken from its parent.
    Deleted,
    /// The object may still exist, as a closed review does. Fetching it by id tells.
    Unlisted,
    /// Stripe has stopped serving it, as with an event after 30 days.
    Expired,
}

impl Absence {
    /// Whether an object that a list lacks may have been deleted.
    pub fn may_be_deletion(self) -> bool {
        matches!(self, Self::Deleted | Self::Unlisted)
    }
}

#[doc(hidden)]
impl Resource {
    /// The field that gives `created`. Without one, a child has its parent's time and others none.
    pub fn time_field(self) -> Option<&'static str> {
        self.0.time
    }

    /// The requests that listing it takes at least.
    pub fn passes(self) -> usize {
        self.0.passes.len()
    }

    /// Whether events tell of its new objects.
    pub fn announced(self) -> Announced {
        self.0.announced
    }

    /// What changes with no event.
    pub fn reread(self) -> Reread {
        self.0.reread
    }

    /// Whether its objects can be edited with no event, whatever their status.
    pub fn has_silent_edits(self) -> bool {
        self.0.has_silent_edits
    }

    /// How long after its `created` an object may first appear in the list.
    pub fn lateness(self) -> SignedDuration {
        self.0.lateness
    }

    /// What it means that the list lacks an object.
    pub fn absence(self) -> Absence {
        self.0.absence
    }
}
