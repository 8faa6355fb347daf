//! PostgreSQL with a host's defaults: public roles, publications, and roles that may not create.

use paysluice_store::{Address, Archive, Change, Database, Login};

use crate::{
    archive::{address, filled, sales},
    support::*,
    unchanged::{lines, lines_are, with_lines},
    upgrade::{in_format_1, upgrade},
};

/// Roles belong to the whole server, so another test may have made them.
const ROLES: &str = "
    DO $$ BEGIN CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE analyst;
    EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$";

/// Each table of the scratch schema with the roles that may read it.
const READERS: &str = "SELECT relname, string_agg(role, ' ' ORDER BY role)
    FROM pg_class c, unnest(ARRAY['anon', 'authenticated', 'analyst']) AS role
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
        AND has_any_column_privilege(role, c.oid, 'SELECT') GROUP BY 1 ORDER BY 1";

#[tokio::test]
async fn new_tables_give_nothing_to_public_roles_and_can_be_published() {
    let db = Scratch::pooled().await;
    db.run(ROLES).await;
    db.run(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon, authenticated, analyst, PUBLIC;
         CREATE PUBLICATION everything FOR ALL TABLES",
    )
    .await;
    let log = Log::start();
    let archive = with_lines(&db).await;
    archive.commit(lines_are(&[("b", "7")])).await.unwrap();
    for _ in 0..2 {
        db.load(replace(), notes(&[("1", "one")])).await.unwrap();
    }

    let tables = ["_paysluice", "_paysluice_lease", "lines", "sales", "t"];
    assert_eq!(
        db.rows(READERS).await,
        tables.map(|it| format!("{it}|analyst"))
    );
    assert!(!log.text().contains("privileges"));

    db.run("ALTER TABLE t REPLICA IDENTITY DEFAULT").await;
    let error = db.load(replace(), notes(&[])).await.unwrap_err();
    assert_says(error, "REPLICA IDENTITY FULL");
}

#[tokio::test]
async fn privileges_on_existing_tables_are_taken_back_unless_they_have_row_security() {
    let db = Scratch::postgres().await;
    db.run(ROLES).await;
    drop(with_lines(&db).await);
    let schema = &db.unique;
    db.run(&format!(
        "CREATE TABLE mine (id int); ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
         GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO anon, analyst;
         GRANT SELECT (content) ON lines TO PUBLIC"
    ))
    .await;
    let log = Log::start();
    for _ in 0..2 {
        let archive = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        archive.create(&[sales()]).await.unwrap();
    }

    let expected = [
        "_paysluice|analyst",
        "lines|analyst",
        "mine|analyst anon",
        "sales|analyst anon",
    ];
    assert_eq!(db.rows(READERS).await, expected);
    let warning = "took back the privileges of PUBLIC, anon on `lines`, `_paysluice`";
    assert_eq!(log.text().matches(warning).count(), 1, "{}", log.text());
}

#[tokio::test]
async fn an_upgrade_gives_published_tables_a_replica_identity_before_it_changes_them() {
    let db = Scratch::postgres().await;
    drop(with_lines(&db).await);
    in_format_1(&db).await;
    let name = &db.unique;
    db.run(&format!(
        "ALTER TABLE lines REPLICA IDENTITY DEFAULT; CREATE PUBLICATION {name} FOR TABLE lines"
    ))
    .await;
    let archive = Archive::write(&address(&db, ""), "stripe").await.unwrap();
    archive
        .upgrade(upgrade(&[], lines_are(&[("b", "7")])))
        .await
        .unwrap();
    assert_eq!(db.rows("SELECT id FROM lines").await, ["b"]);
}

#[tokio::test]
async fn a_role_that_does_not_own_the_tables_syncs_and_is_told_of_their_privileges() {
    let mut db = Scratch::postgres().await;
    drop(filled(&db, 1).await);
    let role = db.become_role().await;
    db.run(&format!(
        "GRANT ALL ON sales, _paysluice TO {role}; GRANT SELECT ON sales TO PUBLIC"
    ))
    .await;
    let log = Log::start();
    let archive = filled(&db, 2).await;
    assert_says(log.text(), "cannot take them back");
    assert_says(archive.create(&[lines()]).await.unwrap_err(), "--schema");
}

#[tokio::test]
async fn a_role_that_may_not_create_is_told_of_the_schema_flag() {
    let mut db = Scratch::postgres().await;
    db.become_role().await;
    let database = Database::from_url(&db.url, &Login::default(), &|_| None).unwrap();
    for schema in [None, Some("absent".to_owned())] {
        let address = Address::new(database.clone(), schema, String::new()).unwrap();
        assert_says(
            Archive::check_writable(&address).await.unwrap_err(),
            "--schema",
        );
        let archive = Archive::write(&address, "stripe").await.unwrap();
        let error = archive.commit(vec![Change::state("a", 1)]).await;
        assert_says(error.unwrap_err(), "--schema");
    }
    assert_says(
        db.load(append(), notes(&[])).await.unwrap_err(),
        "`schema.name`",
    );
}

#[tokio::test]
async fn a_trigger_that_waits_for_the_commit_cannot_double_a_row() {
    let db = Scratch::postgres().await;
    let archive = with_lines(&db).await;
    db.run(
        "CREATE FUNCTION twice() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
            IF (SELECT count(*) FROM lines WHERE id = new.id) = 1 THEN INSERT INTO lines SELECT new.*; END IF;
            RETURN new; END';
         CREATE CONSTRAINT TRIGGER twice AFTER INSERT ON lines DEFERRABLE INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION twice()",
    )
    .await;
    assert_says(
        archive.commit(lines_are(&[("e", "1")])).await.unwrap_err(),
        "too many",
    );
}
