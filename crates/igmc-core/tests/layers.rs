//! Imports inside the core point one way, in the order that ARCHITECTURE.md gives.

use std::fs;
use std::path::Path;

/// What the crate's root passes on from its lowest modules and from the engine.
const FROM_BELOW: [&str; 7] = ["Error", "Result", "Job", "Observer", "Runner", "Shape", "random"];

fn sources(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![fs::read_to_string(path).unwrap()],
    }
}

/// The first name after each `crate::` in some code, and each of those in `crate::{..}`.
fn imports(source: &str) -> Vec<String> {
    let code = Vec::from_iter(source.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let name = |path: &str| {
        String::from_iter(path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_'))
    };
    let names = |rest: &str| match rest.strip_prefix('{') {
        Some(list) => {
            list[..list.find('}').unwrap()].split(',').map(name).filter(|name| !name.is_empty()).collect()
        }
        None => vec![name(rest)],
    };
    code.split("crate::").skip(1).flat_map(names).collect()
}

#[test]
fn each_module_imports_only_earlier_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("../../ARCHITECTURE.md")).unwrap();
    let listed = page.split("```text").nth(1).unwrap().split("```").next().unwrap();
    let order = Vec::from_iter(
        listed.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| !word.is_empty()),
    );
    let mut checked = 0;
    for path in fs::read_dir(root.join("src")).unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        if module == "lib" {
            continue;
        }
        let place =
            order.iter().position(|name| *name == module).unwrap_or_else(|| panic!("{module} is not listed"));
        for import in sources(&path).iter().flat_map(|source| imports(source)) {
            assert!(
                FROM_BELOW.contains(&&*import) || order[..=place].contains(&&*import),
                "{module} imports {import}"
            );
            checked += 1;
        }
    }
    assert!(checked > 300, "only {checked} imports were found");
}
