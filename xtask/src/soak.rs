//! Runs the convergence properties on one fresh seed after another.

use std::{
    hash::{BuildHasher, RandomState},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{shell::cargo, test::with_servers};

pub(crate) fn run(minutes: u64) -> Result<ExitCode> {
    let (started, mut seeds) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_secs(minutes.saturating_mul(60)) {
        let seed = RandomState::new().hash_one(seeds) % 1_000_000_000;
        println!("Seed {seed}");
        let arguments = ["--test", "mirror", "convergence"];
        let mut tests = cargo();
        tests
            .args(["test", "--quiet", "--workspace"])
            .args(arguments);
        if with_servers(tests.env("PAYSLUICE_SEED", seed.to_string()))? != ExitCode::SUCCESS {
            let arguments = arguments.join(" ");
            println!("To see it again: PAYSLUICE_SEED={seed} cargo xtask test {arguments}");
            return Ok(ExitCode::FAILURE);
        }
        seeds += 1;
    }
    println!("{seeds} seeds passed in {} s", started.elapsed().as_secs());
    Ok(ExitCode::SUCCESS)
}
