//! Builds or finds the programs that the cases run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::case::Program;
use crate::{
    python,
    shell::{cargo, root, target},
};

pub(super) struct Programs {
    pub(super) binary: PathBuf,
    baseline: Option<PathBuf>,
    python: PathBuf,
}

impl Programs {
    pub(super) fn prepare(binary: Option<&Path>, baseline: Option<&Path>) -> Result<Self> {
        let binary = binary.map_or_else(build, |path| Ok(path.to_owned()))?;
        let find = |path: &Path| {
            let found = path.canonicalize();
            found.with_context(|| format!("cannot find {}", path.display()))
        };
        Ok(Self {
            binary: find(&binary)?,
            baseline: baseline.map(find).transpose()?,
            python: python::environment("bench")?,
        })
    }

    /// The first words of its command line.
    pub(super) fn words(&self, program: Program) -> Vec<PathBuf> {
        match program {
            Program::Paysluice => vec![self.binary.clone()],
            Program::Baseline => Vec::from_iter(self.baseline.clone()),
            Program::Example(name) => vec![self.binary.with_file_name("examples").join(name)],
            Program::Script(name) => {
                vec![self.python.clone(), root().join("xtask/python").join(name)]
            }
        }
    }
}

/// Two builds, so that the examples' dev-dependencies add no features to the binary.
fn build() -> Result<PathBuf> {
    let examples = "--package paysluice-stripe --package paysluice-paypal --examples";
    for selection in [examples, "--package paysluice"] {
        let mut cargo = cargo();
        cargo.args(["build", "--release", "--locked"]);
        let status = cargo.args(selection.split(' ')).status()?;
        ensure!(status.success(), "the release build failed");
    }
    Ok(target().join("release/paysluice"))
}
