use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

use paysluice_flow::{ErrorKind, Sink};
use paysluice_sinks::Location;
use tempfile::tempdir;

use crate::{assert_tree, file_sink, ids, run, stage, tree};

#[tokio::test]
async fn the_old_file_stays_until_the_commit() {
    let root = tempdir().unwrap();
    let path = root.path().join("a.csv");
    fs::write(&path, "old").unwrap();
    let batch = ids(&["new"]);

    let mut sink = file_sink(&path, &batch);
    stage(&mut sink, &batch).await.unwrap();
    let mut visible = tree(root.path());
    visible.retain(|name, _| !name.split('/').all(|part| part.starts_with('.')));
    assert_eq!(Vec::from_iter(visible), [("a.csv".into(), "old".into())]);
    sink.abort().await;
    assert_tree(root.path(), &[("a.csv", "old")]);

    run(file_sink(&path, &batch), &batch).await.unwrap();
    assert_tree(root.path(), &[("a.csv", "id\nnew\n")]);
    run(file_sink(&path, &batch), &ids(&[])).await.unwrap();
    assert_tree(root.path(), &[("a.csv", "id\n")]);
}

#[tokio::test]
async fn missing_folders_are_made_only_by_a_commit() {
    let root = tempdir().unwrap();
    let (path, batch) = (root.path().join("x/y/a.csv"), ids(&["1"]));
    file_sink(&path, &batch).abort().await;
    let mut sink = file_sink(&path, &batch);
    stage(&mut sink, &batch).await.unwrap();
    sink.abort().await;
    assert_tree(root.path(), &[]);
    run(file_sink(&path, &batch), &batch).await.unwrap();
    assert_tree(root.path(), &[("x/y/a.csv", "id\n1\n")]);
}

#[tokio::test]
async fn a_file_is_closed_to_others_and_no_more_open_than_the_one_it_replaces() {
    let root = tempdir().unwrap();
    let (path, batch) = (root.path().join("a.csv"), ids(&["1"]));
    let mode = || fs::metadata(&path).unwrap().permissions().mode() & 0o777;
    run(file_sink(&path, &batch), &batch).await.unwrap();
    assert_eq!(mode() | 0o040, 0o640);
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    run(file_sink(&path, &batch), &batch).await.unwrap();
    assert_eq!(mode(), 0o600);
}

#[tokio::test]
async fn a_file_keeps_the_group_of_the_one_it_replaces() {
    let root = tempdir().unwrap();
    let (path, batch) = (root.path().join("a.csv"), ids(&["1"]));
    fs::write(&path, "old").unwrap();
    // Root may give any group, and others one of their own.
    let own_groups = rustix::process::getgroups().unwrap().into_iter().rev();
    let mut groups = [4242].into_iter().chain(own_groups.map(|id| id.as_raw()));
    groups.find(|&group| chown(&path, None, Some(group)).is_ok());
    let group = fs::metadata(&path).unwrap().gid();
    run(file_sink(&path, &batch), &batch).await.unwrap();
    assert_eq!(fs::metadata(&path).unwrap().gid(), group);
}

#[tokio::test]
async fn a_link_stays_and_its_target_is_replaced() {
    let root = tempdir().unwrap();
    let (link, batch) = (root.path().join("link.csv"), ids(&["1"]));
    fs::write(root.path().join("real"), "old").unwrap();
    symlink("real", &link).unwrap();
    run(file_sink(&link, &batch), &batch).await.unwrap();
    assert!(link.is_symlink());
    assert_tree(root.path(), &[("link.csv", "id\n1\n"), ("real", "id\n1\n")]);
}

#[test]
fn a_tilde_that_no_shell_expanded_is_refused() {
    let refusal = Location::local("~/a.csv").unwrap_err();
    assert!(refusal.requirement.contains("home folder"));
    assert!(Location::local("~a.csv").is_ok() && Location::local("./~/a.csv").is_ok());
}

#[tokio::test]
async fn what_is_no_file_is_refused_on_opening() {
    let root = tempdir().unwrap();
    let at = |name| root.path().join(name);
    fs::create_dir(at("folder.csv")).unwrap();
    fs::write(at("file"), "").unwrap();
    symlink("nowhere", at("link.csv")).unwrap();
    let made = std::process::Command::new("mkfifo")
        .arg(at("pipe.csv"))
        .status();
    assert!(made.unwrap().success());
    for (name, reason) in [
        ("folder.csv", "it is a folder"),
        ("pipe.csv", "it is a pipe"),
        ("link.csv", "leads nowhere"),
        ("file/a.csv", "needs a folder"),
        ("missing/../a.csv", "after a missing folder"),
    ] {
        let error = file_sink(&at(name), &ids(&[])).open().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidJob);
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_second_writer_of_the_file_is_turned_away_and_harms_nothing() {
    let root = tempdir().unwrap();
    let (path, batch) = (root.path().join("a.csv"), ids(&["first"]));
    let mut first = file_sink(&path, &batch);
    stage(&mut first, &batch).await.unwrap();

    let second = || file_sink(&root.path().join("./a.csv"), &batch);
    let same_job = run(second(), &batch).await.unwrap_err();
    assert_eq!(same_job.kind(), ErrorKind::InvalidJob);
    let owner = tree(root.path())
        .into_keys()
        .find(|n| n.ends_with(".owner"));
    fs::write(root.path().join(owner.unwrap()), "another process").unwrap();
    let other_run = run(second(), &batch).await.unwrap_err();
    assert_eq!(other_run.kind(), ErrorKind::TryLater);

    first.commit().await.unwrap();
    assert_tree(root.path(), &[("a.csv", "id\nfirst\n")]);
}

#[tokio::test]
async fn a_dead_runs_leftovers_go_and_a_live_runs_stay() {
    let root = tempdir().unwrap();
    let (dead, live) = (".paysluice-00000000000000aa", ".paysluice-00000000000000bb");
    for name in [dead, live, ".paysluice-notes"] {
        fs::create_dir(root.path().join(name)).unwrap();
        fs::write(root.path().join(name).join(".part-0"), "rows").unwrap();
    }
    let lock = File::open(root.path().join(live)).unwrap();
    lock.lock().unwrap();
    let batch = ids(&[]);
    run(file_sink(&root.path().join("a.jsonl"), &batch), &batch)
        .await
        .unwrap();
    let kept = format!("{live}/.part-0");
    assert_tree(
        root.path(),
        &[
            (&kept, "rows"),
            (".paysluice-notes/.part-0", "rows"),
            ("a.jsonl", ""),
        ],
    );
}

#[tokio::test]
async fn a_run_whose_work_was_deleted_neither_publishes_nor_removes_the_next_runs() {
    let root = tempdir().unwrap();
    let path = root.path().join("a.csv");
    let (first_rows, second_rows) = (ids(&["first"]), ids(&["second"]));
    let mut first = file_sink(&path, &first_rows);
    stage(&mut first, &first_rows).await.unwrap();
    for work in fs::read_dir(root.path()).unwrap() {
        fs::remove_dir_all(work.unwrap().path()).unwrap();
    }
    let mut second = file_sink(&path, &second_rows);
    stage(&mut second, &second_rows).await.unwrap();

    assert!(first.commit().await.is_err());
    first.abort().await;
    assert!(!path.exists());
    second.commit().await.unwrap();
    assert_tree(root.path(), &[("a.csv", "id\nsecond\n")]);
}
