//! A throw-away MySQL on loopback, with a password and with TLS on offer.

use std::{
    fs,
    io::Read,
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{
    postgres::{USER, certificates},
    servers::{
        Server, command_in, fetch_from_conda, free_port, hand_over, random_password, server_user,
        write_private,
    },
    shell::output,
};

const FETCHED: &str = "mysql-server=9";

/// No commit waits for the disk.
const QUICK: [&str; 6] = [
    "--no-defaults",
    "--skip-log-bin",
    "--performance-schema=OFF",
    "--innodb-doublewrite=OFF",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
];

/// Defaults under which a careless client would lose or change values.
const UNKIND: [&str; 4] = [
    "--sql-mode=",
    "--character-set-server=latin1",
    "--default-storage-engine=MyISAM",
    "--default-time-zone=+05:30",
];

pub(crate) struct MySql {
    /// An administrator's URL, which suits a job with `jdbc:` in front.
    pub(crate) url: String,
    /// The authority that signed the server's certificate, which names `localhost` only.
    /// It also signed `client.crt`, which lies beside it with `client.key`.
    pub(crate) authority: PathBuf,
    _server: Server,
}

impl MySql {
    pub(crate) fn start() -> Result<Self> {
        let folder = TempDir::with_prefix("paysluice-mysql-")?;
        let home = folder.path().to_owned();
        hand_over(&home)?;
        let program = own_program(&home).map_or_else(|| fetched_program(&home), Ok)?;
        let file = |option: &str, name: &str| format!("--{option}={}", home.join(name).display());

        let mut initialize = command_in(&program, &home, server_user());
        initialize.args(QUICK).arg(file("datadir", "data"));
        output(initialize.arg("--initialize-insecure"))?;
        for (name, text) in certificates()? {
            write_private(&home.join(name), &text)?;
        }
        let password = random_password()?;
        let accounts = format!(
            "CREATE USER {USER} IDENTIFIED BY '{password}';\n\
             GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n\
             DROP USER root@localhost;\n"
        );
        write_private(&home.join("accounts.sql"), &accounts)?;
        fs::create_dir(home.join("tmp"))?;
        hand_over(&home.join("tmp"))?;

        let port = free_port()?;
        let mut mysqld = Command::new(program);
        mysqld.args(QUICK).args(UNKIND).args([
            "--bind-address=127.0.0.1".to_owned(),
            "--mysqlx=OFF".to_owned(),
            "--max-allowed-packet=4M".to_owned(),
            format!("--port={port}"),
            file("datadir", "data"),
            file("tmpdir", "tmp"),
            file("socket", "socket"),
            file("init-file", "accounts.sql"),
            file("ssl-ca", "authority.crt"),
            file("ssl-cert", "data/server.crt"),
            file("ssl-key", "data/server.key"),
        ]);
        let server = Server::start(&mysqld, folder, server_user(), "KILL")?;
        server.wait_until(|| greets(port))?;
        Ok(Self {
            url: format!("mysql://{USER}:{password}@127.0.0.1:{port}/mysql"),
            authority: home.join("authority.crt"),
            _server: server,
        })
    }
}

/// The server listens before it has made the accounts, and speaks only after.
fn greets(port: u16) -> bool {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    stream.is_ok_and(|mut stream| stream.read_exact(&mut [0]).is_ok())
}

/// MariaDB's server may have the same name, and is set up in another way.
fn own_program(home: &Path) -> Option<PathBuf> {
    let version = output(command_in("mysqld", home, server_user()).arg("--version")).ok()?;
    (!version.contains("MariaDB")).then(|| "mysqld".into())
}

fn fetched_program(home: &Path) -> Result<PathBuf> {
    let programs = fetch_from_conda(FETCHED, home)
        .context("found no MySQL server; install one, or micromamba to fetch one with")?;
    Ok(programs.join("mysqld"))
}
