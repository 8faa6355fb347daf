//! The book-keeping of a read: its windows, oldest first, and which of their rows may be yielded.
//!
//! A split read starts with the probes at both ends, which also tells at once if PayPal lacks a
//! part of the range. Where windows are cut depends only on what PayPal holds, never on timing.

use std::{collections::VecDeque, sync::Arc};

use paysluice_flow::{
    Chunk, Mark,
    merge::{Fill, Plan},
};

use crate::{
    Error, Query, Transaction,
    error::{BadPage, Cause},
    overlap::Overlap,
    page::{Answer, PageRequest},
    place::CLOSE,
    query::Range,
    time::at,
    window::{self, Consistency, Role, Span, Window},
};

/// A sync runs two reads by cells side by side, and needs room for the stored rows as well. So each
/// gets a quarter of the buffer, which is about one full window.
const CELL_READ_WEIGHT: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    window: u64,
    pub(crate) page: PageRequest,
}

pub(crate) struct Reply {
    pub(crate) ticket: Ticket,
    pub(crate) answer: Answer,
    pub(crate) debug_id: Option<String>,
}

pub(crate) struct ReportPlan {
    start: i64,
    /// Unknown in an open-ended read, until PayPal has said how far its report reaches.
    end: Option<i64>,
    page_size: u32,
    windows: VecDeque<Window>,
    next_id: u64,
    is_probing: bool,
    overlap: Overlap,
    account: Option<Arc<str>>,
    under_way: usize,
    largest_page_bytes: usize,
    /// How many times each held byte counts against the buffer.
    buffer_weight: usize,
}

impl ReportPlan {
    pub(crate) fn new(query: Query, page_size: u32) -> Self {
        let (start, end) = match query.range {
            Range::Window(span) | Range::Untrimmed(span) => (span.start, Some(span.end)),
            Range::Split { start, end } => (start, end),
        };
        let mut plan = Self {
            start,
            end,
            page_size,
            windows: VecDeque::new(),
            next_id: 0,
            is_probing: matches!(query.range, Range::Split { .. }),
            overlap: Overlap::default(),
            account: None,
            under_way: 0,
            largest_page_bytes: 0,
            buffer_weight: match query.range {
                Range::Untrimmed(_) => CELL_READ_WEIGHT,
                Range::Window(_) | Range::Split { .. } => 1,
            },
        };
        match query.range {
            Range::Window(span) => plan.insert(0, [span], Role::Single),
            Range::Untrimmed(span) => plan.insert(0, span.into_longest_parts(), Role::Part),
            Range::Split { start, end } => {
                plan.insert(0, [Span::probe(start)], Role::Probe);
                plan.insert(1, end.map(Span::probe), Role::Probe);
            }
        }
        plan
    }

    fn insert(&mut self, index: usize, spans: impl IntoIterator<Item = Span>, role: Role) {
        for (offset, span) in spans.into_iter().enumerate() {
            self.next_id += 1;
            self.windows
                .insert(index + offset, Window::new(self.next_id, span, role));
        }
    }

    /// The oldest window with a page that may be asked for.
    fn next_to_request(&self, fill: Fill) -> Option<usize> {
        let index = self
            .windows
            .iter()
            .position(|it| it.requested < it.page_count)?;
        let window = self.windows.get(index)?;
        let is_awaited = match window.role {
            Role::Single => window.requested == window.emitted,
            _ => index == 0 || self.is_probing,
        };
        (is_awaited || !fill.is_full()).then_some(index)
    }

