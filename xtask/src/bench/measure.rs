//! Times one process under GNU time, and holds all that a case measured.

use std::{
    fs::{self, File},
    io,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::{sim::Traffic, workload::Workload};

pub(super) struct Measure {
    pub(super) usage: Usage,
    pub(super) runs: u32,
    pub(super) traffic: Traffic,
    pub(super) sim_cpu_seconds: f64,
    pub(super) postgres_cpu_seconds: Option<f64>,
    pub(super) file_megabytes: Option<f64>,
    pub(super) rows: Option<u32>,
    pub(super) workload: Option<Workload>,
}

/// What the measured program itself took.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) wall_seconds: f64,
    /// User and system time.
    pub(super) cpu_seconds: f64,
    /// Resident memory, in millions of bytes.
    pub(super) peak_megabytes: f64,
}

impl Usage {
    /// A command that runs in `folder`. Its further arguments are the program to be timed.
    pub(super) fn timer(folder: &Path) -> Command {
        let mut time = Command::new("/usr/bin/time");
        time.args(["--format=%U %S %M", "--output=time"]);
        time.current_dir(folder);
        time
    }

    /// Runs a `timer`. Its standard output goes to `stdout.jsonl`, with a stall through a pipe.
    pub(super) fn take(
        timer: &mut Command,
        folder: &Path,
        stall: Option<Duration>,
    ) -> Result<Self> {
        let mut stdout = File::create(folder.join("stdout.jsonl"))?;
        timer.stdout(match stall {
            Some(_) => Stdio::piped(),
            None => stdout.try_clone()?.into(),
        });
        timer.stderr(File::create(folder.join("stderr"))?);
        let start = Instant::now();
        let mut child = timer.spawn().context("install GNU time as /usr/bin/time")?;
        if let Some((stall, mut pipe)) = stall.zip(child.stdout.take()) {
            thread::sleep(stall);
            io::copy(&mut pipe, &mut stdout)?;
        }
        let status = child.wait()?;
        let wall_seconds = start.elapsed().as_secs_f64();
        let read = |name| fs::read_to_string(folder.join(name));
        ensure!(status.success(), "{status}:\n{}", read("stderr")?);

        let report = read("time")?;
        let mut figures = report.split_whitespace();
        let mut next = || anyhow::Ok(figures.next().unwrap_or_default().parse::<f64>()?);
        Ok(Self {
            wall_seconds,
            cpu_seconds: next()? + next()?,
            peak_megabytes: next()? * 1024.0 / 1e6,
        })
    }

    /// That of this run and a later one together.
    pub(super) fn and(self, later: Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds + later.wall_seconds,
            cpu_seconds: self.cpu_seconds + later.cpu_seconds,
            peak_megabytes: self.peak_megabytes.max(later.peak_megabytes),
        }
    }
}
