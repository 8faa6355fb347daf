use std::{fs, os::unix::fs::symlink, path::Path};

use paysluice_flow::{ErrorKind, InvalidOption, Sink};
use paysluice_schema::Batch;
use paysluice_sinks::{
    DataMode, FileSink, FileType, FolderMode, FolderOptions, FormatOptions, Location,
};
use tempfile::tempdir;

use crate::{assert_tree, every_type, ids, run, stage, texts, tree};

fn build(path: &Path, options: &FolderOptions, batch: &Batch) -> Result<FileSink, InvalidOption> {
    let format = FormatOptions::new(FileType::Csv);
    FileSink::folder(Location::local(path)?, &format, options, batch.schema())
}

fn sink(path: &Path, options: &FolderOptions, batch: &Batch) -> FileSink {
    build(path, options, batch).unwrap()
}

async fn write(path: &Path, options: &FolderOptions, batch: &Batch) {
    run(sink(path, options, batch), batch).await.unwrap();
}

/// Options that name the files `p_0.csv`, `p_1.csv` and so on.
fn fixed(change: impl FnOnce(&mut FolderOptions)) -> FolderOptions {
    let mut options = FolderOptions {
        file_name_expression: "p".into(),
        is_enable_transaction: false,
        ..FolderOptions::default()
    };
    change(&mut options);
    options
}

fn by(column: &str) -> FolderOptions {
    fixed(|options| options.partition_by = vec![column.into()])
}

fn plant(root: &Path, names: &[&str]) {
    for name in names {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "old").unwrap();
    }
}

#[tokio::test]
async fn runs_with_default_names_append_side_by_side() {
    let root = tempdir().unwrap();
    let (path, options) = (root.path().join("out"), FolderOptions::default());
    let (a, b) = (ids(&["a"]), ids(&["b"]));
    tokio::join!(write(&path, &options, &a), write(&path, &options, &b));
    write(&path, &options, &a).await;
    let files = tree(root.path());
    assert!(
        files
            .keys()
            .all(|name| name.starts_with("out/T_") && name.ends_with("_0_1_0.csv"))
    );
    let mut rows: Vec<_> = files.into_values().collect();
    rows.sort();
    assert_eq!(rows, ["a\n", "a\n", "b\n"]);
}

#[tokio::test]
async fn a_fixed_name_replaces_all_parts_of_the_earlier_run() {
    let root = tempdir().unwrap();
    plant(root.path(), &["p_x.csv", "q_0.csv", "sub/p_5.csv"]);
    let others = [
        ("p_x.csv", "old"),
        ("q_0.csv", "old"),
        ("sub/p_5.csv", "old"),
    ];
    let options = fixed(|options| options.batch_size = 2);
    write(root.path(), &options, &ids(&["a", "b", "c", "d"])).await;
    let parts = [("p_0.csv", "a\nb\n"), ("p_1.csv", "c\nd\n")];
    assert_tree(root.path(), &[&others[..], &parts].concat());
    write(root.path(), &options, &ids(&["e"])).await;
    assert_tree(root.path(), &[&others[..], &[("p_0.csv", "e\n")]].concat());
}

#[tokio::test]
async fn a_fixed_name_never_removes_a_file_that_only_looks_like_one_of_its_parts() {
    let (root, batch) = (tempdir().unwrap(), ids(&["a"]));
    plant(root.path(), &["p_0.csv", "p_1.csv", "p_2025.csv"]);
    let before = tree(root.path());
    let error = run(sink(root.path(), &fixed(|_| ()), &batch), &batch).await;
    assert!(error.unwrap_err().to_string().contains("p_2025.csv"));
    assert_eq!(tree(root.path()), before);
}