    fn store(&mut self, ticket: Ticket, answer: Answer) -> Result<(), Cause> {
        let Some(index) = self.windows.iter().position(|it| it.id == ticket.window) else {
            return Ok(());
        };
        let mut page = match answer {
            Answer::Page(page) => page,
            Answer::TooLarge { total_items } => return self.cut(index, total_items),
        };
        if *self.account.get_or_insert_with(|| page.account.clone()) != page.account {
            return Err(BadPage::OtherAccount.into());
        }
        self.largest_page_bytes = self.largest_page_bytes.max(window::bytes(&page.rows));

        let window = self.windows.get_mut(index).ok_or(Cause::Lost)?;
        match window.check_consistency(page.state) {
            Consistency::Consistent => {}
            Consistency::ReadAgain => {
                self.next_id += 1;
                *window = window.restarted(self.next_id);
                return Ok(());
            }
            Consistency::GiveUp if window.role == Role::Single => return Err(Cause::TotalsChanged),
            Consistency::GiveUp => return Err(Cause::RereadsRanOut),
        }
        window.page_count = page.state.total_items.div_ceil(self.page_size).max(1);
        if window.role == Role::Probe {
            for row in &mut page.rows {
                row.require_time_in(window.span);
            }
        }
        window.put(ticket.page.number, page.rows);
        if self.is_probing {
            self.go_on_probing(page.state.horizon)?;
        }
        Ok(())
    }

    fn cut(&mut self, index: usize, total_items: Option<u64>) -> Result<(), Cause> {
        let Window { span, role, .. } = self.windows.remove(index).ok_or(Cause::Lost)?;
        if role == Role::Single {
            return Err(Cause::WindowTooLarge);
        }
        let parts = span
            .into_smaller_parts(total_items)
            .filter(|_| role == Role::Part);
        let too_large = Cause::MomentTooLarge {
            start: at(span.start),
            end: at(span.end),
        };
        self.insert(index, parts.ok_or(too_large)?, Role::Part);
        Ok(())
    }

    fn go_on_probing(&mut self, horizon: Option<i64>) -> Result<(), Cause> {
        let Some(end) = self.end else {
            let horizon = horizon.ok_or(Cause::NoHorizon)?;
            let end = horizon - CLOSE;
            if end <= self.start {
                return Err(Cause::NotReady {
                    reaches: Some(at(horizon)),
                });
            }
            self.end = Some(end);
            self.insert(1, [Span::probe(end)], Role::Probe);
            return Ok(());
        };
        if self.windows.iter().all(Window::is_complete) {
            let start = self.start;
            self.insert(1, Span { start, end }.into_longest_parts(), Role::Part);
            self.is_probing = false;
        }
        Ok(())
    }

    fn mark(&self) -> Option<Mark> {
        let (start, end) = (self.start, self.end?);
        let reached = self
            .windows
            .front()
            .map_or(end, |next| next.span.start.clamp(start, end));
        Some(Mark {
            covered: at(start)..at(reached),
            whole: Some(at(start)..at(end)),
        })
    }
}

impl Plan for ReportPlan {
    type Request = Ticket;
    type Reply = Reply;
    type Item = Chunk<Transaction>;
    type Error = Error;

    fn held_bytes(&self) -> usize {
        let waiting: usize = self.windows.iter().map(|window| window.waiting_bytes).sum();
        (waiting + self.under_way * self.largest_page_bytes) * self.buffer_weight
    }

    fn has_request(&self, fill: Fill) -> bool {
        self.next_to_request(fill).is_some()
    }

    fn next_request(&mut self, fill: Fill) -> Option<Ticket> {
        let index = self.next_to_request(fill)?;
        let window = self.windows.get_mut(index)?;
        window.requested += 1;
        self.under_way += 1;
        let page = PageRequest {
            span: window.span,
            number: window.requested,
            size: self.page_size,
        };
        Some(Ticket {
            window: window.id,
            page,
        })
    }

    fn accept(&mut self, reply: Reply) -> Result<(), Error> {
        self.under_way -= 1;
        self.store(reply.ticket, reply.answer)
            .map_err(|cause| Error::new(cause, reply.debug_id))
    }

    fn pop(&mut self) -> Option<Chunk<Transaction>> {
        let head = self.windows.front_mut().filter(|_| !self.is_probing)?;
        let mut rows = head.take()?;
        if head.role != Role::Single {
            self.overlap.drop_repeats(&mut rows, head.span);
        }
        if head.emitted == head.page_count {
            self.overlap.next_window();
            self.windows.pop_front();
        }
        Some(Chunk {
            rows,
            mark: self.mark(),
        })
    }

    fn is_complete(&self) -> bool {
        self.windows.is_empty()
    }
}

#[cfg(test)]
mod tests;
