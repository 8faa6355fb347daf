//! Exports and syncs from a Stripe that lists late, repeats ids and sends malformed objects.

use paysluice_sim::{Change, Scenario};

use crate::support::{Database, Sandbox, json_lines};

/// Its clock is far behind this machine's.
fn sandbox() -> Sandbox {
    Sandbox::new(Scenario {
        now: "2020-06-01T12:00:00Z".parse().unwrap(),
        ..Scenario::default()
    })
}

#[test]
fn an_export_ends_only_where_stripes_clock_says_that_the_list_is_complete() {
    let sandbox = sandbox();
    for out in ["rows.csv", "rows.db"] {
        let export =
            |list, range| sandbox.reading(&format!("export stripe {list} {range} -o {out}"));
        for (list, range, ready_at) in [
            ("charges", "--until 2020-06-02", "2020-06-02T00:10:00Z"),
            ("charges", "--since 2020-06-02", "2020-06-02T00:00:00Z"),
            (
                "charges",
                "--until 2020-06-01T11:55",
                "2020-06-01T12:05:00Z",
            ),
            (
                "transfer_reversals",
                "--until 2020-06-01T11:55",
                "2020-06-01T12:05:00Z",
            ),
            (
                "balance_transactions",
                "--until 2020-06-01T11:30",
                "2020-06-01T12:30:00Z",
            ),
        ] {
            export(list, range).fails(75, &[ready_at]);
        }
        export("charges", "--until 2020-06-01T11:30").succeeds();
    }
}

#[test]
fn an_export_that_is_moments_early_waits_for_the_last_late_object() {
    let sandbox = sandbox();
    let stripe = sandbox.sim.stripe();
    let until = sandbox.sim.now() - jiff::SignedDuration::from_secs(596);
    let late = Change::new().at(until.as_second() - 1);
    stripe
        .create("charges", late.late(std::time::Duration::from_secs(600)))
        .unwrap();
    let run = sandbox.reading(&format!("export stripe charges --until {until}"));
    assert_eq!(json_lines(&run.succeeds().stdout).len(), 1);
}

#[test]
fn lines_that_share_an_id_are_exported_once_each() {
    let sandbox = sandbox();
    let lines = Change::new()
        .items("lines", 150)
        .repeat_item_id("lines", 99, 50);
    let stripe = sandbox.sim.stripe();
    stripe.create("invoices", lines).unwrap();
    let rows = json_lines(
        &sandbox
            .reading("export stripe invoice_lines")
            .succeeds()
            .stdout,
    );
    let contents = rows.iter().map(|row| &row["content"]);
    let truth = stripe.items("invoices", "lines").unwrap();
    assert!(contents.eq(truth.iter().map(|(_, line)| line)));
}

#[test]
fn a_malformed_object_is_named_and_fails_a_file_but_only_itself_in_a_database() {
    let sandbox = sandbox();
    let create = |change| sandbox.sim.stripe().create("charges", change).unwrap();
    create(Change::new());
    let bad = create(Change::new().set("amount", "ada@example.com"));
    create(Change::new());
    for command in [
        "export stripe charges -o rows.csv",
        "sync stripe -o books.db",
        "verify books.db",
    ] {
        let run = sandbox.reading(command).fails(1, &[&bad]);
        assert!(!run.stderr.contains("ada@"), "{}", run.stderr);
    }
    assert!(!sandbox.path("rows.csv").exists());
    let stored = Database::sqlite(&sandbox).query("SELECT count(*) FROM stripe_charges");
    assert_eq!(stored, ["2"]);
}
