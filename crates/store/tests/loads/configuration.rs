//! What is refused before any database is reached.

use paysluice_schema::{Field, Schema, Type};
use paysluice_store::{Database, Load, Login, NameCase, Transactions};

use crate::support::*;

fn login() -> Login {
    Login {
        user: Some("ada".into()),
        password: Some("hunter2".into()),
        ..Login::default()
    }
}

#[test]
fn a_database_shows_its_place_and_nothing_more() {
    for (url, shown) in [
        ("jdbc:sqlite:books.db?synchronous=OFF", "books.db"),
        ("jdbc:sqlite:file:/my%20books.db", "/my books.db"),
        ("jdbc:postgresql:books", "postgresql://localhost:5432/books"),
        (
            "jdbc:postgresql://db/books?loggerLevel=OFF&password=hunter2@",
            "postgresql://db:5432/books",
        ),
        (
            "postgres://bob:hunter2@[::1]:6000",
            "postgresql://[::1]:6000/bob",
        ),
    ] {
        let database = Database::from_url(url, &login(), &|_| None).unwrap();
        assert_eq!(format!("{database:?}"), format!("Database({shown})"));
    }
    assert!(!format!("{:?}", login()).contains("hunter2"));
}

#[test]
fn a_url_that_cannot_be_honoured_is_refused_without_showing_a_password() {
    for (url, reason) in [
        (
            "jdbc:oracle://db/books?password=hunter2",
            "no other database",
        ),
        ("jdbc:mysql://db?password=hunter2", "`database`"),
        ("jdbc:mysql://a,b/books", "one host"),
        ("jdbc:mysql:loadbalance://db/books", "one host"),
        ("jdbc:mysql://ada:12/hunter2@db/books", "percent-encoded"),
        ("jdbc:mysql://db/books?password=x&hunter2", "%26"),
        (
            "jdbc:mariadb://db/books?sessionVariables=sql_mode=''",
            "`sessionVariables`",
        ),
        ("jdbc:sqlite::memory:", "must name a file"),
        ("jdbc:sqlite:books.db?mode=ro", "`mode`"),
        ("jdbc:sqlite:books.db?password=hunter2", "`password`"),
        ("jdbc:postgresql://db/books?madeUp=1", "`madeUp`"),
        (
            "jdbc:postgresql://db/books?password=x&readOnly=true",
            "`readOnly`",
        ),
        ("jdbc:postgresql://db/books?password=x&hunter2", "%26"),
        (
            "jdbc:postgresql://db/books?password=x#hunter2",
            "percent-encoded",
        ),
        (
            "jdbc:postgresql://db/books;password=hunter2",
            "percent-encoded",
        ),
        ("postgres://ada:12/hunter2@db/books", "percent-encoded"),
        ("postgres://ada:12?hunter2@db/books", "percent-encoded"),
        ("jdbc:postgresql://a,b/books", "one host"),
        ("jdbc:postgresql://db/books?sslmode=yes", "verify-full"),
        (
            "jdbc:postgresql://db/books?sslmode=require&sslrootcert=system",
            "verify-full",
        ),
    ] {
        let error = Database::from_url(url, &login(), &|_| None).unwrap_err();
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        assert_says(error, reason);
    }
}

#[test]
fn settings_beside_the_url_are_held_to_the_same_rules() {
    let url = "jdbc:postgresql://db/books";
    let mut other_database = login();
    other_database.database = Some("other".into());
    let mut property = login();
    property.properties = vec![("readOnly".into(), "true".into())];
    for (login, option) in [(other_database, "database"), (property, "properties")] {
        assert_eq!(
            Database::from_url(url, &login, &|_| None)
                .unwrap_err()
                .option,
            option
        );
    }
    let service = |name: &str| (name == "PGSERVICE").then(|| "books".to_owned());
    assert_says(
        Database::from_url(url, &login(), &service).unwrap_err(),
        "PGSERVICE",
    );
}

#[test]
fn a_target_that_cannot_work_is_refused_with_its_option() {
    let database = Database::from_url("jdbc:postgresql:books", &login(), &|_| None).unwrap();
    let plain = notes_schema();
    let named = |names: [&str; 2]| Schema::new(names.map(|name| Field::nullable(name, Type::Text)));
    let lower = table(|options| options.field_ide = NameCase::Lower);
    for (target, schema, reason) in [
        (
            upsert(),
            &plain.clone().with_repeating_rows(),
            "`primary_keys` must not be set",
        ),
        (upsert(), &named(["a", "b"]), "`primary_keys` names `id`"),
        (
            after("DELETE FROM t; COMMIT"),
            &plain,
            "`custom_sql` must not use COMMIT",
        ),
        (
            after(" -- nothing"),
            &plain,
            "`custom_sql` must hold a statement",
        ),
        (
            table(|options| options.table = "é".repeat(32)),
            &plain,
            "1 to 63 bytes",
        ),
        (
            table(|options| options.table = "other.public.t".into()),
            &plain,
            "`table` must be",
        ),
        (
            table(|options| options.schema = Some(String::new())),
            &plain,
            "`schema` cannot",
        ),
        (append(), &named(["a", "b\0"]), "no NUL"),
        (lower, &named(["a", "A"]), "two columns named `a`"),
    ] {
        let load = Load::new(database.clone(), target, schema, &Transactions::default());
        assert_says(load.unwrap_err(), reason);
    }
}
