//! The simulator, in a process of its own.

use std::{net::TcpStream, path::Path, process::Command};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tempfile::TempDir;

use crate::servers::{Server, ask, free_port};

/// The simulator's time at its start. It is fixed, so that the same flags give the same records.
pub(super) const NOW: i64 = 1_780_272_000;
/// How far back the records go, unless a case says `--days`.
pub(super) const DAYS: u32 = 1090;
pub(super) const HISTORY_SECONDS: u32 = DAYS * 86_400;

pub(super) fn days_ago(days: u32) -> i64 {
    NOW - i64::from(days) * 86_400
}

pub(super) fn rfc3339(second: i64) -> String {
    (Timestamp::UNIX_EPOCH + jiff::SignedDuration::from_secs(second)).to_string()
}

pub(super) struct Sim {
    pub(super) url: String,
    pub(super) server: Server,
}

#[derive(Clone, Copy)]
pub(super) struct Traffic {
    /// To either provider, less those for tokens.
    pub(super) requests: u64,
    /// Those for a connected account.
    pub(super) connected_requests: u64,
    pub(super) throttled: u64,
    /// Since the simulator's start, so a preparation counts too.
    pub(super) peak_in_flight: u64,
}

impl Traffic {
    pub(super) fn since(self, before: Self) -> Self {
        Self {
            requests: self.requests - before.requests,
            throttled: self.throttled - before.throttled,
            connected_requests: self.connected_requests - before.connected_requests,
            ..self
        }
    }
}

impl Sim {
    pub(super) fn start(binary: &Path, flags: &str) -> Result<Self> {
        let port = free_port()?.to_string();
        let mut command = Command::new(binary);
        command.args(["sim", "--port", &port, "--now", &rfc3339(NOW)]);
        command.args(flags.split_whitespace());
        let folder = TempDir::with_prefix("paysluice-sim-")?;
        let server = Server::start(&command, folder, None, "TERM")?;
        let address = format!("127.0.0.1:{port}");
        server.wait_until(|| TcpStream::connect(&address).is_ok())?;
        Ok(Self {
            url: format!("http://{address}"),
            server,
        })
    }

    pub(super) fn steer(&self, commands: &[String]) -> Result<()> {
        commands
            .iter()
            .try_for_each(|command| self.ask("POST", command).map(drop))
    }

    fn ask(&self, method: &str, command: &str) -> Result<String> {
        let (path, body) = command.split_once(' ').unwrap_or((command, ""));
        ask(&self.url, method, &format!("/_sim/{path}"), body)
    }

    /// A line of JSON for each list of each account.
    pub(super) fn stripe_inventory(&self) -> Result<String> {
        self.ask("GET", "stripe/ids")
    }

    pub(super) fn traffic(&self) -> Result<Traffic> {
        let counters: serde_json::Value = serde_json::from_str(&self.ask("GET", "stats")?)?;
        let count = |name: &str| counters[name].as_u64().context("a counter is missing");
        Ok(Traffic {
            requests: count("stripe_requests")? + count("paypal_requests")?,
            throttled: count("throttled")?,
            connected_requests: count("stripe_connected_requests")?,
            peak_in_flight: count("peak_in_flight")?,
        })
    }
}
