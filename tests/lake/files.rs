//! How a large table is cut into files, and how a table's folder is kept small.

use jiff::{SignedDuration, Timestamp};
use paysluice_lake::{Lake, Location, Progress, Published};
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{self as store, Address, Archive, Filter, TableDef};

use super::*;

const SALES: &str = "lake/sales";
const ROWS_A_DAY: i64 = 4_000;

/// A narrow table, so that many rows take little time.
struct Sales {
    sandbox: Sandbox,
    address: Address,
    table: TableDef,
    archive: Archive,
}

impl Sales {
    fn new() -> Self {
        let sandbox = Sandbox::march(0, 0);
        let file = store::Database::file(sandbox.path("books.db"));
        let address = Address::new(file, None, String::new()).unwrap();
        let fields = [
            Field::required("id", Type::Int),
            Field::nullable("created", Type::Timestamp),
        ];
        let table = TableDef::new("sales", Schema::new(fields)).key(&["id"]);
        let table = table.index(&["created"]).stamped("created");
        let archive = sandbox.block_on(Archive::write(&address, "till")).unwrap();
        sandbox
            .block_on(archive.create(std::slice::from_ref(&table)))
            .unwrap();
        Self {
            sandbox,
            address,
            table,
            archive,
        }
    }

    /// Each row is an id and its day in March 2026, if it has one.
    fn write(&self, rows: impl IntoIterator<Item = (i64, Option<i64>)>) {
        let (ids, times) = rows
            .into_iter()
            .map(|(id, day)| (Some(id), day.map(march)))
            .unzip();
        let rows = Batch::new(
            self.table.schema().clone(),
            [Column::Int(ids), Column::Timestamp(times)],
        );
        self.commit(store::Change::Upsert {
            table: self.table.clone(),
            rows: rows.unwrap(),
        });
    }

    fn commit(&self, change: store::Change) {
        self.sandbox
            .block_on(self.archive.commit(vec![change]))
            .unwrap();
    }

    fn publish(&self) -> Published {
        let lake = Lake::new(Location::local(self.sandbox.path(LAKE)).unwrap()).unwrap();
        let (tables, progress) = ([self.table.clone()], Progress::default());
        self.sandbox
            .block_on(lake.publish(&self.address, &tables, &progress))
            .unwrap();
        progress.tables().remove("sales").unwrap()
    }

    #[track_caller]
    fn assert_equal(&self) {
        assert_equal(&self.sandbox, &Database::sqlite(&self.sandbox), LAKE);
    }
}

fn march(day: i64) -> Timestamp {
    "2026-02-28T00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * day)
}

#[test]
fn only_the_files_whose_days_have_changed_are_written_again() {
    let sales = Sales::new();
    let all = 7 * ROWS_A_DAY;
    sales.write((0..all).map(|id| (id, Some(1 + id / ROWS_A_DAY))));
    sales.write([(-1, None), (-2, Some(-30_000))]);
    assert_eq!(sales.publish().rows_written, all as u64 + 2);
    let mut runs = names_in(&sales.sandbox, SALES);
    runs.retain(|name| name.starts_with("days-"));
    assert_eq!(
        Vec::from_iter(runs.iter().map(|name| &name[5..22])),
        [
            "19700101-19700102",
            "19700102-20260304",
            "20260304-20260307",
            "20260307-99991231"
        ]
    );

    sales.write([(all, Some(400))]);
    assert_eq!(sales.publish().rows_written, 4_001);
    // A row that moves leaves one file and joins another.
    sales.write([(-1, Some(7))]);
    assert_eq!(sales.publish().rows_written, 1 + 4_002);
    sales.commit(store::Change::Replace {
        table: sales.table.clone(),
        filter: Filter::all().within("created", &(march(4)..march(7))),
        rows: Vec::new(),
    });
    let emptied = sales.publish();
    assert_eq!((emptied.is_new, emptied.rows_written), (true, 0));
    assert!(!sales.publish().is_new);
    sales.write([(-3, Some(5)), (-4, None)]);
    assert_eq!(sales.publish().rows_written, 1 + 2);
    sales.assert_equal();

    // A row that was deleted by hand is missed at the next change of any file.
    Database::sqlite(&sales.sandbox).execute("DELETE FROM sales WHERE id = 0");
    sales.write([(-5, Some(7))]);
    let mended = sales.publish();
    assert_eq!(mended.rows_written, mended.rows);
    sales.assert_equal();
}

#[test]
fn a_checkpoint_stands_for_the_commits_before_it_and_old_files_go_when_their_time_is_up() {
    let sales = Sales::new();
    let publish_rows = |ids| {
        for id in ids {
            sales.write([(id, Some(id))]);
            sales.publish();
        }
    };
    let count = |start: &str| {
        let names = names_in(&sales.sandbox, SALES);
        names.iter().filter(|name| name.starts_with(start)).count()
    };
    publish_rows(0..12);
    assert_eq!((count("days-"), count("_delta_log/0")), (12, 12 + 1));

    engines(&sales.sandbox, "forget", &[SALES.into()]);
    publish_rows(12..22);
    assert!(!sales.publish().is_new);
    // The checkpoint of version 20, and the commits from that one on.
    assert_eq!((count("days-"), count("_delta_log/0")), (1, 1 + 3));
    sales.assert_equal();

    engines(&sales.sandbox, "keep-log", &[SALES.into()]);
    publish_rows(22..32);
    assert_eq!(count("_delta_log/0"), 2 + 14);
}
