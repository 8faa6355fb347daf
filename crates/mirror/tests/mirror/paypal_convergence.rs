//! Whatever happens to PayPal's rows and to earlier runs, a database comes to equal the report.

use std::time::Duration;

use jiff::Timestamp;
use paysluice_mirror::{Extent, SyncOptions};
use paysluice_sim::{Fault, Movement, PayPalRow, Reading, Scenario, Settlement, Simulator};
use proptest::{prelude::*, sample::Index};

use crate::{
    paypal::{assert_equal, since},
    support::{DAY, Scratch, any_fault, crash_after_polls, for_any, paypal_client},
};

const HOUR: i64 = 3600;
/// How far the rows of the first sync reach back.
const HISTORY_HOURS: i64 = 20 * 24;
const LOOK_BACK_HOURS: i64 = 7 * 24;
const LONGEST_LAG_HOURS: u64 = 72;

#[derive(Clone, Debug)]
enum Step {
    /// A sale that PayPal reports only now. Beyond the look-back, nothing tells of it.
    Sale {
        at: Moment,
        is_pending: bool,
    },
    Twins {
        at: Moment,
    },
    Settle {
        sale: Index,
        how: Settlement,
        is_denied: bool,
    },
    Pass {
        hours: u64,
    },
    Lag {
        hours: u64,
    },
    Run {
        export: Option<(Moment, Moment)>,
        mishap: Mishap,
    },
}

