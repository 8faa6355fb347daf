//! The licences of the crates that are linked into the binary.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{cargo, dependencies, output};

/// What the list is called in the archive and in the wheel.
pub(super) const FILE_NAME: &str = "THIRD-PARTY-LICENSES";

const LICENCE_PREFIXES: [&str; 5] = ["copying", "copyright", "licence", "license", "notice"];

/// Lists each crate, and then each distinct text once, under the crates that ship it.
pub(super) fn of_dependencies(host: &str) -> Result<String> {
    let linked = dependencies("paysluice")?;
    let mut cargo = cargo();
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    let metadata = output(cargo.args(["--filter-platform", host]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array();

    let mut page = String::from("paysluice is built from these crates.\n\n");
    let mut texts = BTreeMap::<String, BTreeSet<&str>>::new();
    for package in packages.context("cargo lists no packages")? {
        let [name, version, licence, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|key| package[key].as_str().unwrap_or_default());
        let is_ours = package["source"].is_null();
        if is_ours || !linked.contains(&(name.to_owned(), version.to_owned())) {
            continue;
        }
        page += &format!("{name} {version}: {licence}\n");
        for path in licence_files(&Path::new(manifest).with_file_name(""))? {
            let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
            texts.entry(text).or_default().insert(name);
        }
    }
    for (text, names) in texts {
        page += &format!("\n==== {}\n\n{text}", Vec::from_iter(names).join(", "));
    }
    Ok(page)
}

/// At any depth, since a crate may bundle a C library with a licence of its own.
fn licence_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if entry.file_type()?.is_dir() {
            found.extend(licence_files(&entry.path())?);
        } else if LICENCE_PREFIXES.iter().any(|start| name.starts_with(start)) {
            found.push(entry.path());
        }
    }
    Ok(found)
}