#[tokio::test]
async fn names_take_the_time_a_uuid_and_another_extension() {
    let root = tempdir().unwrap();
    let options = fixed(|options| {
        options.file_name_expression = "${now}_${uuid}".into();
        options.filename_time_format = "'y'yyyy".into();
        options.filename_extension = Some("dat".into());
        (options.single_file_mode, options.batch_size) = (true, 1);
    });
    write(root.path(), &options, &ids(&["a", "b"])).await;
    let [(name, rows)] = &Vec::from_iter(tree(root.path()))[..] else {
        panic!("not one file");
    };
    let lengths: Vec<_> = name.split(['_', '-', '.']).map(str::len).collect();
    assert_eq!(lengths, [5, 8, 4, 4, 4, 12, 3], "{name}");
    assert!(name.starts_with("y2") && name.ends_with(".dat") && rows == "a\nb\n");
}

#[tokio::test]
async fn no_rows_make_the_folder_and_a_file_only_on_request() {
    let root = tempdir().unwrap();
    let path = root.path().join("out");
    write(&path, &fixed(|_| ()), &ids(&[])).await;
    assert_tree(root.path(), &[("out/", "")]);
    let options = fixed(|options| options.create_empty_file_when_no_data = true);
    write(&path, &options, &ids(&[])).await;
    assert_tree(root.path(), &[("out/p_0.csv", "")]);
}

#[tokio::test]
async fn a_partition_value_never_leaves_the_folder_or_hides() {
    let root = tempdir().unwrap();
    let keys = [Some("../x"), Some(".."), None, Some("/é %\0"), Some("../x")];
    let rows = ["1", "2", "3", "4", "5"].map(Some);
    let mut options = by("KEY");
    options.partition_dir_expression = Some("${v0}".into());
    write(
        root.path(),
        &options,
        &texts(&[("key", &keys), ("n", &rows)]),
    )
    .await;
    assert_tree(
        root.path(),
        &[
            ("%2E.%2Fx/p_0.csv", "1\n5\n"),
            ("%2E./p_0.csv", "2\n"),
            ("__HIVE_DEFAULT_PARTITION__/p_0.csv", "3\n"),
            ("%2Fé%20%25%00/p_0.csv", "4\n"),
        ],
    );
}

#[tokio::test]
async fn a_partition_value_passes_neither_for_null_nor_for_what_readers_skip() {
    let root = tempdir().unwrap();
    let keys = [Some("__HIVE_DEFAULT_PARTITION__"), Some("_a_b")];
    let mut options = by("key");
    options.partition_dir_expression = Some("${v0}".into());
    let batch = texts(&[("key", &keys), ("n", &["1", "2"].map(Some))]);
    write(root.path(), &options, &batch).await;
    assert_tree(
        root.path(),
        &[
            ("%5F_HIVE_DEFAULT_PARTITION__/p_0.csv", "1\n"),
            ("%5Fa_b/p_0.csv", "2\n"),
        ],
    );
}

