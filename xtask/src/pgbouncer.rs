//! A throw-away PgBouncer in transaction mode, in front of the throw-away PostgreSQL.

use std::{
    env,
    ffi::OsString,
    fs,
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{
    postgres::{Postgres, USER},
    servers::{Server, free_port, hand_over, server_user, write_private},
    shell::{output, root},
};

pub(crate) struct PgBouncer {
    /// As [`Postgres::url`]. Every database has a pool of three connections, which take turns.
    /// The name `single` leads to the database `postgres` through a pool of one.
    pub(crate) url: String,
    _server: Server,
}

impl PgBouncer {
    pub(crate) fn start(postgres: &Postgres) -> Result<Self> {
        let folder = TempDir::with_prefix("paysluice-pgbouncer-")?;
        let (home, port) = (folder.path(), free_port()?);
        hand_over(home)?;
        let server = format!("host=127.0.0.1 port={}", postgres.port);
        let settings = format!(
            "[databases]\n\
             single = {server} dbname=postgres pool_size=1\n\
             * = {server}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {port}\n\
             unix_socket_dir =\n\
             auth_type = scram-sha-256\n\
             auth_file = users\n\
             auth_user = {USER}\n\
             pool_mode = transaction\n\
             default_pool_size = 3\n\
             server_round_robin = 1\n"
        );
        write_private(&home.join("pgbouncer.ini"), &settings)?;
        let users = format!("\"{USER}\" \"{}\"\n", postgres.password);
        write_private(&home.join("users"), &users)?;

        let mut program = own_program().map_or_else(|| unpacked_program(home), Ok)?;
        program.arg("pgbouncer.ini");
        let server = Server::start(&program, folder, server_user(), "KILL")?;
        server.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
        Ok(Self {
            url: postgres.url_at(port),
            _server: server,
        })
    }
}

fn own_program() -> Option<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    let mut candidates = folders.map(|folder| folder.join("pgbouncer"));
    candidates
        .find(|program| program.is_file())
        .map(Command::new)
}

/// Installing the package would start a service. It is unpacked in `home`, because the server's
/// user may be unable to enter the checkout.
fn unpacked_program(home: &Path) -> Result<Command> {
    let packages = fetched_packages()
        .context("found no pgbouncer; install it, or run where apt-get can fetch it")?;
    let unpacked = home.join("unpacked");
    for package in entries(&packages) {
        if package.extension().is_some_and(|ending| ending == "deb") {
            output(
                Command::new("dpkg-deb")
                    .arg("--extract")
                    .args([&package, &unpacked]),
            )?;
        }
    }
    // Libraries lie in a folder that is named for the architecture.
    let libraries = ["lib", "usr/lib"].map(|folder| entries(&unpacked.join(folder)));
    let mut search_path = OsString::from("LD_LIBRARY_PATH=");
    search_path.push(env::join_paths(libraries.concat())?);
    let mut program = Command::new("env");
    program
        .arg(search_path)
        .arg(unpacked.join("usr/sbin/pgbouncer"));
    Ok(program)
}

/// The folder with Debian's package and those of its dependencies that the machine lacks.
/// apt gets lists of its own, so that it needs no privilege and changes nothing on the machine.
fn fetched_packages() -> Result<PathBuf> {
    let tools = root().join("target/tools");
    let packages = tools.join("pgbouncer");
    if packages.is_dir() {
        return Ok(packages);
    }
    eprintln!("Fetching pgbouncer");
    fs::create_dir_all(&tools)?;
    let scratch = TempDir::new_in(&tools)?;
    let [lists, archives] = ["lists", "archives"].map(|name| scratch.path().join(name));
    for folder in [&lists, &archives] {
        fs::create_dir_all(folder.join("partial"))?;
    }
    let apt_get = |arguments: &[&str]| {
        let mut apt_get = Command::new("apt-get");
        for option in [
            format!("Dir::State::lists={}", lists.display()),
            format!("Dir::Cache={}", scratch.path().display()),
            "Debug::NoLocking=true".into(),
        ] {
            apt_get.args(["--option", &option]);
        }
        output(apt_get.args(arguments))
    };
    apt_get(&["update"])?;
    apt_get(&[
        "install",
        "--yes",
        "--download-only",
        "--no-install-recommends",
        "pgbouncer",
    ])?;
    fs::rename(archives, &packages)?;
    Ok(packages)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
