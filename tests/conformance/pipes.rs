//! Standard output as a pipe.

use std::io::{BufRead, BufReader, PipeReader, Write, pipe, read_to_string};

use paysluice_sim::{Scenario, Shop};
use rustix::{io::ioctl_fionbio, process::Signal};

use crate::support::{Running, Sandbox, json_lines, sorted};

/// An export that is larger than a pipe, and its reader, which has seen the first bytes arrive.
fn export_into_a_pipe(sandbox: &Sandbox) -> (Running, BufReader<PipeReader>) {
    let (reader, writer) = pipe().unwrap();
    let run = sandbox.reading("export stripe -q").stdout(writer).spawn();
    let mut reader = BufReader::new(reader);
    assert!(reader.fill_buf().unwrap().starts_with(b"{"));
    (run, reader)
}

#[test]
fn a_reader_that_goes_away_ends_the_run_quietly_with_141() {
    let sandbox = Sandbox::march(1000, 0);
    let (run, reader) = export_into_a_pipe(&sandbox);
    drop(reader);
    assert_eq!(run.wait().exited(141).stderr, "");
}

#[test]
fn a_reader_that_stalls_holds_up_no_signal_and_gets_whole_rows() {
    let sandbox = Sandbox::march(1000, 0);
    for (signal, code) in [(Signal::TERM, 143), (Signal::KILL, -9)] {
        let (run, reader) = export_into_a_pipe(&sandbox);
        run.signal(signal);
        run.wait().exited(code);
        let rows = json_lines(&read_to_string(reader).unwrap());
        assert!((1..1000).contains(&rows.len()));
    }
}

#[test]
fn a_reader_that_stalls_holds_up_no_signal_to_a_report() {
    let shop = Some(Shop {
        sales: 900,
        days: 300,
    });
    let sandbox = Sandbox::new(Scenario {
        shop,
        ..Scenario::default()
    });
    let sync = "sync stripe --resources balance_transactions --out books.db";
    sandbox.reading(sync).succeeds();
    let (reader, writer) = pipe().unwrap();
    // Several times as large as a pipe.
    let report = sandbox.paysluice("report books.db --by day --format html");
    let run = report.stdout(writer).spawn();
    let mut reader = BufReader::new(reader);
    assert!(reader.fill_buf().unwrap().starts_with(b"<!doctype"));
    run.signal(Signal::TERM);
    run.wait().exited(143);
}

#[test]
fn a_non_blocking_pipe_that_is_full_is_waited_for() {
    let sandbox = Sandbox::march(200, 0);
    let (reader, mut writer) = pipe().unwrap();
    ioctl_fionbio(&writer, true).unwrap();
    while writer.write(&[b'\n'; 512]).is_ok() {}
    let call =
        sandbox.reading("export stripe --set stripe.page_size=10 --set stripe.concurrency=1");
    let mut run = call.stdout(writer).spawn();
    run.reaches("the second page", || sandbox.requests() >= 2);
    let printed = read_to_string(reader).unwrap();
    run.wait().exited(0);
    assert_eq!(json_lines(printed.trim_start()).len(), 200);
}

#[test]
fn two_runs_into_one_pipe_do_not_tear_each_others_rows() {
    let sandbox = Sandbox::march(200, 0);
    let alone = sandbox.reading("export stripe").succeeds().stdout;
    let (reader, writer) = pipe().unwrap();
    let runs = [writer.try_clone().unwrap(), writer]
        .map(|writer| sandbox.reading("export stripe").stdout(writer).spawn());
    let both = read_to_string(reader).unwrap();
    for run in runs {
        run.wait().exited(0);
    }
    assert!(sorted(both.lines()) == sorted(alone.lines().chain(alone.lines())));
}
