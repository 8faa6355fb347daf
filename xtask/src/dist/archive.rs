//! The release archive. Its one folder is laid out as a prefix, such as `~/.local`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{BINARY, notices};
use crate::shell::{output, root};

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

/// Packs `binary` into an archive in `folder`, and gives its path.
pub(super) fn build(binary: &Path, host: &str, notices: &str, folder: &Path) -> Result<PathBuf> {
    let name = format!("paysluice-{}-{host}", env!("CARGO_PKG_VERSION"));
    let stage = TempDir::new()?;
    fill(&stage.path().join(&name), binary, notices)?;

    let archive = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.current_dir(&stage).arg("-czf").arg(&archive);
    // Otherwise root would unpack files that belong to the builder's user id.
    output(tar.args(["--owner=0", "--group=0", &name]))?;
    Ok(archive)
}

fn fill(prefix: &Path, binary: &Path, notices: &str) -> Result<()> {
    let place = |path: &str| -> Result<PathBuf> {
        let path = prefix.join(path);
        fs::create_dir_all(path.parent().unwrap_or(prefix))?;
        Ok(path)
    };
    let packed = place(BINARY)?;
    fs::copy(binary, &packed).with_context(|| format!("cannot copy {}", binary.display()))?;
    for (shell, path) in COMPLETIONS {
        let script = output(Command::new(&packed).args(["completions", shell]))?;
        fs::write(place(path)?, script + "\n")?;
    }
    let man_pages = prefix.join("share/man/man1");
    output(Command::new(&packed).arg("manual").arg(man_pages))?;

    let documents = prefix.join("share/doc/paysluice");
    fs::create_dir_all(&documents)?;
    fs::write(documents.join(notices::FILE_NAME), notices)?;
    let mut copy = Command::new("cp");
    copy.current_dir(root()).arg("-R").args(DOCUMENTS);
    output(copy.arg(documents)).map(drop)
}

/// Installs it as the docs say.
pub(super) fn install(archive: &Path, prefix: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.current_dir(prefix).arg("-xzf").arg(archive);
    output(tar.arg("--strip-components=1")).map(drop)
}
