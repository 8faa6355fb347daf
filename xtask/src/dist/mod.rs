//! The release files: a wheel and an archive that hold the same binary.

mod archive;
mod notices;
mod wheel;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::shell::{cargo, output, target};

/// Where either file installs the binary, below a prefix.
const BINARY: &str = "bin/paysluice";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Packs the binary of the tests into target/debug/dist, to check the packing in seconds.
    #[arg(long)]
    debug: bool,
}

/// Builds both files, and gives their paths once the demo has run from each.
pub(crate) fn build(options: &Options) -> Result<[PathBuf; 2]> {
    let folder = target().join(if options.debug { "debug/dist" } else { "dist" });
    fs::create_dir_all(&folder)?;
    let host = host()?;
    let notices = notices::of_dependencies(&host)?;

    let wheel = wheel::build(options, &notices, &folder)?;
    let environment = TempDir::new()?;
    wheel::install(&wheel, environment.path())
        .and_then(|()| run_demo(environment.path()))
        .context("the wheel does not work")?;

    let binary = environment.path().join(BINARY);
    let archive = archive::build(&binary, &host, &notices, &folder)?;
    let prefix = TempDir::new()?;
    archive::install(&archive, prefix.path())
        .and_then(|()| run_demo(prefix.path()))
        .context("the archive does not work")?;
    Ok([wheel, archive])
}

fn host() -> Result<String> {
    let facts = output(cargo().args(["--version", "--verbose"]))?;
    let host = facts.lines().find_map(|line| line.strip_prefix("host: "));
    Ok(host.context("cargo names no host")?.to_owned())
}

/// Runs it away from the checkout and with an empty environment.
fn run_demo(prefix: &Path) -> Result<()> {
    let mut demo = Command::new(prefix.join(BINARY));
    output(demo.arg("demo").current_dir(prefix).env_clear()).map(drop)
}
