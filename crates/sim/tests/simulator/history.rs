use std::collections::BTreeMap;

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use paysluice_sim::{History, Shape};

use crate::{DAY, NEW_YEAR};

fn year_of(shape: Shape) -> Vec<i64> {
    History::spread(30_000, NEW_YEAR..NEW_YEAR + 365 * DAY, shape).times()
}

fn utc(second: i64) -> DateTime {
    Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap())
}

fn count(times: &[i64], test: impl Fn(DateTime) -> bool) -> usize {
    times.iter().filter(|&&time| test(utc(time))).count()
}

#[test]
fn every_shape_gives_exactly_its_count_in_order_within_any_range() {
    use Shape::*;
    for shape in [Even, Sale, Monthly, Seasonal, Bursty, Overfull] {
        for span in [1, 2, 601, DAY, 1_090 * DAY] {
            for count in [0, 1, 997] {
                let range = NEW_YEAR + 700..NEW_YEAR + 700 + span;
                let times = History::spread(count, range.clone(), shape).times();
                assert_eq!(times.len(), count, "{shape:?} over {span} s");
                assert!(times.is_sorted() && times.iter().all(|time| range.contains(time)));
            }
        }
        assert_eq!(
            History::spread(5, i64::MIN..i64::MAX, shape).times().len(),
            5
        );
        assert!(
            History::spread(5, NEW_YEAR..NEW_YEAR, shape)
                .times()
                .is_empty()
        );
    }
}

#[test]
fn a_sale_holds_a_third_in_six_hours() {
    let times = year_of(Shape::Sale);
    assert!(
        times
            .windows(10_000)
            .any(|run| run[9_999] - run[0] < DAY / 4)
    );
    assert!(count(&times, |at| at.month() == 12) > 4 * count(&times, |at| at.month() == 1));
}

#[test]
fn renewals_hold_nine_tenths_in_each_months_first_ten_minutes() {
    let renewal = |at: DateTime| at.day() == 1 && at.hour() == 0 && at.minute() < 10;
    assert!((27_000..27_020).contains(&count(&year_of(Shape::Monthly), renewal)));
}

#[test]
fn a_seasonal_shop_is_busy_in_the_evening_and_in_december() {
    let times = year_of(Shape::Seasonal);
    assert!(count(&times, |at| at.hour() == 19) > 5 * count(&times, |at| at.hour() == 3));
    assert!(count(&times, |at| at.month() == 12) > 3 * count(&times, |at| at.month() == 6));
}

#[test]
fn bursts_leave_dead_gaps_that_follow_the_seed() {
    let history = History::spread(30_000, NEW_YEAR..NEW_YEAR + 365 * DAY, Shape::Bursty);
    let times = history.times();
    assert!(times.windows(2).any(|pair| pair[1] - pair[0] > 7 * DAY));
    assert_eq!(times, history.times());
    assert_ne!(times, history.with_seed(1).times());
}

#[test]
fn three_overfull_years_have_three_months_past_paypals_cap() {
    let mut months = BTreeMap::new();
    for time in History::overfull(NEW_YEAR..NEW_YEAR + 1_096 * DAY).times() {
        *months.entry(utc(time).date().first_of_month()).or_insert(0) += 1;
    }
    let within = |low, high| {
        months
            .values()
            .filter(|rows| (low..=high).contains(*rows))
            .count()
    };
    assert_eq!((within(1_490, 1_510), within(15_000, 30_000)), (33, 3));
}
