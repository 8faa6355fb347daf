//! The book-keeping of a read: its lanes, newest first, and what may leave them.

use std::{collections::VecDeque, ops::Range};

use jiff::Timestamp;
use paysluice_flow::{
    Chunk, Mark,
    merge::{Fill, Plan},
};

use crate::{
    Error, Object,
    error::{BadPage, Cause},
    lane::{Lane, State},
    page::{Page, PageRequest},
    query::Span,
    strategy::{self, Move, Tally},
};

pub(crate) struct Reply {
    pub(crate) request: PageRequest,
    pub(crate) page: Page,
    pub(crate) request_id: Option<String>,
}

pub(crate) struct ListPlan {
    whole: Span,
    page_size: u32,
    lanes: VecDeque<Lane>,
    cutting: Cutting,
    requests: u64,
    objects: u64,
    held_bytes: usize,
    latest_page_bytes: usize,
    /// The seconds of the objects that have left.
    emitted: Option<Range<i64>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cutting {
    Allowed,
    Begun,
    Never,
}

impl ListPlan {
    pub(crate) fn new(whole: Span, page_size: u32, may_cut: bool) -> Self {
        Self {
            whole,
            page_size,
            lanes: [Lane::new(whole, 0.0)].into(),
            cutting: if may_cut {
                Cutting::Allowed
            } else {
                Cutting::Never
            },
            requests: 0,
            objects: 0,
            held_bytes: 0,
            latest_page_bytes: 0,
            emitted: None,
        }
    }

    fn choose(&self, fill: Fill) -> Option<Move> {
        let outlooks: Vec<_> = self
            .lanes
            .iter()
            .map(|lane| lane.outlook(self.page_size))
            .collect();
        let tally = Tally {
            requests: self.requests,
            pages: self.objects as f64 / f64::from(self.page_size),
            may_cut: self.cutting != Cutting::Never,
        };
        strategy::choose(&outlooks, tally, fill)
    }

    fn file(&mut self, request: &PageRequest, page: Page) -> Result<(), Cause> {
        let lane = self
            .lanes
            .iter_mut()
            .find(|lane| lane.span.lt == request.created.lt);
        let lane = lane.ok_or(Cause::Lost)?;
        if lane.would_loop(&page) {
            return Err(Cause::BadPage(BadPage::CursorRepeats));
        }
        // A plain walk needs no order, so a list without one is fine until it has been cut.
        if !lane.is_continued_by(&page) {
            if self.cutting == Cutting::Begun {
                return Err(Cause::BadPage(BadPage::OutOfOrder));
            }
            self.cutting = Cutting::Never;
        }
        let objects = lane.append(page);
        self.objects += objects.len() as u64;
        self.held_bytes += bytes(objects);
        if objects.len() == self.page_size as usize {
            self.latest_page_bytes = bytes(objects);
        }
        Ok(())
    }

    fn mark(&self) -> Option<Mark> {
        let time = |second: i64| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        let emitted = self.emitted.as_ref();
        let end = self.whole.lt.or(emitted.map(|seconds| seconds.end))?;
        let oldest = emitted.map(|seconds| seconds.start);
        let (start, complete_from) = if self.is_complete() {
            let start = self.whole.gte.or(oldest)?;
            (Some(start), start)
        } else {
            (self.whole.gte, oldest? + 1)
        };
        Some(Mark {
            covered: time(complete_from)..time(end),
            whole: start.map(|start| time(start)..time(end)),
        })
    }
}

fn bytes(objects: &[Object]) -> usize {
    objects
        .iter()
        .map(|object| size_of::<Object>() + object.id.len() + object.content.len())
        .sum()
}

impl Plan for ListPlan {
    type Request = PageRequest;
    type Reply = Reply;
    type Item = Chunk<Object>;
    type Error = Error;

    fn held_bytes(&self) -> usize {
        let under_way = self
            .lanes
            .iter()
            .filter(|lane| lane.state == State::Fetching)
            .count();
        self.held_bytes + under_way * self.latest_page_bytes
    }

    fn has_request(&self, fill: Fill) -> bool {
        self.choose(fill).is_some()
    }

    fn next_request(&mut self, fill: Fill) -> Option<PageRequest> {
        let index = match self.choose(fill)? {
            Move::Continue { lane } => lane,
            Move::Cut { lane, keep_pages } => {
                let older = self
                    .lanes
                    .get_mut(lane)?
                    .cut(keep_pages * f64::from(self.page_size))?;
                self.lanes.insert(lane + 1, older);
                self.cutting = Cutting::Begun;
                lane + 1
            }
        };
        self.requests += 1;
        self.lanes.get_mut(index).map(Lane::start_request)
    }

    fn accept(
        &mut self,
        Reply {
            request,
            page,
            request_id,
        }: Reply,
    ) -> Result<(), Error> {
        self.file(&request, page)
            .map_err(|cause| Error::new(cause, request_id))
    }

    fn pop(&mut self) -> Option<Chunk<Object>> {
        let head = self.lanes.front_mut()?;
        let rows = head.pages.pop_front()?;
        if head.state == State::Done && head.pages.is_empty() {
            self.lanes.pop_front();
        }
        self.held_bytes -= bytes(&rows);
        for second in rows.iter().filter_map(Object::second) {
            let seen = self.emitted.take().unwrap_or(second..second + 1);
            self.emitted = Some(seen.start.min(second)..seen.end.max(second + 1));
        }
        Some(Chunk {
            rows,
            mark: self.mark(),
        })
    }

    fn is_complete(&self) -> bool {
        self.lanes.is_empty()
    }
}
