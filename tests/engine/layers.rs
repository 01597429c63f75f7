//! The folders of `src/` are layers, and imports run only downward.

use std::path::{Path, PathBuf};

/// Lowest first. Layers in one row may not import each other.
const ROWS: [&[&str]; 8] = [
    &["base"],
    &["formats"],
    &["model"],
    &["fetch", "store"],
    &["cache"],
    &["service", "owner"],
    &["server"],
    &["cli"],
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each Rust file at or below `path`, with its code but not its comments.
fn code_in(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    vec![(path.to_owned(), code.join("\n"))]
}

/// The first segment of the path at the start of `import`, or of each path in its `{a::b, c}`.
fn layers_named(import: &str) -> Vec<&str> {
    let mut starts = vec![usize::from(import.starts_with('{'))];
    let mut depth = 0;
    for (at, character) in import.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            ',' if depth == 1 => starts.push(at + 1),
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    let words =
        starts.into_iter().filter_map(|at| import[at..].trim_start().split(|c: char| !c.is_alphanumeric()).next());
    words.filter(|word| !word.is_empty()).collect()
}

/// Fails if code below `folder` names any layer but those allowed.
fn assert_imports_only(folder: &str, allowed: &[&str]) {
    let files = code_in(&source().join(folder));
    assert!(!files.is_empty(), "{folder} holds no code");
    for (path, code) in files {
        for layer in code.split("crate::").skip(1).flat_map(layers_named) {
            assert!(allowed.contains(&layer), "{} imports crate::{layer}", path.display());
        }
    }
}

#[test]
fn every_folder_is_a_layer() {
    let mut found: Vec<_> = source().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    let mut listed = [ROWS.concat(), vec!["lib.rs", "main.rs"]].concat();
    found.sort();
    listed.sort();
    assert_eq!(found, listed);
}

#[test]
fn a_layer_imports_only_from_those_below_it() {
    for (row, layers) in ROWS.iter().enumerate() {
        for &layer in *layers {
            assert_imports_only(layer, &[ROWS[..row].concat(), vec![layer]].concat());
        }
    }
}

#[test]
fn handlers_reach_neither_the_store_nor_the_cache() {
    assert_imports_only("server/api", &["base", "formats", "model", "service", "owner", "server"]);
}

#[test]
fn the_proxy_reaches_neither_the_store_nor_the_cache() {
    for path in ["server/proxy.rs", "server/proxy"] {
        assert_imports_only(path, &["base", "formats", "model", "fetch", "service", "server"]);
    }
}

#[test]
fn the_pure_layers_neither_wait_nor_read_the_clock() {
    for (path, code) in ["formats", "model"].iter().flat_map(|layer| code_in(&source().join(layer))) {
        for impure in ["async ", "::now()", "std::fs", "tokio::"] {
            assert!(!code.contains(impure), "{} uses {impure}", path.display());
        }
    }
}
