//! A server process that never outlives this program.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::unix::{
        fs::{OpenOptionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::{
    cpu_time,
    shell::{output, root},
};

const STARTUP: Duration = Duration::from_secs(60);

/// Our end of the watcher's standard input closes however we end, even by SIGKILL.
const WATCHER: &str = r#"
    signal=$1 folder=$2; shift 2
    "$@" &
    read -r _
    kill -s "$signal" $!; wait
    rm -rf "$folder""#;

/// Stops, and removes its folder, when dropped.
pub(crate) struct Server {
    watcher: Child,
    folder: TempDir,
}

impl Server {
    /// Runs `program` in `folder`, as the user with these ids if any, until `stop_signal` ends it.
    pub(crate) fn start(
        program: &Command,
        folder: TempDir,
        user: Option<(u32, u32)>,
        stop_signal: &str,
    ) -> Result<Self> {
        let log = File::create(folder.path().join("log"))?;
        let mut watcher = command_in("sh", folder.path(), user);
        let watcher = watcher
            .args(["-c", WATCHER, "sh", stop_signal])
            .arg(folder.path())
            .arg(program.get_program())
            .args(program.get_args())
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            // Ctrl-C must not end the watcher before it has cleaned up.
            .process_group(0)
            .spawn()?;
        Ok(Self { watcher, folder })
    }

    /// The CPU seconds that all its processes have used so far.
    pub(crate) fn cpu_seconds(&self) -> Result<f64> {
        cpu_time::of_family(self.watcher.id())
    }

    /// Waits until `is_ready` says so. An error shows the server's log.
    pub(crate) fn wait_until(&self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + STARTUP;
        while !is_ready() {
            if Instant::now() > deadline {
                let log = fs::read_to_string(self.folder.path().join("log"))?;
                bail!("the server was not ready after {STARTUP:?}:\n{log}");
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` closes the standard input first.
        let _ = self.watcher.wait();
    }
}

/// The ids of `nobody` if we are root, as whom PostgreSQL and PgBouncer refuse to run.
pub(crate) fn server_user() -> Option<(u32, u32)> {
    rustix::process::geteuid()
        .is_root()
        .then_some((65534, 65534))
}

/// Gives a file or folder to [`server_user`].
pub(crate) fn hand_over(path: &Path) -> io::Result<()> {
    let (user, group) = server_user().unzip();
    chown(path, user, group)
}

/// Makes a file that only [`server_user`] can read.
pub(crate) fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let mut options = File::options();
    let options = options.write(true).create_new(true).mode(0o600);
    options.open(path)?.write_all(text.as_bytes())?;
    hand_over(path)
}

/// A command that starts in `folder`, because another user may be unable to enter the checkout.
pub(crate) fn command_in(
    program: impl AsRef<Path>,
    folder: &Path,
    user: Option<(u32, u32)>,
) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder);
    if let Some((uid, gid)) = user {
        command.uid(uid).gid(gid);
    }
    command
}

/// Installs a package of conda-forge, and gives the folder of its programs.
///
/// The downloads stay under target/. They are installed in `home`, because `nobody` may be unable
/// to enter the checkout and an installation cannot be moved.
pub(crate) fn fetch_from_conda(package: &str, home: &Path) -> Result<PathBuf> {
    eprintln!("Fetching {package}");
    let installation = home.join("installation");
    let mut micromamba = Command::new("micromamba");
    micromamba
        .args(["create", "--yes", "--override-channels"])
        .args(["--channel=conda-forge", package, "--prefix"])
        .arg(&installation)
        .env("CONDA_PKGS_DIRS", root().join("target/tools/conda"));
    output(&mut micromamba)?;
    Ok(installation.join("bin"))
}

/// Other users of the machine can reach the port, and a superuser can run programs.
pub(crate) fn random_password() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

/// A loopback port that was free a moment ago.
pub(crate) fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}

/// Sends one plain HTTP request to a server of ours, and gives the body of its 200.
pub(crate) fn ask(origin: &str, method: &str, path: &str, body: &str) -> Result<String> {
    let (address, length) = (origin.trim_start_matches("http://"), body.len());
    let mut stream = TcpStream::connect(address)?;
    let head = format!("{method} {path} HTTP/1.0\r\nhost: {address}\r\ncontent-length: {length}");
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    let reply = io::read_to_string(stream)?;
    let accepted = reply
        .split_once("\r\n\r\n")
        .filter(|(head, _)| head.contains(" 200 "));
    let (_, body) = accepted.with_context(|| format!("{path}: {reply}"))?;
    Ok(body.to_owned())
}
