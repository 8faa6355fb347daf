//! What to do with the next request that the pacer allows.

use paysluice_flow::merge::Fill;

use crate::lane::State;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Outlook {
    pub(crate) state: State,
    pub(crate) pages_left: f64,
    pub(crate) is_measured: bool,
    pub(crate) can_be_cut: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub(crate) requests: u64,
    pub(crate) pages: f64,
    pub(crate) may_cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    Continue { lane: usize },
    Cut { lane: usize, keep_pages: f64 },
}

pub(crate) fn choose(lanes: &[Outlook], _tally: Tally, _fill: Fill) -> Option<Move> {
    lanes
        .iter()
        .position(|lane| lane.state == State::Idle)
        .map(|lane| Move::Continue { lane })
}
