//! Virtual environments under target/, one for each list in xtask/python/.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::shell::{installed, output, root};

/// The Python of an environment that holds the packages of xtask/python/`name`.txt.
pub(crate) fn environment(name: &str) -> Result<PathBuf> {
    let list = root().join(format!("xtask/python/{name}.txt"));
    let packages =
        fs::read_to_string(&list).with_context(|| format!("cannot read {}", list.display()))?;
    let folder = installed(&format!("python-{name}"), &packages, |folder| {
        output(Command::new("python3").args(["-m", "venv"]).arg(folder))
            .context("install Python 3.11 or later, with its venv module")?;
        let mut python = Command::new(folder.join("bin/python"));
        output(
            python
                .args(["-m", "pip", "install", "--requirement"])
                .arg(&list),
        )?;
        Ok(())
    })?;
    Ok(folder.join("bin/python"))
}