#[tokio::test]
async fn a_partition_that_cannot_be_a_folder_fails_the_run_unshown() {
    let (root, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    symlink(elsewhere.path(), root.path().join("key=Ada")).unwrap();
    for value in ["Ada".to_owned(), "Ada".repeat(100)] {
        let batch = texts(&[("key", &[Some(&value)]), ("n", &[None])]);
        let error = run(sink(root.path(), &by("key"), &batch), &batch).await;
        assert!(!error.unwrap_err().to_string().contains("Ada"));
        assert_tree(root.path(), &[("key=Ada/", "")]);
    }
}

#[tokio::test]
async fn partitioned_rows_keep_every_type_and_the_chosen_columns() {
    let root = tempdir().unwrap();
    let batch = every_type();
    write(&root.path().join("whole"), &fixed(|_| ()), &batch).await;
    let mut options = by("paid");
    options.is_partition_field_write_in_file = true;
    write(&root.path().join("split"), &options, &batch).await;
    let parts: Vec<_> = tree(&root.path().join("split"))
        .into_values()
        .rev()
        .collect();
    assert_eq!(parts.concat(), tree(root.path())["whole/p_0.csv"]);

    let options = fixed(|options| {
        options.sink_columns = ["amount", "day", "PAID", "count"].map(Into::into).into();
        options.partition_by = ["day", "paid"].map(Into::into).into();
    });
    let path = root.path().join("chosen");
    write(&path, &options, &batch.take(&[0])).await;
    assert_tree(
        &path,
        &[("day=1969-12-31/paid=true/p_0.csv", "-12.34,-3\n")],
    );
}

#[tokio::test]
async fn interleaved_partitions_larger_than_the_buffer_keep_their_order_and_few_files() {
    let root = tempdir().unwrap();
    let row = |n: usize| format!("{n}{}", "x".repeat(30_000));
    let keys: Vec<_> = (0..400).map(|n| (n % 20).to_string()).collect();
    let rows: Vec<_> = (0..400).map(row).collect();
    let [keys, rows] = [&keys, &rows].map(|c| Vec::from_iter(c.iter().map(|c| Some(c.as_str()))));
    let mut options = by("k");
    options.batch_size = 15;
    write(
        root.path(),
        &options,
        &texts(&[("k", &keys), ("row", &rows)]),
    )
    .await;
    let files = tree(root.path());
    assert_eq!(files.len(), 40);
    for key in 0..20 {
        let expected: String = (key..400).step_by(20).map(|n| row(n) + "\n").collect();
        let parts = [0, 1].map(|part| files[&format!("k={key}/p_{part}.csv")].as_str());
        assert!(parts.concat() == expected);
    }
}

#[tokio::test]
async fn dropping_takes_only_this_formats_files_and_only_on_commit() {
    let modes = [
        fixed(|options| options.data_save_mode = DataMode::Drop),
        fixed(|options| options.schema_save_mode = FolderMode::Recreate),
    ];
    for options in modes {
        let root = tempdir().unwrap();
        plant(
            root.path(),
            &["a.csv", "p_0.csv", "k=1/j=2/b.csv.gz", "n.json", ".h/c.csv"],
        );
        let (before, batch) = (tree(root.path()), ids(&["new"]));
        let mut failing = sink(root.path(), &options, &batch);
        stage(&mut failing, &batch).await.unwrap();
        failing.abort().await;
        assert_eq!(tree(root.path()), before);
        write(root.path(), &options, &batch).await;
        let after = [(".h/c.csv", "old"), ("n.json", "old"), ("p_0.csv", "new\n")];
        assert_tree(root.path(), &after);
    }
}

#[tokio::test]
async fn dropping_spares_what_another_sink_of_the_job_appends() {
    let root = tempdir().unwrap();
    let dropping = fixed(|options| options.data_save_mode = DataMode::Drop);
    let batch = ids(&["a"]);
    let mut sinks = [FolderOptions::default(), dropping].map(|o| sink(root.path(), &o, &batch));
    for sink in &mut sinks {
        stage(sink, &batch).await.unwrap();
    }
    for sink in &mut sinks {
        sink.commit().await.unwrap();
    }
    assert_eq!(
        Vec::from_iter(tree(root.path()).into_values()),
        ["a\n", "a\n"]
    );
}

#[tokio::test]
async fn writers_that_would_undo_each_other_do_not_both_open() {
    let dropping = FolderOptions {
        data_save_mode: DataMode::Drop,
        ..FolderOptions::default()
    };
    for options in [dropping, fixed(|_| ())] {
        let (root, batch) = (tempdir().unwrap(), ids(&["a"]));
        let mut first = sink(root.path(), &options, &batch);
        first.open().await.unwrap();
        let error = run(sink(root.path(), &options, &batch), &batch).await;
        assert!(error.unwrap_err().to_string().contains("its own `path`"));
    }
}

#[tokio::test]
async fn a_run_keeps_others_out_of_a_folder_that_is_made_after_it_began() {
    let (root, batch) = (tempdir().unwrap(), ids(&["a"]));
    let path = root.path().join("x/y/out");
    let dropping = FolderOptions {
        data_save_mode: DataMode::Drop,
        ..FolderOptions::default()
    };
    let mut first = sink(&path, &dropping, &batch);
    stage(&mut first, &batch).await.unwrap();
    fs::create_dir_all(&path).unwrap();
    let second = run(sink(&path, &dropping, &batch), &batch).await;
    assert!(second.unwrap_err().to_string().contains("the same files"));
    first.commit().await.unwrap();
    assert_eq!(Vec::from_iter(tree(root.path()).into_values()), ["a\n"]);
}

#[tokio::test]
async fn a_commit_out_of_turn_fails_and_drops_nothing() {
    let (root, batch) = (tempdir().unwrap(), ids(&["a"]));
    plant(root.path(), &["old.csv"]);
    let dropping = fixed(|options| options.data_save_mode = DataMode::Drop);

    let mut unprepared = sink(root.path(), &dropping, &batch);
    unprepared.open().await.unwrap();
    unprepared.write(batch.clone()).await.unwrap();
    assert!(unprepared.commit().await.is_err());
    unprepared.abort().await;

    let mut prepared_twice = sink(root.path(), &dropping, &batch);
    stage(&mut prepared_twice, &batch).await.unwrap();
    assert!(prepared_twice.prepare().await.is_err());
    prepared_twice.abort().await;
    assert!(prepared_twice.commit().await.is_err());
    assert_tree(root.path(), &[("old.csv", "old")]);
}

#[tokio::test]
async fn a_file_that_appears_during_the_run_is_not_overwritten() {
    let (root, batch) = (tempdir().unwrap(), ids(&["a"]));
    let mut sink = sink(root.path(), &fixed(|_| ()), &batch);
    sink.open().await.unwrap();
    sink.write(batch).await.unwrap();
    plant(root.path(), &["p_0.csv"]);
    assert_eq!(
        sink.prepare().await.unwrap_err().kind(),
        ErrorKind::TryLater
    );
    sink.abort().await;
    assert_tree(root.path(), &[("p_0.csv", "old")]);
}

#[tokio::test]
async fn the_strict_save_modes_refuse_on_opening() {
    let (root, batch) = (tempdir().unwrap(), ids(&["a"]));
    let path = root.path().join("out");
    let options = fixed(|options| {
        options.schema_save_mode = FolderMode::MustExist;
        options.data_save_mode = DataMode::MustBeEmpty;
    });
    let refusal = async || {
        sink(&path, &options, &batch)
            .open()
            .await
            .unwrap_err()
            .to_string()
    };
    assert!(refusal().await.contains("does not exist"));
    fs::create_dir(&path).unwrap();
    write(&path, &options, &batch).await;
    assert!(refusal().await.contains("holds files"));
}

#[test]
fn folder_options_that_cannot_work_are_refused_by_name() {
    type Change = fn(&mut FolderOptions);
    let (name, folder) = ("file_name_expression", "partition_dir_expression");
    let cases: [(&str, Change); 15] = [
        (name, |o| o.is_enable_transaction = true),
        (name, |o| o.file_name_expression = "../p".into()),
        (name, |o| o.file_name_expression = "a/p".into()),
        (name, |o| o.file_name_expression = "${today}".into()),
        (name, |o| o.file_name_expression.clear()),
        (folder, |o| {
            o.partition_dir_expression = Some("../${v0}".into())
        }),
        (folder, |o| {
            o.partition_dir_expression = Some("${v0}/${v1}".into())
        }),
        (folder, |o| {
            o.partition_dir_expression = Some("${k0}".into())
        }),
        ("filename_extension", |o| {
            o.filename_extension = Some("a/b".into())
        }),
        ("batch_size", |o| o.batch_size = 0),
        ("sink_columns", |o| o.sink_columns = vec!["nope".into()]),
        ("sink_columns", |o| {
            o.sink_columns = vec!["day".into(), "DAY".into()]
        }),
        ("partition_by", |o| o.sink_columns = vec!["at".into()]),
        ("partition_by", |o| o.sink_columns = vec!["day".into()]),
        ("create_empty_file_when_no_data", |o| {
            o.create_empty_file_when_no_data = true
        }),
    ];
    for (option, change) in cases {
        let mut options = by("day");
        change(&mut options);
        let refusal = build(Path::new("out"), &options, &every_type()).err();
        assert_eq!(refusal.unwrap().option, option);
    }
}
