//! The release archive. Its one folder is laid out as a prefix, such as `~/.local`.

mod notices;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::shell::{cargo, output, root, target};

/// Where each shell looks for completions, below a prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/paysluice"),
    ("fish", "share/fish/vendor_completions.d/paysluice.fish"),
    ("zsh", "share/zsh/site-functions/_paysluice"),
];
const DOCUMENTS: [&str; 6] = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "docs",
    "examples",
];

/// Packs `binary`, and gives the archive's path once the demo has run from it.
pub(crate) fn archive(binary: &Path) -> Result<PathBuf> {
    let host = host()?;
    let name = format!("paysluice-{}-{host}", env!("CARGO_PKG_VERSION"));
    let stage = TempDir::new()?;
    fill(&stage.path().join(&name), binary, &host)?;

    let folder = target().join("dist");
    fs::create_dir_all(&folder)?;
    let archive = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.current_dir(&stage).arg("-czf").arg(&archive);
    // Otherwise root would unpack files that belong to the builder's user id.
    output(tar.args(["--owner=0", "--group=0", &name]))?;
    run_demo(&archive).context("the archive does not work")?;
    Ok(archive)
}

fn host() -> Result<String> {
    let facts = output(cargo().args(["--version", "--verbose"]))?;
    let host = facts.lines().find_map(|line| line.strip_prefix("host: "));
    Ok(host.context("cargo names no host")?.to_owned())
}

fn fill(prefix: &Path, binary: &Path, host: &str) -> Result<()> {
    let place = |path: &str| -> Result<PathBuf> {
        let path = prefix.join(path);
        fs::create_dir_all(path.parent().unwrap_or(prefix))?;
        Ok(path)
    };
    let packed = place("bin/paysluice")?;
    fs::copy(binary, &packed).with_context(|| format!("cannot copy {}", binary.display()))?;
    for (shell, path) in COMPLETIONS {
        let script = output(Command::new(&packed).args(["completions", shell]))?;
        fs::write(place(path)?, script + "\n")?;
    }
    let man_pages = prefix.join("share/man/man1");
    output(Command::new(&packed).arg("manual").arg(man_pages))?;

    let notices = place("share/doc/paysluice/THIRD-PARTY-LICENSES")?;
    fs::write(notices, notices::of_dependencies(host)?)?;
    let mut copy = Command::new("cp");
    copy.current_dir(root()).arg("-R").args(DOCUMENTS);
    output(copy.arg(prefix.join("share/doc/paysluice"))).map(drop)
}

/// Installs it as the docs say, away from the checkout and with an empty environment.
fn run_demo(archive: &Path) -> Result<()> {
    let prefix = TempDir::new()?;
    let mut tar = Command::new("tar");
    tar.current_dir(&prefix).arg("-xzf").arg(archive);
    output(tar.arg("--strip-components=1"))?;
    let mut demo = Command::new(prefix.path().join("bin/paysluice"));
    output(demo.arg("demo").current_dir(&prefix).env_clear()).map(drop)
}
