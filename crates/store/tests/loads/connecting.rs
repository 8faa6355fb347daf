//! Logging in to PostgreSQL, with and without TLS.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use paysluice_store::{Database, Error, ErrorKind, Load, Login, Transactions};
use url::Url;

use crate::support::*;

/// Tells whether the server saw TLS.
async fn connect(db: &Scratch, url: &str, variables: &[(&str, &str)]) -> Result<bool, Error> {
    let env = |name: &str| Some(variables.iter().find(|pair| pair.0 == name)?.1.to_owned());
    let database = Database::from_url(url, &Login::default(), &env).unwrap();
    let target = after(
        "DELETE FROM t; INSERT INTO t SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    );
    let load = Load::new(database, target, &notes_schema(), &Transactions::default());
    complete(load.unwrap(), []).await?;
    Ok(db.notes().await == ["true|NULL"])
}

#[tokio::test]
async fn each_sslmode_checks_as_much_as_in_libpq() {
    let db = Scratch::postgres().await;
    let trusted = &*from_xtask("PAYSLUICE_TEST_POSTGRES_CA");
    let other = &*db.folder.path().join("other.crt").display().to_string();
    let stranger = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(other, stranger.cert.pem()).unwrap();
    for (host, mode, roots, expected) in [
        ("127.0.0.1", "", "", Ok(true)),
        ("127.0.0.1", "disable", other, Ok(false)),
        ("127.0.0.1", "allow", "", Ok(false)),
        ("127.0.0.1", "prefer", other, Ok(false)),
        ("127.0.0.1", "require", "", Ok(true)),
        ("127.0.0.1", "require", other, Err("certificate")),
        ("127.0.0.1", "verify-ca", trusted, Ok(true)),
        ("127.0.0.1", "verify-ca", other, Err("certificate")),
        ("127.0.0.1", "verify-ca", "", Err("needs `sslrootcert`")),
        (
            "127.0.0.1",
            "verify-full",
            trusted,
            Err("not valid for name"),
        ),
        ("localhost", "verify-full", trusted, Ok(true)),
        ("localhost", "verify-full", "", Err("certificate")),
        ("localhost", "", "system", Err("certificate")),
        ("localhost", "require", "missing.crt", Err("missing.crt")),
    ] {
        let url = format!("{}&host={host}&sslmode={mode}&sslrootcert={roots}", db.url);
        match (connect(&db, &url, &[]).await, expected) {
            (Err(error), Err(reason)) => {
                assert_ne!(error.kind(), ErrorKind::Unavailable);
                assert_says(error, reason);
            }
            (outcome, _) => assert_eq!(outcome.ok(), expected.ok(), "{mode} {roots}"),
        }
    }
    let jdbc_switch = connect(&db, &format!("{}&ssl=true", db.url), &[]).await;
    assert_says(jdbc_switch.unwrap_err(), "certificate");
}

#[tokio::test]
async fn a_client_certificate_logs_in_and_a_missing_or_unfit_one_is_explained() {
    let db = Scratch::postgres().await;
    let schema = &db.unique;
    db.run(&format!(
        "CREATE ROLE certified LOGIN; GRANT ALL ON SCHEMA {schema} TO certified"
    ))
    .await;
    let authority = from_xtask("PAYSLUICE_TEST_POSTGRES_CA");
    let issued = |name| Path::new(&authority).with_file_name(name);
    let (certificate, key) = (issued("client.crt"), issued("client.key"));
    let other_key = db.folder.path().join("other.key");
    let unrelated = rcgen::KeyPair::generate().unwrap();
    fs::write(&other_key, unrelated.serialize_pem()).unwrap();
    let url = format!("{}&user=certified&password=&sslmode=require", db.url);
    let with = |certificate: &Path, key: &Path| {
        let (certificate, key) = (certificate.display(), key.display());
        format!("{url}&sslcert={certificate}&sslkey={key}")
    };

    assert!(connect(&db, &with(&certificate, &key), &[]).await.unwrap());
    for (url, reason) in [
        (url.clone(), "requires a valid client certificate"),
        (with(&certificate, &other_key), "`sslkey` must be its key"),
        (with(&certificate, &certificate), "unencrypted private key"),
        (with(&key, &key), "cannot read a certificate"),
    ] {
        let error = connect(&db, &url, &[]).await.unwrap_err();
        assert_ne!(error.kind(), ErrorKind::Unavailable, "{error}");
        assert_says(error, reason);
    }
}

#[tokio::test]
async fn the_variables_and_the_password_file_fill_in_what_the_url_leaves_out() {
    let db = Scratch::postgres().await;
    let server = Url::parse(&from_xtask("PAYSLUICE_TEST_POSTGRES_URL")).unwrap();
    let parameter = |name| server.query_pairs().find(|pair| pair.0 == name).unwrap().1;
    let (port, password) = (server.port().unwrap().to_string(), parameter("password"));
    let file = db.folder.path().join(".pgpass");
    fs::write(&file, format!("*:1:*:*:wrong\n*:{port}:*:*:\\{password}\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    let socket = db.rows("SHOW unix_socket_directories").await.remove(0);
    let home = db.folder.path().to_str().unwrap();
    for (host, mode, login, uses_tls) in [
        ("127.0.0.1", "require", ("PGPASSWORD", &*password), true),
        (&socket, "verify-ca", ("HOME", home), false),
    ] {
        let variables = [
            ("PGHOST", host),
            ("PGPORT", &port),
            ("PGUSER", &parameter("user")),
            ("PGDATABASE", "postgres"),
            ("PGSSLMODE", mode),
            ("PGOPTIONS", &format!("-c search_path={}", db.unique)),
            login,
        ];
        assert_eq!(
            connect(&db, "postgresql://", &variables).await.unwrap(),
            uses_tls
        );
    }
}

#[tokio::test]
async fn a_failed_login_says_what_to_do_and_shows_no_password() {
    let db = Scratch::postgres().await;
    let no_server = db.folder.path().display();
    for (parameter, kind, advice) in [
        (
            "password=hunter2",
            ErrorKind::Failed,
            "check `username` and `password`",
        ),
        ("dbname=missing", ErrorKind::Mismatch, "create it first"),
        (
            &format!("host={no_server}"),
            ErrorKind::Unavailable,
            "that the server runs",
        ),
    ] {
        let error = connect(&db, &format!("{}&{parameter}", db.url), &[])
            .await
            .unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(!format!("{error:?}").contains("hunter2"));
        // A server's own error may quote a row, so only the network's is a source.
        let source = std::error::Error::source(&error);
        let has_source = source.is_some_and(|it| it.is::<tokio_postgres::Error>());
        assert_eq!(has_source, kind == ErrorKind::Unavailable, "{error}");
        assert_says(error, advice);
    }
}
