//! The book-keeping of a read: its lanes, newest first, and what may leave them.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use paysluice_flow::{
    Chunk,
    merge::{Fill, Plan},
};

use crate::{
    Error, Object,
    density::Density,
    emitted::EmittedRange,
    error::{BadPage, Cause},
    lane::{Lane, Recovery, State},
    page::{Page, PageRequest},
    query::Span,
    strategy::{self, Move, Tally},
};

pub(crate) struct Reply {
    pub(crate) request: PageRequest,
    pub(crate) page: Result<Page, Error>,
    pub(crate) request_id: Option<String>,
}

pub(crate) struct ListPlan {
    emitted: EmittedRange,
    page_size: u32,
    lanes: VecDeque<Lane>,
    cutting: Cutting,
    requests: u64,
    objects: u64,
    /// The seconds that all lanes together have read through.
    seconds: i64,
    held_bytes: usize,
    latest_page_bytes: usize,
    is_newest_first: bool,
    order: Order,
    recovery: Option<Recovery>,
    share: Share,
}

/// One read's part of the bytes that all reads of a client hold.
#[derive(Default)]
struct Share {
    own: AtomicUsize,
    total: Arc<AtomicUsize>,
}

impl Share {
    /// Gives the new total.
    fn set(&self, bytes: usize) -> usize {
        let change = bytes.wrapping_sub(self.own.swap(bytes, Relaxed));
        self.total.fetch_add(change, Relaxed).wrapping_add(change)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cutting {
    Allowed,
    Begun,
    Never,
}

/// In which order pages leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    NewestFirst,
    Arrival,
}

impl ListPlan {
    pub(crate) fn new(whole: Span, page_size: u32, may_cut: bool) -> Self {
        Self {
            emitted: EmittedRange::new(whole),
            page_size,
            lanes: [Lane::new(whole, Density::default())].into(),
            cutting: if may_cut {
                Cutting::Allowed
            } else {
                Cutting::Never
            },
            requests: 0,
            objects: 0,
            seconds: 0,
            held_bytes: 0,
            latest_page_bytes: 0,
            is_newest_first: true,
            order: Order::NewestFirst,
            recovery: None,
            share: Share::default(),
        }
    }

    pub(crate) fn leaving_in(self, order: Order) -> Self {
        Self { order, ..self }
    }

    pub(crate) fn recovering(self, recovery: Option<Recovery>) -> Self {
        Self { recovery, ..self }
    }

    /// Counts what it holds together with other reads, so that they fill one buffer.
    pub(crate) fn sharing(mut self, total: Arc<AtomicUsize>) -> Self {
        self.share.total = total;
        self
    }

    fn pages(&self) -> f64 {
        self.objects as f64 / f64::from(self.page_size)
    }

    /// Pages a second.
    fn average(&self) -> f64 {
        self.pages() / (self.seconds as f64 + 1.0)
    }

    fn choose(&self, fill: Fill) -> Option<Move> {
        let outlooks: Vec<_> = self
            .lanes
            .iter()
            .map(|lane| lane.outlook(self.average()))
            .collect();
        let tally = Tally {
            requests: self.requests,
            pages: self.pages(),
            page_bytes: self.latest_page_bytes,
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
            self.is_newest_first = false;
        }
        self.seconds = self
            .seconds
            .saturating_add(lane.seconds_read_by(&page, self.objects == 0));
        let objects = lane.append(page, self.page_size, self.recovery);
        self.objects += objects.len() as u64;
        self.held_bytes += bytes(objects);
        if objects.len() == self.page_size as usize {
            self.latest_page_bytes = bytes(objects);
        }
        Ok(())
    }

