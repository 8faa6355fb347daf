//! One set of guarantees, and every destination held to it.

mod gate;
#[path = "../../crates/store/tests/loads/mysql_client.rs"]
mod mysql_client;
mod pipes;
mod several;
mod target;

use paysluice_sim::Fault;
use rustix::process::Signal;

use self::{
    gate::Gate,
    target::{Kind, Rows, Target},
};

/// Declares each check as a test for each of the kinds that follow it.
macro_rules! conformance {
    ($($check:ident: $($kind:ident)+;)+) => {$(
        #[allow(non_snake_case)]
        mod $check {$(
            #[test]
            fn $kind() {
                super::$check(&super::Target::new(super::Kind::$kind));
            }
        )+}
    )+};
}

conformance! {
    a_provider_error_damages_nothing:
        StandardOutput File Folder S3Object S3Folder Sqlite Postgres MySql;
    a_signal_damages_nothing:
        StandardOutput File Folder S3Object S3Folder Sqlite Postgres MySql;
    a_killed_run_damages_nothing_and_the_next_one_clears_up:
        StandardOutput File Folder S3Object S3Folder Sqlite Postgres MySql;
    a_full_disk_damages_nothing:
        StandardOutput File Folder S3Object S3Folder Sqlite Postgres MySql;
    a_second_run_into_the_same_place_is_turned_away_and_the_first_completes:
        File Folder S3Object S3Folder Sqlite Postgres MySql;
    a_run_next_door_leaves_a_live_runs_work_alone:
        File Folder S3Object S3Folder Sqlite;
    new_files_have_mode_0640:
        File Folder Sqlite;
}

/// Readers see what was there before or, on standard output, the first rows, each whole.
#[track_caller]
fn assert_undamaged(target: &Target, before: Option<Rows>) {
    match (target.kind, before) {
        (Kind::StandardOutput, _) => {
            let (printed, all) = (target.visible().unwrap(), target.ids(Rows::New));
            assert!((1..all.len()).contains(&printed.len()));
            assert_eq!(printed, all[..printed.len()]);
        }
        (_, Some(rows)) => target.assert_holds(rows),
        (_, None) => assert_eq!((target.visible(), target.published()), (None, vec![])),
    }
}

#[track_caller]
fn assert_tidy(target: &Target) {
    assert_eq!(target.work_in_progress(), [""; 0]);
}

fn a_provider_error_damages_nothing(target: &Target) {
    target.sandbox.fail_next(4, Fault::Garbage);
    target.load(Rows::New).fails(1, &["Stripe", "JSON"]);
    assert_undamaged(target, None);
    assert_tidy(target);

    target.load(Rows::Old).succeeds();
    target.sandbox.fail_next(5, Fault::status(429));
    target.load(Rows::New).fails(75, &["HTTP 429"]);
    assert_undamaged(target, Some(Rows::Old));
    assert_tidy(target);
}

fn a_signal_damages_nothing(target: &Target) {
    let stop = |signal, code, before| {
        let (run, _gate) = Gate::hold_a_load(target);
        run.signal(signal);
        run.wait().failed(code, &["stopped"]);
        assert_undamaged(target, before);
        assert_tidy(target);
    };
    stop(Signal::INT, 130, None);
    target.load(Rows::Old).succeeds();
    stop(Signal::TERM, 143, Some(Rows::Old));
}

fn a_killed_run_damages_nothing_and_the_next_one_clears_up(target: &Target) {
    for (before, next) in [(None, Rows::Old), (Some(Rows::Old), Rows::New)] {
        let (run, _gate) = Gate::hold_a_load(target);
        run.signal(Signal::KILL);
        run.wait().exited(-9);
        assert_undamaged(target, before);
        if before.is_none() && !matches!(target.kind, Kind::StandardOutput | Kind::Postgres) {
            assert_ne!(target.work_in_progress(), [""; 0]);
        }

        target.load(next).succeeds();
        target.assert_holds(next);
        assert_tidy(target);
    }
}

fn a_full_disk_damages_nothing(target: &Target) {
    target.load(Rows::Old).succeeds();
    for (load, words) in target.loads_without_room() {
        load.fails(1, &[words]);
        assert_undamaged(target, Some(Rows::Old));
        assert_tidy(target);
    }
}

fn a_second_run_into_the_same_place_is_turned_away_and_the_first_completes(target: &Target) {
    for before in [None, Some(Rows::Old)] {
        if let Some(rows) = before {
            target.load(rows).succeeds();
        }
        let (first, gate) = Gate::hold_a_load(target);
        let requests = target.sandbox.requests();
        let second = target.load(Rows::Old).env("LOCK_WAIT_MS", "1");
        second.fails(75, &["another"]);
        assert_eq!(target.sandbox.requests(), requests);
        assert_undamaged(target, before);

        gate.open();
        first.wait().exited(0);
        target.assert_holds(Rows::New);
        assert_tidy(target);
    }
}

fn a_run_next_door_leaves_a_live_runs_work_alone(target: &Target) {
    let (live, gate) = Gate::hold_a_load(target);
    let work = target.work_in_progress();
    let folder = work[0].split_once('/').unwrap().0;
    let other = format!("{folder}/other.csv");
    let export = format!("export stripe --month 2026-01 --out {other}");
    target.sandbox.reading(&export).succeeds();
    std::fs::remove_file(target.sandbox.path(&other)).unwrap();

    gate.open();
    live.wait().exited(0);
    target.assert_holds(Rows::New);
}

fn new_files_have_mode_0640(target: &Target) {
    target.load(Rows::Old).succeeds();
    let mut modes: Vec<_> = target
        .published()
        .iter()
        .map(|name| target.mode(name))
        .collect();
    modes.dedup();
    assert_eq!(modes, [0o640]);
}
