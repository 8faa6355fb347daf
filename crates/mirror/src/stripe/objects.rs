//! What reading some of a group's objects gave.

use paysluice_stripe::Object;

use super::{records::protect, spans::Span};
use crate::{Error, privacy::Guard};

/// A top-level object with its children.
#[derive(Clone)]
pub(super) struct WithChildren {
    pub(super) id: String,
    /// One for each member of the group. The first has only the object itself.
    pub(super) members: Vec<MemberObjects>,
}

/// The objects that one list has for one top-level object.
#[derive(Clone, Default)]
pub(super) struct MemberObjects {
    pub(super) objects: Vec<Object>,
    /// Whether a stored object that is not among these has been deleted.
    pub(super) is_complete: bool,
}

impl WithChildren {
    pub(super) fn object(&self) -> Option<&Object> {
        self.members.first()?.objects.first()
    }

    pub(super) fn second(&self) -> Option<i64> {
        Some(self.object()?.created?.as_second())
    }

    /// The object and its children.
    pub(super) fn all(&self) -> impl Iterator<Item = &Object> {
        self.members.iter().flat_map(|listing| &listing.objects)
    }
}

/// A top-level object that could not be read, or not with all its children.
pub(super) struct Failure {
    pub(super) id: String,
    pub(super) created: Option<i64>,
    /// The seconds that do not count as covered while it is missing, if a listing met it.
    pub(super) seconds: Span,
    pub(super) error: Error,
    /// Whether the cause could be one that all objects share, such as an outage.
    pub(super) may_hit_all: bool,
}

#[derive(Default)]
pub(super) struct Objects {
    pub(super) found: Vec<WithChildren>,
    /// The ids that Stripe has deleted, or does not know.
    pub(super) gone: Vec<String>,
    /// Those of them for which it still answers that they have been deleted.
    pub(super) stubs: Vec<String>,
    /// The ids whose rows stay as they are, though Stripe serves them no more, such as an account
    /// that has left the platform.
    pub(super) withdrawn: Vec<String>,
    /// One whose children failed is also among those found.
    pub(super) failed: Vec<Failure>,
    /// Whether stored rows name them, so that they are stored even if they are outside the range.
    pub(super) are_referenced: bool,
    /// Text that has been hashed must not be hashed again.
    is_protected: bool,
}

impl Objects {
    pub(super) fn of(found: Vec<WithChildren>) -> Self {
        Self {
            found,
            ..Self::default()
        }
    }

    /// Applies the database's rules for personal data, unless that has been done.
    pub(super) fn protect(&mut self, guard: &Guard) {
        if !std::mem::replace(&mut self.is_protected, true) {
            let listings = self.found.iter_mut().flat_map(|it| &mut it.members);
            for object in listings.flat_map(|it| &mut it.objects) {
                protect(guard, object);
            }
        }
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.found.extend(more.found);
        self.gone.extend(more.gone);
        self.stubs.extend(more.stubs);
        self.withdrawn.extend(more.withdrawn);
        self.failed.extend(more.failed);
    }

    /// The ids that Stripe has given an answer for.
    pub(super) fn answered(&self) -> impl Iterator<Item = &String> {
        let found = self.found.iter().map(|parent| &parent.id);
        found.chain(&self.gone).chain(&self.withdrawn)
    }
}
