use std::{fs, path::PathBuf};

use paysluice_job::Job;

use crate::{END, PAYPAL_ROWS, START, STRIPE_OBJECTS, World, json_lines, run};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

fn load(world: &World, name: &str) -> Job {
    const DATES: &str = "since=2026-03-01T00:00:00Z,until=2026-03-03T00:00:00Z";
    let database = world.folder.path().join("books.db");
    let arguments = match name {
        "stripe.conf" => format!("since={START},until={END}"),
        "nightly-database.conf" => format!(
            "month=2026-03,until=2026-03-03,month_unix={START},until_unix={END},database_url=jdbc:sqlite:{}",
            database.display()
        ),
        _ => format!("{DATES},bucket=books,period=2026-03"),
    };
    let mut variables = world.variables();
    variables.define(&arguments).unwrap();
    Job::load(&folder().join(name), &variables).unwrap()
}

#[tokio::test]
async fn every_example_builds() {
    let world = World::new().await;
    let mut built = 0;
    for file in fs::read_dir(folder()).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if let Some(stem) = name.strip_suffix(".conf") {
            assert_eq!(load(&world, &name).name(), stem);
            built += 1;
        }
    }
    assert!(built >= 5);
}

#[tokio::test]
async fn the_file_examples_leave_one_copy_after_two_runs() {
    let world = World::new().await;
    for name in ["paypal.conf", "stripe-columns.conf"].repeat(2) {
        run(load(&world, name)).await;
    }
    assert_eq!(world.only_file("paypal").lines().count(), 1 + PAYPAL_ROWS);
    let payments = json_lines(&world.only_file("payments"));
    assert_eq!(payments.len(), STRIPE_OBJECTS);
    assert_eq!(
        payments[0]["amount_minor"],
        world.stripe_objects()[0]["amount"]
    );
    assert_eq!(payments[0].get("content"), None);
}

#[tokio::test]
async fn the_nightly_example_leaves_one_copy_after_two_runs() {
    let world = World::new().await;
    for _ in 0..2 {
        run(load(&world, "nightly-database.conf")).await;
    }
    let database = rusqlite::Connection::open(world.folder.path().join("books.db")).unwrap();
    for (table, rows) in [
        ("stripe_payments", STRIPE_OBJECTS),
        ("paypal_2026-03", PAYPAL_ROWS),
    ] {
        let count = format!(r#"SELECT count(*) FROM "{table}""#);
        assert_eq!(
            database.query_one(&count, [], |row| row.get(0)),
            Ok(rows as i64)
        );
    }
}
