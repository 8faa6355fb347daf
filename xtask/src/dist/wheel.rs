//! The wheel, which maturin compiles and packs as pyproject.toml says.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use tempfile::{TempDir, TempPath};

use super::{Options, notices};
use crate::{
    python,
    shell::{at_root, output, root},
};

const LICENCES: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", notices::FILE_NAME];

/// Builds the wheel in `folder`, and gives its path.
pub(super) fn build(options: &Options, notices: &str, folder: &Path) -> Result<PathBuf> {
    // A wheel takes its licences only from the project's folder. This one goes when it is dropped.
    let notices_file = TempPath::try_from_path(root().join(notices::FILE_NAME))?;
    fs::write(&notices_file, notices)?;

    // maturin chooses the name, so it gets a folder in which there is no other wheel.
    let stage = TempDir::new_in(folder)?;
    let mut maturin = at_root(python::environment("dist")?.with_file_name("maturin"));
    maturin.arg("build").arg("--out").arg(stage.path());
    if options.debug {
        maturin.env("CARGO", root().join("xtask/src/dist/cargo-as-tested.sh"));
    } else {
        maturin.arg("--release");
    }
    let status = maturin.status().context("cannot run maturin")?;
    ensure!(status.success(), "maturin failed");

    let built = fs::read_dir(&stage)?.next();
    let built = built.context("maturin wrote no wheel")??;
    let wheel = folder.join(built.file_name());
    fs::rename(built.path(), &wheel)?;
    Ok(wheel)
}

/// Installs it in a new virtual environment, and checks that the licences came along.
pub(super) fn install(wheel: &Path, environment: &Path) -> Result<()> {
    python::create_environment(environment)?;
    let pip = || Command::new(environment.join("bin/pip"));
    output(pip().args(["install", "--no-index"]).arg(wheel))?;
    let installed = output(pip().args(["show", "--files", "paysluice"]))?;
    for licence in LICENCES {
        let is_installed = installed.lines().any(|file| file.ends_with(licence));
        ensure!(is_installed, "it lacks {licence}");
    }
    Ok(())
}
