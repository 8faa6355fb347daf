//! A throw-away PostgreSQL on loopback, with a password and with TLS on offer.

use std::{
    env,
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::{OpenOptionsExt, chown},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::{
    servers::{Server, command_in, free_port},
    shell::{output, root},
};

const USER: &str = "paysluice";
const FETCHED: &str = "postgresql=17";
/// The ids of `nobody`, since PostgreSQL refuses to run as root.
const NOBODY: (u32, u32) = (65534, 65534);

pub(crate) struct Postgres {
    /// A superuser's URL, for libpq as it is and for JDBC with `jdbc:` in front.
    pub(crate) url: String,
    /// The authority that signed the server's certificate, which names `localhost` only.
    pub(crate) authority: PathBuf,
    _server: Server,
}

impl Postgres {
    /// Its commits do not wait for the disk, unless `durable`, which benchmarks want.
    pub(crate) fn start(durable: bool) -> Result<Self> {
        let folder = TempDir::with_prefix("paysluice-postgres-")?;
        let home = folder.path().to_owned();
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        let hand_over = |path: &Path| chown(path, user.map(|ids| ids.0), user.map(|ids| ids.1));
        let write = |name: &str, text: &str| {
            let mut options = File::options();
            let options = options.write(true).create_new(true).mode(0o600);
            options.open(home.join(name))?.write_all(text.as_bytes())?;
            hand_over(&home.join(name))
        };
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
        let [authority, certificate, key] = certificates()?;
        write("authority.crt", &authority)?;
        write("data/server.crt", &certificate)?;
        write("data/server.key", &key)?;

        let port = free_port()?.to_string();
        let mut postgres = Command::new(programs.join("postgres"));
        postgres.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "--ssl=on"]);
        postgres
            .arg(format!("--fsync={durable}"))
            .arg("-k")
            .arg(&home);
        let server = Server::start(&postgres, folder, user, "INT")?;
        let mut ping = Command::new(programs.join("pg_isready"));
        ping.args(["-h", "127.0.0.1", "-p", &port, "-U", USER, "-d", "postgres"]);
        server.wait_until(|| output(&mut ping).is_ok())?;
        Ok(Self {
            url: format!("postgresql://127.0.0.1:{port}/postgres?user={USER}&password={password}"),
            authority: home.join("authority.crt"),
            _server: server,
        })
    }
}

/// The folder of the machine's server programs, if it has any that `user` can run.
fn own_programs(home: &Path, user: Option<(u32, u32)>) -> Option<PathBuf> {
    let debian = (fs::read_dir("/usr/lib/postgresql").into_iter().flatten())
        .filter_map(|version| Some(version.ok()?.path().join("bin")));
    let path = env::var_os("PATH").unwrap_or_default();
    let server = (env::split_paths(&path).chain(debian))
        .find_map(|folder| folder.join("postgres").canonicalize().ok())?;
    output(command_in(&server, home, user).arg("--version")).ok()?;
    Some(server.parent()?.to_owned())
}

/// The packages stay under target/. They are installed in `home`, because `nobody` may be unable
/// to enter the checkout and an installation cannot be moved.
fn fetched_programs(home: &Path) -> Result<PathBuf> {
    eprintln!("Fetching {FETCHED}");
    let installation = home.join("installation");
    let mut micromamba = Command::new("micromamba");
    micromamba
        .args(["create", "--yes", "--override-channels"])
        .args(["--channel=conda-forge", FETCHED, "--prefix"])
        .arg(&installation)
        .env("CONDA_PKGS_DIRS", root().join("target/tools/conda"));
    output(&mut micromamba)
        .context("found no PostgreSQL server; install one, or micromamba to fetch one with")?;
    Ok(installation.join("bin"))
}

/// Other users of the machine can reach the port, and a superuser can run programs.
fn random_password() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

/// An authority's certificate, the server's, and the server's key, as PEM.
fn certificates() -> Result<[String; 3]> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (authority.distinguished_name).push(DnType::CommonName, "paysluice test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let server = CertificateParams::new(["localhost".to_owned()])?.signed_by(&key, &authority)?;
    Ok([authority.pem(), server.pem(), key.serialize_pem()])
}
