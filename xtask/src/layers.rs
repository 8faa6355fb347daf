//! Holds the crates to the table in docs/architecture.md.

use std::{collections::BTreeMap, fs};

use crate::shell::{dependencies, root};

/// Each library's layer, by its name without `paysluice-`.
fn layers() -> BTreeMap<String, u8> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let mut layers = BTreeMap::new();
    for row in page.lines() {
        if let ["", layer, names, ..] = row.split('|').map(str::trim).collect::<Vec<_>>()[..]
            && let Ok(layer) = layer.parse()
        {
            let names = names.split(", ").map(|name| name.trim_matches('`'));
            layers.extend(names.map(|name| (name.to_owned(), layer)));
        }
    }
    layers
}

fn used_by(library: &str) -> Vec<String> {
    let package = format!("paysluice-{library}");
    let all = dependencies(&package).unwrap().into_iter();
    all.map(|(name, _)| name)
        .filter(|name| *name != package)
        .collect()
}

#[test]
fn each_library_uses_only_lower_layers_and_the_simulator_uses_none() {
    let layers = layers();
    for folder in fs::read_dir(root().join("crates")).unwrap() {
        let library = folder.unwrap().file_name().into_string().unwrap();
        let layer = match library.as_str() {
            "paysluice" => continue,
            "sim" => 0,
            library => layers[library],
        };
        for name in used_by(&library) {
            if let Some(used) = name.strip_prefix("paysluice-") {
                let is_lower = layers.get(used).is_some_and(|&own| own < layer);
                assert!(is_lower, "{library} uses {used}");
            }
        }
    }
}

#[test]
fn a_provider_pulls_in_no_sink_database_or_command_line_crate() {
    let heavy = "clap indicatif object_store parquet paysluice-sinks paysluice-store rusqlite \
                 rust_xlsxwriter tokio-postgres";
    for provider in ["paypal", "stripe"] {
        let used = used_by(provider);
        assert!(used.iter().any(|name| name == "hyper"));
        for name in heavy.split(' ') {
            assert!(!used.iter().any(|used| used == name), "{provider}: {name}");
        }
    }
}