    fn recover(&mut self, request: &PageRequest) -> bool {
        let is_sound = |&it: &Recovery| it == Recovery::FromStart || self.is_newest_first;
        let recovery = self.recovery.filter(is_sound);
        let mut lanes = self.lanes.iter_mut();
        let lane = lanes.find(|lane| lane.span.lt == request.created.lt);
        lane.zip(recovery)
            .is_some_and(|(lane, how)| lane.recover(how))
    }
}

fn bytes(objects: &[Object]) -> usize {
    objects.iter().map(Object::bytes).sum()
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
        self.share
            .set(self.held_bytes + under_way * self.latest_page_bytes)
    }

    fn has_request(&self, fill: Fill) -> bool {
        self.choose(fill).is_some()
    }

    fn next_request(&mut self, fill: Fill) -> Option<PageRequest> {
        let index = match self.choose(fill)? {
            Move::Continue { lane } => lane,
            Move::Cut { lane, keep_pages } => {
                let average = self.average();
                let older = self.lanes.get_mut(lane)?.cut(keep_pages, average)?;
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
        match page {
            Ok(page) => self
                .file(&request, page)
                .map_err(|cause| Error::new(cause, request_id)),
            Err(error) if error.is_lost_cursor() && self.recover(&request) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn pop(&mut self) -> Option<Chunk<Object>> {
        let index = match self.order {
            Order::NewestFirst => 0,
            Order::Arrival => self.lanes.iter().position(|it| !it.pages.is_empty())?,
        };
        let lane = self.lanes.get_mut(index)?;
        let rows = lane.pages.pop_front()?;
        let span = lane.span;
        let lane_has_left = lane.state == State::Done && lane.pages.is_empty();
        if lane_has_left {
            self.lanes.remove(index);
        }
        self.held_bytes -= bytes(&rows);
        let is_complete = match self.order {
            Order::NewestFirst => self.is_complete(),
            Order::Arrival => {
                let gte = span.gte.or(Some(0));
                self.emitted = EmittedRange::new(Span { gte, ..span });
                lane_has_left
            }
        };
        self.emitted.note(&rows);
        let mark = self.emitted.mark(is_complete);
        Some(Chunk {
            rows,
            mark: mark.filter(|_| is_complete || self.is_newest_first),
        })
    }

    fn is_complete(&self) -> bool {
        self.lanes.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Resource;

    #[test]
    fn reads_of_one_client_fill_one_buffer_until_they_are_dropped() {
        let total = Arc::default();
        let holding_a_page = || {
            let mut plan = ListPlan::new(Span::default(), 100, false).sharing(Arc::clone(&total));
            let request = plan.next_request(Fill::of(0)).unwrap();
            let page = Page {
                objects: vec![Object::parse(Resource::CHARGES, r#"{"id":"a"}"#).unwrap()],
                has_more: false,
            };
            plan.file(&request, page).unwrap();
            plan
        };
        let (first, second) = (holding_a_page(), holding_a_page());
        let one_page = first.held_bytes();
        assert!(one_page > 0);
        assert_eq!(second.held_bytes(), 2 * one_page);
        drop(first);
        assert_eq!(second.held_bytes(), one_page);
    }

    #[test]
    fn a_page_counts_against_the_buffer_from_its_request_until_it_leaves() {
        let mut plan = ListPlan::new(Span::default(), 1, false);
        let mut held = Vec::new();
        for id in ["aa", "bb"] {
            let request = plan.next_request(Fill::of(0)).unwrap();
            held.push(plan.held_bytes());
            let json = format!(r#"{{"id":"{id}"}}"#);
            let page = Page {
                objects: vec![Object::parse(Resource::CHARGES, &json).unwrap()],
                has_more: true,
            };
            plan.file(&request, page).unwrap();
            held.push(plan.held_bytes());
        }
        while plan.pop().is_some() {
            held.push(plan.held_bytes());
        }
        let page = Object::parse(Resource::CHARGES, r#"{"id":"aa"}"#)
            .unwrap()
            .bytes();
        assert_eq!(held, [0, 1, 2, 2, 1, 0].map(|pages| pages * page));
        assert_eq!((plan.requests, plan.pages()), (2, 2.0));
    }
}
