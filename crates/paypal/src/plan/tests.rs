//! A full buffer and late replies, which no small read against the simulator can show.

use super::*;
use crate::window::{LONGEST, ReportState};

const ROW: &str = r#"{"transaction_info":{}}"#;
const ROW_BYTES: usize = size_of::<Transaction>() + ROW.len();
const HELD_PER_ROW: usize = ROW_BYTES * CELL_READ_WEIGHT;

fn plan(range: Range) -> ReportPlan {
    ReportPlan::new(Query::of(range), 1)
}

fn span(end: i64) -> Span {
    Span { start: 0, end }
}

/// All the requests that the plan makes with this many bytes in its buffer.
fn requests(plan: &mut ReportPlan, bytes: usize) -> Vec<Ticket> {
    let mut tickets = Vec::new();
    while plan.has_request(Fill::of(bytes)) {
        tickets.push(plan.next_request(Fill::of(bytes)).unwrap());
    }
    tickets
}

fn with_full_buffer(plan: &mut ReportPlan) -> Vec<Ticket> {
    requests(plan, usize::MAX)
}

fn with_empty_buffer(plan: &mut ReportPlan) -> Vec<Ticket> {
    requests(plan, 0)
}

/// Answers with one row of three.
fn answer(plan: &mut ReportPlan, ticket: Ticket) {
    answer_of(plan, ticket, 3);
}

fn answer_of(plan: &mut ReportPlan, ticket: Ticket, total_items: u32) {
    let page = crate::page::Page {
        account: "A".into(),
        state: ReportState {
            total_items,
            horizon: None,
        },
        rows: vec![Transaction::parse("A", ROW).unwrap()],
    };
    let reply = Reply {
        ticket,
        answer: Answer::Page(page),
        debug_id: None,
    };
    plan.accept(reply).unwrap();
}

#[test]
fn with_a_full_buffer_only_the_oldest_part_is_read() {
    let mut plan = plan(Range::Untrimmed(span(2 * LONGEST)));
    let first = with_full_buffer(&mut plan);
    assert_eq!(first.len(), 1);
    answer(&mut plan, first[0]);
    let rest = with_full_buffer(&mut plan).into_iter();
    assert!(
        rest.map(|it| (it.page.span.start, it.page.number))
            .eq([(0, 2), (0, 3)])
    );
    assert_eq!(with_empty_buffer(&mut plan).len(), 2);
}

#[test]
fn with_a_full_buffer_one_window_is_read_no_further_than_its_next_page() {
    let mut plan = plan(Range::Window(span(60)));
    for _ in 0..3 {
        let next = with_full_buffer(&mut plan);
        assert_eq!(next.len(), 1);
        answer(&mut plan, next[0]);
        assert!(with_full_buffer(&mut plan).is_empty() && !plan.is_complete());
        assert_eq!(plan.pop().unwrap().rows.len(), 1);
    }
    assert!(plan.is_complete());
}

#[test]
fn both_probes_are_read_even_with_a_full_buffer() {
    let (start, end) = (0, Some(60));
    let probes = with_full_buffer(&mut plan(Range::Split { start, end }));
    assert_eq!(probes.len(), 2);
}

#[test]
fn a_page_counts_as_held_from_its_request_until_it_leaves() {
    let mut plan = plan(Range::Untrimmed(span(60)));
    let first = with_empty_buffer(&mut plan);
    answer(&mut plan, first[0]);
    assert_eq!(plan.held_bytes(), HELD_PER_ROW);
    for ticket in with_empty_buffer(&mut plan) {
        assert_eq!(plan.held_bytes(), 3 * HELD_PER_ROW);
        answer(&mut plan, ticket);
    }
    for left in [2, 1, 0] {
        plan.pop().unwrap();
        assert_eq!(plan.held_bytes(), left * HELD_PER_ROW);
    }
}

#[test]
fn a_part_that_is_read_again_takes_only_the_replies_to_its_new_requests() {
    let mut plan = plan(Range::Untrimmed(span(LONGEST + 60)));
    let first_pages = with_empty_buffer(&mut plan);
    answer(&mut plan, first_pages[0]);
    let old = with_empty_buffer(&mut plan);
    answer_of(&mut plan, old[0], 1);

    let again = with_empty_buffer(&mut plan);
    answer(&mut plan, old[1]);
    answer(&mut plan, first_pages[1]);
    answer_of(&mut plan, again[0], 1);
    assert_eq!(plan.pop().unwrap().rows.len(), 1);
    assert_eq!(plan.held_bytes(), HELD_PER_ROW);
}
