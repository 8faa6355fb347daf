//! Whatever happens to PayPal's rows and to earlier runs, a database comes to equal the report.

use std::time::Duration;

use jiff::Timestamp;
use paysluice_mirror::{Extent, SyncOptions, VerifyOptions};
use paysluice_sim::{Fault, Movement, PayPalRow, Reading, Scenario, Settlement, Simulator};
use proptest::{
    prelude::*,
    sample::{Index, select},
};

use crate::{
    paypal::{assert_equal, since},
    support::{DAY, Scratch, any_fault, crash_after_polls, for_any, paypal_client},
};

const HOUR: i64 = 3600;
/// How far the rows of the first sync reach back.
const HISTORY_HOURS: i64 = 20 * 24;
/// A moment so recent is within the look-back, even at the start of its day.
const RECENT_HOURS: i64 = 5 * 24;
const LONGEST_LAG_HOURS: u64 = 72;
const WEEK: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug)]
enum Step {
    /// A sale that PayPal reports only now. Beyond the look-back, nothing tells of it.
    Sale {
        at: Moment,
        updated_after: i64,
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
    /// A row changes or vanishes, and nothing tells of it.
    Silently {
        sale: Index,
        vanishes: bool,
    },
    /// PayPal leaves all rows, or those of one day, out of so many answers.
    Omit {
        day: Option<Moment>,
        answers: u32,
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
    Repair,
}

/// So many hours ago, perhaps moved to within two seconds of the start of that hour or day.
#[derive(Clone, Copy, Debug)]
struct Moment {
    hours_ago: i64,
    /// The length of an hour or a day, and the seconds from its start.
    from_edge: Option<(i64, i64)>,
}

#[derive(Clone, Copy, Debug)]
enum Mishap {
    None,
    Fault { request: u64, fault: Fault },
    Crash { polls: u32 },
}

impl Step {
    /// Whether it can change what an earlier run has read, with nothing to tell of it.
    fn is_silent(&self) -> bool {
        match self {
            Self::Sale { at, .. } => at.hours_ago >= RECENT_HOURS,
            other => matches!(other, Self::Silently { .. } | Self::Omit { .. }),
        }
    }
}

impl Moment {
    fn second(self, sim: &Simulator) -> i64 {
        let second = sim.now().as_second() - self.hours_ago * HOUR;
        let near_edge = |(length, offset)| second / length * length + offset;
        let second = self.from_edge.map_or(second, near_edge);
        second.min(sim.now().as_second())
    }
}

fn moment(hours: i64) -> impl Strategy<Value = Moment> {
    let from_edge = (select(vec![HOUR, 24 * HOUR]), -2..=2_i64);
    let parts = (0..hours, prop::option::weighted(0.8, from_edge));
    parts.prop_map(|(hours_ago, from_edge)| Moment {
        hours_ago,
        from_edge,
    })
}

fn sale(hours: i64) -> impl Strategy<Value = Step> {
    let updated_after = select(vec![0, 0, 1, 2, 2, 3, 4, 30 * HOUR]);
    let parts = (moment(hours), updated_after, any::<bool>());
    parts.prop_map(|(at, updated_after, is_pending)| Step::Sale {
        at,
        updated_after,
        is_pending,
    })
}

/// A sale that is begun in a day's last seconds and updated in the next day's first.
fn straddling_sale() -> impl Strategy<Value = Step> {
    (0..HISTORY_HOURS, 1..=2_i64, 0..=1_i64).prop_map(|(hours_ago, before, after)| Step::Sale {
        at: Moment {
            hours_ago,
            from_edge: Some((24 * HOUR, -before)),
        },
        updated_after: before + after,
        is_pending: false,
    })
}

fn step() -> impl Strategy<Value = Step> {
    let mishap = prop_oneof![
        Just(Mishap::None),
        (1..14_u64, any_fault()).prop_map(|(request, fault)| Mishap::Fault { request, fault }),
        (1..120_u32).prop_map(|polls| Mishap::Crash { polls }),
    ];
    let export = prop::option::weighted(0.2, (moment(HISTORY_HOURS), moment(HISTORY_HOURS)));
    let omission = (prop::option::of(moment(HISTORY_HOURS)), 1..9_u32);
    let ways = [
        Settlement::InPlace,
        Settlement::Moved,
        Settlement::SecondRow,
    ];
    let settle = (any::<Index>(), select(ways.to_vec()), any::<bool>());
    prop_oneof![
        4 => sale(RECENT_HOURS),
        1 => sale(HISTORY_HOURS),
        2 => moment(RECENT_HOURS).prop_map(|at| Step::Twins { at }),
        8 => settle.prop_map(|(sale, how, is_denied)| Step::Settle { sale, how, is_denied }),
        1 => any::<(Index, bool)>().prop_map(|(sale, vanishes)| Step::Silently { sale, vanishes }),
        1 => omission.prop_map(|(day, answers)| Step::Omit { day, answers }),
        1 => Just(Step::Repair),
        5 => prop_oneof![1..48_u64, 48..900_u64].prop_map(|hours| Step::Pass { hours }),
        1 => (3..=LONGEST_LAG_HOURS).prop_map(|hours| Step::Lag { hours }),
        8 => (export, mishap).prop_map(|(export, mishap)| Step::Run { export, mishap }),
    ]
}

fn story() -> impl Strategy<Value = (Reading, Vec<Step>)> {
    let past_sale = prop_oneof![sale(HISTORY_HOURS), straddling_sale()];
    let history = (prop::collection::vec(past_sale, 1..8), any::<bool>());
    let history = history.prop_map(|(mut sales, is_synced)| {
        sales.extend(is_synced.then_some(Step::Run {
            export: None,
            mishap: Mishap::None,
        }));
        sales
    });
    let steps = (history, prop::collection::vec(step(), 4..24), any::<bool>());
    let steps = steps.prop_map(|(history, mut later, is_all_announced)| {
        // Such a story must converge in one sync, with no help from the sweep.
        later.retain(|step| !(is_all_announced && step.is_silent()));
        [history, later].concat()
    });
    (select(Reading::ALL.to_vec()), steps)
}

async fn converges(db: Scratch, (reading, steps): (Reading, Vec<Step>)) {
    let mut scenario = Scenario::default();
    scenario.paypal.reading = reading;
    let sim = Simulator::new(scenario);
    let (follow, paypal) = (since(&sim, HISTORY_HOURS / 24 + 2), sim.paypal());
    let (mut sales, mut has_run, mut has_silent_change) = (Vec::new(), false, false);
    let mut last_fault = 0;
    for step in steps {
        has_silent_change |= (has_run && step.is_silent()) || matches!(step, Step::Omit { .. });
        match step {
            Step::Sale {
                at,
                updated_after,
                is_pending,
            } => {
                let updated = sim.now().as_second().min(at.second(&sim) + updated_after);
                let sale = Movement::new("T0006", "EUR", 4000);
                let sale = sale.at(at.second(&sim)).updated(updated);
                let sale = if is_pending {
                    sale.status('P').unbooked()
                } else {
                    sale.fee(-155)
                };
                sales.push((paypal.add(sale), is_pending));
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
            Step::Silently { sale, vanishes } if !sales.is_empty() => {
                let (id, _) = sales.remove(sale.index(sales.len()));
                let other = Movement::new("T0006", "EUR", 4000).subject("Other");
                match vanishes {
                    true => paypal.remove(&id).unwrap(),
                    false => paypal.rewrite(&id, other).unwrap(),
                }
            }
            Step::Settle { .. } | Step::Silently { .. } => {}
            Step::Omit { day, answers } => {
                let start = day.map(|day| day.second(&sim));
                paypal.omit(start.map_or(0..i64::MAX, |it| it..it + 24 * HOUR), answers);
            }
            Step::Repair => {
                let options = VerifyOptions {
                    repair: true,
                    ..Default::default()
                };
                // There may be nothing to repair yet, or a fault that an earlier run did not reach.
                let _ = paysluice_mirror::verify(&db.address, &paypal_client(&sim), &options).await;
            }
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

    paypal.omit(0..0, 0);
    paypal.set_lag(Duration::from_hours(3));
    sim.advance(Duration::from_hours(LONGEST_LAG_HOURS) + DAY);
    let client = paypal_client(&sim);
    db.sync(&client, &follow).await;
    if has_silent_change {
        // The sweep takes four weeks, and a row that has vanished one more sync.
        for pause in [WEEK, WEEK, WEEK, WEEK, DAY] {
            sim.advance(pause);
            db.sync(&client, &follow).await;
        }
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
fn one_clean_sync_converges_and_the_sweep_finds_silent_changes_in_sqlite() {
    for_any(48, story(), async || Scratch::sqlite(), converges);
}

#[test]
fn one_clean_sync_converges_and_the_sweep_finds_silent_changes_in_postgres() {
    for_any(4, story(), Scratch::postgres, converges);
}
