//! Runs tests beside real servers.

use std::{
    ffi::OsString,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};

use crate::{mysql::MySql, pgbouncer::PgBouncer, postgres::Postgres, python, s3::S3, shell::cargo};

pub(crate) fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let names_package = arguments
        .iter()
        .filter_map(|argument| argument.to_str())
        .any(|argument| argument.starts_with("-p") || argument.starts_with("--package"));
    // The tests run with no proxy, and cargo may need one to download.
    ensure!(
        cargo().arg("fetch").status()?.success(),
        "cargo cannot fetch the dependencies"
    );
    let mut cargo = cargo();
    cargo
        .arg("test")
        .args((!names_package).then_some("--workspace"));
    with_servers(cargo.args(arguments))
}

/// Starts the servers, tells `command` where they are, runs it and stops them.
pub(crate) fn with_servers(command: &mut Command) -> Result<ExitCode> {
    let python = python::environment("test")?;
    let postgres = Postgres::start(false).context("cannot start PostgreSQL")?;
    let pgbouncer = PgBouncer::start(&postgres).context("cannot start PgBouncer")?;
    let mysql = MySql::start().context("cannot start MySQL")?;
    let s3 = S3::start(&python).context("cannot start the S3 server")?;
    // The developer's own settings must not redirect or change a test.
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if upper.starts_with("PG") || upper.starts_with("AWS_") || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    let status = command
        .env("PAYSLUICE_TEST_POSTGRES_URL", postgres.url())
        .env("PAYSLUICE_TEST_PGBOUNCER_URL", &pgbouncer.url)
        .env("PAYSLUICE_TEST_POSTGRES_CA", &postgres.authority)
        .env("PAYSLUICE_TEST_MYSQL_URL", &mysql.url)
        .env("PAYSLUICE_TEST_MYSQL_CA", &mysql.authority)
        .env("PAYSLUICE_TEST_S3_ENDPOINT", &s3.endpoint)
        .env("PAYSLUICE_TEST_PYTHON", &python)
        .status()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
