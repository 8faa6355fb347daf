//! What failed in one group while the rest of its work went on.

use std::collections::BTreeSet;

use paysluice_flow::ErrorKind;
use paysluice_stripe::Reason;

use super::{is_refusal, objects::Objects, spans::Spans, stripe_error};
use crate::Error;

/// So many failures in a row are no longer about single objects, and asking on would only take long.
const MOST_IN_A_ROW: usize = 20;
const MOST_IDS_NAMED: usize = 50;

#[derive(Default)]
pub(super) struct ListFailures {
    ids: BTreeSet<String>,
    /// The seconds in which those objects were created.
    pub(super) seconds: Spans,
    /// The first of them, or the first for which waiting will not help.
    example: Option<(String, Error)>,
    /// The first failure of a listing.
    listing: Option<Error>,
    in_a_row: usize,
}

impl ListFailures {
    pub(super) fn has(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    pub(super) fn note(&mut self, objects: &Objects) {
        for failure in &objects.failed {
            self.ids.insert(failure.id.clone());
            self.seconds.add(failure.seconds.clone());
            let may_pass = |error: &Error| error.kind() == ErrorKind::TryLater;
            let example = self.example.as_ref();
            if example.is_none_or(|(_, known)| may_pass(known) && !may_pass(&failure.error)) {
                self.example = Some((failure.id.clone(), failure.error.clone()));
            }
        }
        if objects.answered().count() > objects.failed.len() {
            self.in_a_row = 0;
        } else {
            self.in_a_row += objects.failed.iter().filter(|it| it.may_hit_all).count();
        }
    }

    /// Notes that one range could not be listed to its end. Gives back what ends all other work too.
    pub(super) fn note_listing(&mut self, error: Error) -> Result<(), Error> {
        if is_refusal(&error)
            || error.reason() == Some(Reason::BadCredentials)
            || stripe_error(&error).is_none()
        {
            return Err(error);
        }
        self.listing.get_or_insert(error);
        self.in_a_row += 1;
        self.check_worth_going_on()
    }

    pub(super) fn check_worth_going_on(&mut self) -> Result<(), Error> {
        if self.in_a_row < MOST_IN_A_ROW {
            return Ok(());
        }
        self.check_listings()?;
        self.check_objects()
    }

    /// Fails if a range could not be listed.
    pub(super) fn check_listings(&mut self) -> Result<(), Error> {
        self.listing.take().map_or(Ok(()), Err)
    }

    /// Fails, and names them, if some objects could not be read.
    pub(super) fn check_objects(&self) -> Result<(), Error> {
        let Some((id, error)) = &self.example else {
            return Ok(());
        };
        let quoted = |id: &String| format!("`{}`", id.escape_debug());
        let others = self.ids.iter().filter(|other| *other != id);
        let named = Vec::from_iter(others.take(MOST_IDS_NAMED).map(quoted)).join(", ");
        let others = match self.ids.len() - 1 {
            0 => String::new(),
            1..=MOST_IDS_NAMED => format!(" Nor could {named}."),
            count => format!(" Nor could {named} and {} more.", count - MOST_IDS_NAMED),
        };
        let message = format!(
            "{} could not be read: {}.{others} The next run tries again.",
            quoted(id),
            error.to_string().trim_end_matches('.')
        );
        Err(Error::new(error.kind(), message))
    }
}
