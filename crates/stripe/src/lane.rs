//! One range of `created`, walked with its own cursor.

use std::collections::{HashSet, VecDeque};

use crate::{
    Object,
    density::Density,
    page::{Page, PageRequest},
    query::Span,
    strategy::Outlook,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Idle,
    Fetching,
    Done,
}

/// Where a lane goes on once the object that is its cursor has been deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recovery {
    FromSecond,
    FromStart,
}

#[derive(Debug)]
pub(crate) struct Lane {
    /// Its upper bound never changes and tells it from all others. A cut raises its lower bound.
    pub(crate) span: Span,
    pub(crate) state: State,
    /// Pages that wait for those before them to leave.
    pub(crate) pages: VecDeque<Vec<Object>>,
    cursor: Option<String>,
    past_cursors: HashSet<String>,
    lost_cursors: HashSet<String>,
    resumed_below: Option<i64>,
    /// The ids that a recovery would bring again.
    retraced: HashSet<String>,
    density: Density,
}

impl Lane {
    pub(crate) fn new(span: Span, density: Density) -> Self {
        Self {
            span,
            state: State::Idle,
            pages: VecDeque::new(),
            cursor: None,
            past_cursors: HashSet::new(),
            lost_cursors: HashSet::new(),
            resumed_below: None,
            retraced: HashSet::new(),
            density,
        }
    }

    pub(crate) fn start_request(&mut self) -> PageRequest {
        self.state = State::Fetching;
        PageRequest {
            created: self.span,
            resumed_below: self.resumed_below,
            starting_after: self.cursor.clone(),
        }
    }

    /// Goes on without its cursor, unless it has none or has lost the same one before.
    pub(crate) fn recover(&mut self, recovery: Recovery) -> bool {
        if recovery == Recovery::FromSecond {
            self.resumed_below = self.density.reached().map(|second| second + 1);
        }
        self.state = State::Idle;
        self.past_cursors.clear();
        let lost = self.cursor.take();
        lost.is_some_and(|cursor| self.lost_cursors.insert(cursor))
    }

    /// Whether the page ends where an earlier one did.
    pub(crate) fn would_loop(&self, page: &Page) -> bool {
        page.has_more
            && page
                .objects
                .last()
                .is_some_and(|last| self.past_cursors.contains(&last.id))
    }

    /// Whether every object of the page has a time, and none is newer than the one before.
    pub(crate) fn is_continued_by(&self, page: &Page) -> bool {
        let seconds = page.objects.iter().map(Object::second);
        seconds.clone().all(|second| second.is_some())
            && self
                .density
                .reached()
                .into_iter()
                .chain(seconds.flatten())
                .rev()
                .is_sorted()
    }

    /// Takes the page, less the objects that a cut has given to another lane since it was asked for.
    pub(crate) fn append(
        &mut self,
        Page {
            mut objects,
            has_more,
        }: Page,
        page_size: u32,
        recovery: Option<Recovery>,
    ) -> &[Object] {
        let fetched = objects.len();
        objects.retain(|object| {
            object
                .second()
                .is_none_or(|second| self.span.contains(second))
        });
        self.state = if has_more && objects.len() == fetched {
            State::Idle
        } else {
            State::Done
        };

        self.cursor = objects.last().map(|last| last.id.clone());
        self.past_cursors.extend(self.cursor.clone());
        if let Some(recovery) = recovery {
            self.drop_retraced(&mut objects, recovery);
        }
        self.density
            .observe(objects.iter().filter_map(Object::second), page_size);
        self.pages.push_back(objects);
        self.pages.back().map_or(&[], Vec::as_slice)
    }

    fn drop_retraced(&mut self, objects: &mut Vec<Object>, recovery: Recovery) {
        if !self.lost_cursors.is_empty() {
            objects.retain(|object| !self.retraced.contains(&object.id));
        }
        let oldest = objects.last().map(Object::second);
        let is_retraced = |second| recovery == Recovery::FromStart || oldest == Some(second);
        if oldest.is_some() && !is_retraced(self.density.reached()) {
            self.retraced.clear();
        }
        let again = objects.iter().filter(|it| is_retraced(it.second()));
        self.retraced.extend(again.map(|it| it.id.clone()));
    }

    /// `average` is the whole read's pages a second.
    pub(crate) fn outlook(&self, average: f64) -> Outlook {
        Outlook {
            state: self.state,
            pages_left: self.density.pages_in(self.seconds_left(), average),
            is_measured: self.density.reached().is_some(),
        }
    }

    /// Keeps about this many more pages, and gives all older objects to a new lane.
    pub(crate) fn cut(&mut self, pages: f64, average: f64) -> Option<Self> {
        let position = self.position().filter(|_| self.seconds_left() > 0)?;
        let (kept_seconds, density) = self.density.look_past(pages, average);
        // A cut lies between two seconds, and the second that is being read stays whole.
        let cut = position - kept_seconds.clamp(0, self.seconds_left() - 1);
        let older = Span {
            gte: self.span.gte.replace(cut),
            lt: Some(cut),
        };
        Some(Self::new(older, density))
    }

    /// How many seconds further the page takes it.
    ///
    /// A read's own upper bound may lie far in the future, so its first page counts from its first object.
    pub(crate) fn seconds_read_by(&self, page: &Page, is_first_of_read: bool) -> i64 {
        let from = if is_first_of_read {
            page.objects.first().and_then(Object::second)
        } else {
            self.position()
        };
        let last = page.objects.last().and_then(Object::second);
        let to = if page.has_more {
            last.max(self.span.gte)
        } else {
            self.span.gte.or(last)
        };
        from.zip(to)
            .map_or(0, |(from, to)| from.saturating_sub(to).max(0))
    }

    /// The seconds below the one that is being read.
    fn seconds_left(&self) -> i64 {
        let position = self.position().filter(|_| self.state != State::Done);
        position.map_or(0, |position| {
            position.saturating_sub(self.span.gte.unwrap_or(0)).max(0)
        })
    }

    /// The newest second that may still hold unread objects.
    fn position(&self) -> Option<i64> {
        self.density.reached().or(self.span.lt.map(|lt| lt - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Resource;

    fn span(gte: i64, lt: i64) -> Span {
        Span {
            gte: Some(gte),
            lt: Some(lt),
        }
    }

    /// A lane over `gte..100` that has read down to second 90.
    fn lane(gte: i64) -> Lane {
        let object = Object::parse(Resource::CHARGES, r#"{"id":"a","created":90}"#).unwrap();
        let page = Page {
            objects: vec![object],
            has_more: true,
        };
        let mut lane = Lane::new(span(gte, 100), Density::default());
        lane.append(page, 1, None);
        lane
    }

    #[test]
    fn a_cut_leaves_each_lane_a_second_and_the_one_being_read_whole() {
        for (pages, cut) in [(0.0, 90), (1e9, 11)] {
            let mut newer = lane(10);
            let older = newer.cut(pages, 1.0).unwrap();
            assert_eq!((older.span, newer.span), (span(10, cut), span(cut, 100)));
        }
        assert!(lane(90).cut(0.0, 1.0).is_none());
    }
}