/// So many hours ago, perhaps moved to within seconds of the next midnight.
#[derive(Clone, Copy, Debug)]
struct Moment {
    hours_ago: i64,
    from_midnight: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
enum Mishap {
    None,
    Fault { request: u64, fault: Fault },
    Crash { polls: u32 },
}

impl Moment {
    fn second(self, sim: &Simulator) -> i64 {
        let second = sim.now().as_second() - self.hours_ago * HOUR;
        let midnight = (second / (24 * HOUR) + 1) * 24 * HOUR;
        (self.from_midnight).map_or(second, |offset| {
            (midnight + offset).min(sim.now().as_second())
        })
    }
}

fn moment(hours: i64) -> impl Strategy<Value = Moment> {
    (0..hours, prop::option::of(-2..=2_i64)).prop_map(|(hours_ago, from_midnight)| Moment {
        hours_ago,
        from_midnight,
    })
}

fn sale(hours: i64) -> impl Strategy<Value = Step> {
    (moment(hours), any::<bool>()).prop_map(|(at, is_pending)| Step::Sale { at, is_pending })
}

fn step() -> impl Strategy<Value = Step> {
    let mishap = prop_oneof![
        Just(Mishap::None),
        (1..14_u64, any_fault()).prop_map(|(request, fault)| Mishap::Fault { request, fault }),
        (1..120_u32).prop_map(|polls| Mishap::Crash { polls }),
    ];
    let export = prop::option::weighted(0.2, (moment(HISTORY_HOURS), moment(HISTORY_HOURS)));
    let ways = [
        Settlement::InPlace,
        Settlement::Moved,
        Settlement::SecondRow,
    ];
    let settle = (
        any::<Index>(),
        prop::sample::select(ways.to_vec()),
        any::<bool>(),
    );
    prop_oneof![
        4 => sale(LOOK_BACK_HOURS - 1),
        1 => sale(HISTORY_HOURS),
        2 => moment(LOOK_BACK_HOURS - 1).prop_map(|at| Step::Twins { at }),
        8 => settle.prop_map(|(sale, how, is_denied)| Step::Settle { sale, how, is_denied }),
        5 => prop_oneof![1..48_u64, 48..900_u64].prop_map(|hours| Step::Pass { hours }),
        1 => (3..=LONGEST_LAG_HOURS).prop_map(|hours| Step::Lag { hours }),
        8 => (export, mishap).prop_map(|(export, mishap)| Step::Run { export, mishap }),
    ]
}

fn story() -> impl Strategy<Value = (Reading, Vec<Step>)> {
    let history = prop::collection::vec(sale(HISTORY_HOURS), 1..8);
    let steps = (history, prop::collection::vec(step(), 4..24));
    let steps = steps.prop_map(|(history, later)| [history, later].concat());
    (prop::sample::select(Reading::ALL.to_vec()), steps)
}

async fn converges(db: Scratch, (reading, steps): (Reading, Vec<Step>)) {
    let mut scenario = Scenario::default();
    scenario.paypal.reading = reading;
    let sim = Simulator::new(scenario);
    let (follow, paypal) = (since(&sim, HISTORY_HOURS / 24 + 1), sim.paypal());
    let (mut sales, mut has_run, mut has_silent_change) = (Vec::new(), false, false);
    let mut last_fault = 0;
    for step in steps {
        match step {
            Step::Sale { at, is_pending } => {
                let sale = Movement::new("T0006", "EUR", 4000).at(at.second(&sim));
                let sale = if is_pending {
                    sale.status('P').unbooked()
                } else {
                    sale.fee(-155)
                };
                sales.push((paypal.add(sale), is_pending));
                has_silent_change |= has_run && at.hours_ago >= LOOK_BACK_HOURS;
            }
            Step::Twins { at } => sim.add_paypal_row(PayPalRow {
                copies: 2,
                ..PayPalRow::at(at.second(&sim))
            }),
            Step::Settle {
                sale,
                how,
                is_denied,
            } if !sales.is_empty() => {
                let (id, is_pending) = sales.remove(sale.index(sales.len()));
                let status = if !is_pending {
                    'V'
                } else if is_denied {
                    'D'
                } else {
                    'S'
                };
                paypal.settle(&id, status, how).unwrap();
                sales.extend((status == 'S').then_some((id, false)));
            }
            Step::Settle { .. } => {}
            Step::Pass { hours } => sim.advance(Duration::from_hours(hours)),
            Step::Lag { hours } => paypal.set_lag(Duration::from_hours(hours)),
            Step::Run { export, mishap } => {
                let options = export.map_or_else(|| follow.clone(), |ends| fixed(&sim, ends));
                let polls = match mishap {
                    Mishap::Crash { polls } => polls,
                    Mishap::None | Mishap::Fault { .. } => u32::MAX,
                };
                if let Mishap::Fault { request, fault } = mishap {
                    sim.fail(sim.stats().requests() + request, fault);
                    last_fault = last_fault.max(sim.stats().requests() + request);
                }
                crash_after_polls(polls, db.try_sync(&paypal_client(&sim), &options)).await;
                has_run = true;
            }
        }
    }
    for request in sim.stats().requests()..=last_fault {
        sim.fail(request, Fault::Delay(Duration::ZERO));
    }

    sim.advance(Duration::from_hours(LONGEST_LAG_HOURS) + DAY);
    let client = paypal_client(&sim);
    db.sync(&client, &follow).await;
    if has_silent_change {
        db.verify(&client, true).await;
    }
    assert_equal(&db, &sim).await;
    assert_eq!(db.verify(&client, false).await.differences, [].into());
}

fn fixed(sim: &Simulator, (one, other): (Moment, Moment)) -> SyncOptions {
    let (one, other) = (one.second(sim), other.second(sim));
    let until = Timestamp::from_second(one.max(other) + 1).ok();
    SyncOptions {
        since: Timestamp::from_second(one.min(other)).ok(),
        extent: Extent::Fixed { until },
        ..Default::default()
    }
}

#[test]
fn one_clean_sync_converges_and_a_repair_mends_silent_changes_in_sqlite() {
    for_any(32, story(), async || Scratch::sqlite(), converges);
}

#[test]
fn one_clean_sync_converges_and_a_repair_mends_silent_changes_in_postgres() {
    for_any(4, story(), Scratch::postgres, converges);
}
