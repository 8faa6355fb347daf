//! Virtual environments under target/, one for each list in xtask/python/.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::shell::{output, root};

/// The Python of an environment that holds the packages of xtask/python/`name`.txt.
pub(crate) fn environment(name: &str) -> Result<PathBuf> {
    let list = root().join(format!("xtask/python/{name}.txt"));
    let packages =
        fs::read_to_string(&list).with_context(|| format!("cannot read {}", list.display()))?;
    let tools = root().join("target/tools");
    fs::create_dir_all(&tools)?;
    let lock = File::create(tools.join(format!("python-{name}.lock")))?;
    lock.lock()?;

    let folder = tools.join(format!("python-{name}"));
    let python = folder.join("bin/python");
    // Written last, so that an interrupted installation starts over.
    let stamp = folder.join("recipe.txt");
    if !python.exists() || !fs::read_to_string(&stamp).is_ok_and(|done| done == packages) {
        eprintln!("Installing {}", folder.display());
        create_environment(&folder)?;
        output(
            Command::new(&python)
                .args(["-m", "pip", "install", "-r"])
                .arg(&list),
        )?;
        fs::write(stamp, packages)?;
    }
    Ok(python)
}

/// Makes `folder` an environment that holds only pip.
pub(crate) fn create_environment(folder: &Path) -> Result<()> {
    let mut python = Command::new("python3");
    output(python.args(["-m", "venv", "--clear"]).arg(folder))
        .context("install Python 3.11 or later, with its venv module")
        .map(drop)
}
