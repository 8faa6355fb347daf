//! Optimised builds.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::shell::{cargo, target};

/// Builds what these arguments of `cargo build` select.
pub(crate) fn build(selection: &str) -> Result<()> {
    let mut cargo = cargo();
    cargo.args(["build", "--release", "--locked"]);
    let status = cargo.args(selection.split(' ')).status()?;
    ensure!(status.success(), "the release build failed");
    Ok(())
}

/// Builds the binary, and gives its path.
pub(crate) fn binary() -> Result<PathBuf> {
    build("--package paysluice")?;
    Ok(target().join("release/paysluice"))
}
