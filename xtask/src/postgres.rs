//! A throw-away PostgreSQL on loopback, with a password and with TLS on offer.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::{
    servers::{
        Server, command_in, fetch_from_conda, free_port, hand_over, random_password, server_user,
        write_private,
    },
    shell::output,
};

pub(crate) const USER: &str = "paysluice";
/// The role that logs in with a certificate. A test that wants it creates it.
const CERTIFIED_USER: &str = "certified";
const FETCHED: &str = "postgresql=17";

pub(crate) struct Postgres {
    pub(crate) port: u16,
    pub(crate) password: String,
    /// The authority that signed the server's certificate, which names `localhost` only.
    /// It also signed `client.crt`, which lies beside it with `client.key`.
    pub(crate) authority: PathBuf,
    pub(crate) server: Server,
}

impl Postgres {
    /// Its commits do not wait for the disk, unless `durable`, which benchmarks want.
    pub(crate) fn start(durable: bool) -> Result<Self> {
        let folder = TempDir::with_prefix("paysluice-postgres-")?;
        let home = folder.path().to_owned();
        let user = server_user();
        let write = |name: &str, text: &str| write_private(&home.join(name), text);
        hand_over(&home)?;
        let programs = own_programs(&home, user).map_or_else(|| fetched_programs(&home), Ok)?;

        let password = random_password()?;
        write("password", &password)?;
        let mut initdb = command_in(programs.join("initdb"), &home, user);
        initdb.args([
            "--pgdata=data",
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
        ]);
        output(initdb.args([
            "--auth=scram-sha-256",
            "--pwfile=password",
            "--username",
            USER,
        ]))?;
        for (name, text) in certificates()? {
            write(name, &text)?;
        }
        let rules = format!(
            "hostssl all {CERTIFIED_USER} all cert\n\
             host all all all scram-sha-256\n\
             local all all scram-sha-256\n"
        );
        fs::write(home.join("data/pg_hba.conf"), rules)?;

        let number = free_port()?;
        let port = number.to_string();
        let mut postgres = Command::new(programs.join("postgres"));
        postgres.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "--ssl=on"]);
        postgres
            .arg("--ssl_ca_file=../authority.crt")
            .arg(format!("--fsync={durable}"))
            .arg("-k")
            .arg(&home);
        let server = Server::start(&postgres, folder, user, "INT")?;
        let mut ping = Command::new(programs.join("pg_isready"));
        ping.args(["-h", "127.0.0.1", "-p", &port, "-U", USER, "-d", "postgres"]);
        server.wait_until(|| output(&mut ping).is_ok())?;
        Ok(Self {
            port: number,
            password,
            authority: home.join("authority.crt"),
            server,
        })
    }

    /// A superuser's URL, for libpq as it is and for JDBC with `jdbc:` in front.
    pub(crate) fn url(&self) -> String {
        self.url_at(self.port)
    }

    /// The same through a pooler at this port.
    pub(crate) fn url_at(&self, port: u16) -> String {
        let password = &self.password;
        format!("postgresql://127.0.0.1:{port}/postgres?user={USER}&password={password}")
    }
}

/// The folder of the machine's server programs, if it has any that `user` can run.
fn own_programs(home: &Path, user: Option<(u32, u32)>) -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .filter_map(|version| Some(version.ok()?.path().join("bin")));
    let path = env::var_os("PATH").unwrap_or_default();
    let server = env::split_paths(&path)
        .chain(debian)
        .find_map(|folder| folder.join("postgres").canonicalize().ok())?;
    output(command_in(&server, home, user).arg("--version")).ok()?;
    Some(server.parent()?.to_owned())
}

fn fetched_programs(home: &Path) -> Result<PathBuf> {
    fetch_from_conda(FETCHED, home)
        .context("found no PostgreSQL server; install one, or micromamba to fetch one with")
}

/// The names and PEM texts of the files of an authority, the server and a client.
pub(crate) fn certificates() -> Result<[(&'static str, String); 5]> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "paysluice test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let server = CertificateParams::new(["localhost".to_owned()])?.signed_by(&key, &authority)?;
    let client_key = KeyPair::generate()?;
    let mut client = CertificateParams::default();
    client
        .distinguished_name
        .push(DnType::CommonName, CERTIFIED_USER);
    let client = client.signed_by(&client_key, &authority)?;
    Ok([
        ("authority.crt", authority.pem()),
        ("data/server.crt", server.pem()),
        ("data/server.key", key.serialize_pem()),
        ("client.crt", client.pem()),
        ("client.key", client_key.serialize_pem()),
    ])
}
