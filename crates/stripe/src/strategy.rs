//! What to do with the next request that the pacer allows.
//!
//! A lane that waits is continued. Only when none does is a lane cut, since each cut costs a
//! partly filled page. The constants come from a search over even, seasonal and bursty histories.

use paysluice_flow::merge::Fill;

use crate::lane::State;

/// Reads of up to this many pages make the plain walk's requests.
const PLAIN_PAGES: f64 = 3.0;
/// A read may make this many requests beyond its pages, and [`EXTRA_PER_PAGE`] for each page.
const EXTRA_REQUESTS: f64 = 20.0;
const EXTRA_PER_PAGE: f64 = 0.1;
/// Below this fill any lane may be read. Above it, only those that the output will soon reach.
const ANY_LANE_FILL: f64 = 0.35;
/// The pages that a cut leaves to a lane, at the start of a read and in a long one.
const SHORT_LANE: f64 = 20.0;
const LONG_LANE: f64 = 38.0;
/// A lane with this many times those pages left is cut before any further from the output.
const OVERLONG: f64 = 1.65;

/// What is known and guessed about a lane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outlook {
    pub(crate) state: State,
    pub(crate) pages_left: f64,
    /// Whether the guess rests on the lane's own objects.
    pub(crate) is_measured: bool,
}

/// The read so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub(crate) requests: u64,
    /// Objects, divided by the page size.
    pub(crate) pages: f64,
    pub(crate) page_bytes: usize,
    pub(crate) may_cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    Continue { lane: usize },
    Cut { lane: usize, keep_pages: f64 },
}

/// `lanes` start with the one whose objects leave next. That one is never held up by a full buffer.
pub(crate) fn choose(lanes: &[Outlook], tally: Tally, fill: Fill) -> Option<Move> {
    let room_in_pages = (1.0 - fill.share()) / Fill::of(tally.page_bytes.max(1)).share();
    let near = if fill.share() < ANY_LANE_FILL {
        lanes
    } else {
        within(lanes, room_in_pages)
    };
    if let Some(lane) = near.iter().position(|lane| lane.state == State::Idle) {
        return Some(Move::Continue { lane });
    }
    let spent = share_of_extra_requests(lanes, tally);
    if !tally.may_cut || tally.pages < PLAIN_PAGES || fill.is_full() || spent > 1.0 {
        return None;
    }

    let usual = (SHORT_LANE + tally.pages / 90.0)
        .min(LONG_LANE)
        .min((room_in_pages * 0.35).max(3.0));
    let worth_cutting = 1.5 + 0.9 * spent * spent;
    let candidates = || {
        let lanes = near.iter().enumerate();
        lanes.filter(|(_, lane)| lane.is_measured && lane.pages_left >= worth_cutting)
    };
    let (lane, outlook) = candidates()
        .find(|(_, lane)| lane.pages_left > OVERLONG * usual)
        .or_else(|| candidates().max_by(|(_, a), (_, b)| a.pages_left.total_cmp(&b.pages_left)))?;
    Some(Move::Cut {
        lane,
        keep_pages: usual.min(f64::midpoint(outlook.pages_left, 1.0)),
    })
}

/// The first lane, and those that have fewer than `pages` unread before them.
fn within(lanes: &[Outlook], pages: f64) -> &[Outlook] {
    let mut ahead = 0.0;
    let last = lanes.iter().position(|lane| {
        ahead += lane.pages_left;
        ahead >= pages
    });
    last.and_then(|last| lanes.get(..=last)).unwrap_or(lanes)
}

/// How much of the allowance would be gone if one more lane were cut and every open one ended on an empty page.
fn share_of_extra_requests(lanes: &[Outlook], tally: Tally) -> f64 {
    // A lane that is fetching has its request counted already.
    let idle = lanes
        .iter()
        .filter(|lane| lane.state == State::Idle)
        .count();
    let extra = (tally.requests + idle as u64 + 1) as f64 - tally.pages;
    extra / (EXTRA_REQUESTS + EXTRA_PER_PAGE * tally.pages)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: usize = 1 << 30;
    const TALLY: Tally = Tally {
        requests: 100,
        pages: 100.0,
        page_bytes: 200_000,
        may_cut: true,
    };

    fn lane(state: State, pages_left: f64) -> Outlook {
        Outlook {
            state,
            pages_left,
            is_measured: true,
        }
    }

    #[test]
    fn with_a_full_buffer_only_the_first_lane_goes_on() {
        let (waiting, busy) = (lane(State::Idle, 50.0), lane(State::Fetching, 50.0));
        let with = |lanes: &[_], bytes| choose(lanes, TALLY, Fill::of(bytes));
        assert_eq!(with(&[busy, waiting], 0), Some(Move::Continue { lane: 1 }));
        assert_eq!(with(&[busy, waiting], FULL), None);
        assert_eq!(
            with(&[waiting, busy], FULL),
            Some(Move::Continue { lane: 0 })
        );
    }

    #[test]
    fn no_cut_takes_the_requests_past_a_tenth_above_the_pages_and_twenty_more() {
        let cuts_after = |requests| {
            let lanes = [lane(State::Fetching, 500.0)];
            choose(&lanes, Tally { requests, ..TALLY }, Fill::of(0)).is_some()
        };
        assert!(cuts_after(129) && !cuts_after(130));

        // Each lane that waits has a request to come.
        let waiting = [lane(State::Idle, 1.0); 14];
        assert_eq!(share_of_extra_requests(&waiting, TALLY), 0.5);
    }
}
