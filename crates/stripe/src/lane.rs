//! One range of `created`, walked with its own cursor.

use std::collections::{HashSet, VecDeque};

use crate::{
    Object,
    page::{Page, PageRequest},
    query::Span,
    strategy::Outlook,
};

/// The density of a lane is that of this many of its latest objects.
const SAMPLE: usize = 50;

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
    /// When its latest objects were created, newest first.
    latest: VecDeque<i64>,
    /// Objects a second, until it has seen some of its own.
    inherited_density: f64,
}

impl Lane {
    pub(crate) fn new(span: Span, inherited_density: f64) -> Self {
        Self {
            span,
            state: State::Idle,
            pages: VecDeque::new(),
            cursor: None,
            past_cursors: HashSet::new(),
            lost_cursors: HashSet::new(),
            resumed_below: None,
            retraced: HashSet::new(),
            latest: VecDeque::new(),
            inherited_density,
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
            self.resumed_below = self.latest.back().map(|second| second + 1);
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
                .latest
                .back()
                .copied()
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
        self.latest
            .extend(objects.iter().filter_map(Object::second));
        self.latest
            .drain(..self.latest.len().saturating_sub(SAMPLE));
        self.pages.push_back(objects);
        self.pages.back().map_or(&[], Vec::as_slice)
    }

    fn drop_retraced(&mut self, objects: &mut Vec<Object>, recovery: Recovery) {
        if !self.lost_cursors.is_empty() {
            objects.retain(|object| !self.retraced.contains(&object.id));
        }
        let oldest = objects.last().map(Object::second);
        let is_retraced = |second| recovery == Recovery::FromStart || oldest == Some(second);
        if oldest.is_some() && !is_retraced(self.latest.back().copied()) {
            self.retraced.clear();
        }
        let again = objects.iter().filter(|it| is_retraced(it.second()));
        self.retraced.extend(again.map(|it| it.id.clone()));
    }

    pub(crate) fn outlook(&self, page_size: u32) -> Outlook {
        let seconds_left = self
            .position()
            .map_or(0, |position| position.saturating_sub(self.floor()));
        Outlook {
            state: self.state,
            pages_left: seconds_left as f64 * self.density() / f64::from(page_size),
            is_measured: !self.latest.is_empty(),
            can_be_cut: self.state != State::Done && seconds_left > 0,
        }
    }

    /// Keeps about this many more objects, and gives all older ones to a new lane.
    pub(crate) fn cut(&mut self, objects: f64) -> Option<Self> {
        let position = self
            .position()
            .filter(|&position| position > self.floor())?;
        // A cut lies between two seconds, and the second that is being read stays whole.
        let kept_seconds = (objects / self.density()) as i64;
        let cut = position
            .saturating_sub(kept_seconds)
            .clamp(self.floor() + 1, position);
        let older = Span {
            gte: self.span.gte.replace(cut),
            lt: Some(cut),
        };
        Some(Self::new(older, self.density()))
    }

    /// The newest second that may still hold unread objects.
    fn position(&self) -> Option<i64> {
        self.latest
            .back()
            .copied()
            .or(self.span.lt.map(|lt| lt - 1))
    }

    fn floor(&self) -> i64 {
        self.span.gte.unwrap_or(0)
    }

    fn density(&self) -> f64 {
        match (self.latest.front(), self.latest.back()) {
            (Some(newest), Some(oldest)) => {
                self.latest.len() as f64 / ((newest - oldest).abs() + 1) as f64
            }
            _ => self.inherited_density,
        }
    }
}
