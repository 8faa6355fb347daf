//! Logging in to MySQL or MariaDB, and what the user may do there.

use std::path::Path;

use paysluice_store::{Address, Database, ErrorKind, Load, Login, Target, Transactions};
use url::Url;

use crate::support::*;

/// Makes the URL that of a new user with these privileges on the database.
async fn become_user(db: &mut Scratch, privileges: &str, requirement: &str) {
    let name = &db.unique;
    db.run(&format!(
        "CREATE USER {name} IDENTIFIED BY 'hunter2' {requirement};
         GRANT {privileges} ON {name}.* TO {name}"
    ))
    .await;
    db.url += &format!("&user={name}&password=hunter2");
}

#[tokio::test]
async fn each_tls_mode_checks_what_it_promises() {
    let mut db = Scratch::mysql().await;
    become_user(&mut db, "ALL", "REQUIRE X509").await;
    let authority = from_xtask("PAYSLUICE_TEST_MYSQL_CA");
    let folder = Path::new(&authority).parent().unwrap().display();
    let client = format!("sslcert={folder}/client.crt&sslkey={folder}/client.key");
    let trusting = format!("{client}&sslrootcert={authority}");
    for (host, parameters, refusal) in [
        ("127.0.0.1", client.clone(), None),
        ("127.0.0.1", format!("{client}&sslMode=REQUIRED"), None),
        (
            "localhost",
            format!("{trusting}&sslMode=VERIFY_IDENTITY"),
            None,
        ),
        (
            "localhost",
            format!("{client}&sslMode=VERIFY_IDENTITY"),
            Some("TLS"),
        ),
        (
            "127.0.0.1",
            format!("{trusting}&sslMode=VERIFY_CA"),
            Some("TLS"),
        ),
        (
            "localhost",
            format!("sslrootcert={folder}/none"),
            Some("TLS"),
        ),
        (
            "127.0.0.1",
            format!("{client}&useSSL=false"),
            Some("Access denied"),
        ),
    ] {
        let url = format!("{}&{parameters}", db.url.replace("127.0.0.1", host));
        let load = plan(&url, append(), &notes_schema(), &Transactions::default());
        match (complete(load, []).await, refusal) {
            (Ok(()), None) => {}
            (Err(error), Some(words)) if error.kind() == ErrorKind::Failed => {
                assert_says(error, words)
            }
            (outcome, _) => panic!("{parameters}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn a_typical_url_without_tls_logs_in_and_a_wrong_password_is_not_shown() {
    let mut db = Scratch::mysql().await;
    become_user(&mut db, "ALL", "").await;
    db.url += "&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=GMT%2b8\
               &useUnicode=true&characterEncoding=UTF-8&rewriteBatchedStatements=true";
    db.load(append(), notes(&[("1", "a")])).await.unwrap();
    db.url = db.url.replace("jdbc:mysql", "jdbc:mariadb") + "&password=hunter3";
    let error = db.load(append(), notes(&[])).await.unwrap_err();
    assert!(!error.to_string().contains("hunter"), "{error}");
    assert_says(error, "check `username`");
}

#[tokio::test]
async fn appending_takes_only_insert_and_a_missing_privilege_is_named_on_opening() {
    let mut db = Scratch::mysql().await;
    become_user(&mut db, "INSERT, CREATE", "").await;
    let mut load = plan(&db.url, append(), &notes_schema(), &Transactions::default());
    assert_says(load.open().await.unwrap_err(), "command denied");
    load.abort().await;
    db.run("CREATE TABLE t (id text, note text)").await;
    db.load(append(), notes(&[("1", "a")])).await.unwrap();
    assert_eq!(db.notes().await, ["1|a"]);
}

#[tokio::test]
async fn the_option_database_wins_over_the_url_and_must_exist() {
    let (db, other) = (Scratch::mysql().await, Scratch::mysql().await);
    let load_into = |name: &str| {
        let login = Login {
            database: Some(name.to_owned()),
            ..Login::default()
        };
        let database = Database::from_url(&db.url, &login, &|_| None).unwrap();
        let load = Load::new(
            database,
            append(),
            &notes_schema(),
            &Transactions::default(),
        );
        complete(load.unwrap(), [notes(&[("1", "a")])])
    };
    load_into(&other.unique).await.unwrap();
    assert_eq!(other.notes().await, ["1|a"]);
    assert_says(load_into("absent").await.unwrap_err(), "create it first");
}

#[tokio::test]
async fn a_server_that_is_away_means_try_later() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut url = Url::parse("mysql://ada@127.0.0.1/books?connectTimeout=50").unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port()))
        .unwrap();
    let load = plan(
        url.as_str(),
        append(),
        &notes_schema(),
        &Transactions::default(),
    );
    let error = complete(load, []).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
}

#[test]
fn what_mysql_cannot_do_safely_is_refused_without_reaching_it() {
    let url = "jdbc:mysql://ada@127.0.0.1:1/books";
    let database = Database::from_url(url, &Login::default(), &|_| None).unwrap();
    let archive = Address::new(database.clone(), None, String::new());
    assert_says(archive.unwrap_err(), "a sync needs SQLite or PostgreSQL");
    let query = |sql: &str| Target::Query(sql.into());
    for (target, reason) in [
        (
            after("DELETE FROM t; ALTER TABLE t ADD x int"),
            "can commit",
        ),
        (query("CALL store(?, ?)"), "can commit"),
        (query("REPLACE t VALUES (?, ?)"), "would lose some"),
        (
            query("INSERT IGNORE INTO t VALUES (?, ?)"),
            "would lose some",
        ),
        (
            query("INSERT INTO t VALUES (?, ?) ON DUPLICATE KEY UPDATE id = id"),
            "would lose some",
        ),
    ] {
        let schema = notes_schema().with_repeating_rows();
        let load = Load::new(database.clone(), target, &schema, &Transactions::default());
        assert_says(load.unwrap_err(), reason);
    }
}
