//! The direction of imports between modules, as `docs/architecture.md` draws it.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::repository;

/// A module may use only those before it.
const ORDER: [&str; 21] = [
    "support",
    "wire",
    "skill",
    "trace",
    "executor",
    "runtime",
    "model",
    "router",
    "agent",
    "plan",
    "recording",
    "host",
    "watch",
    "eval",
    "fix",
    "audit",
    "meeting",
    "app",
    "session",
    "tui",
    "cli",
];

type Module = Vec<String>;

/// Each module's code, without its comments and its tests.
fn sources() -> BTreeMap<Module, String> {
    let root = repository("src");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(|entry| entry.into_path());
    let read = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        (names.filter(|name| name != "mod").collect::<Module>(), code.join("\n"))
    };
    let all = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    let is_product = |name: &String| !["main", "fuzz", "testing", "tests"].contains(&name.as_str());
    all.map(read).filter(|(module, _)| module.iter().all(is_product)).collect()
}

/// What each module names through `crate::` or `super::`, followed to the file that defines it.
fn imports() -> BTreeSet<(Module, Module)> {
    let path = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
    let item = Regex::new(r"(?m)^pub(?:\(\w+\))? (?:async )?\w+ (\w+)").unwrap();
    let sources = sources();
    let mut definitions = BTreeMap::new();
    for (module, code) in &sources {
        for found in item.captures_iter(code) {
            definitions
                .insert([&module[..module.len() - 1], &[found[1].to_owned()]].concat(), module);
        }
    }
    let mut imports = BTreeSet::new();
    for (module, code) in &sources {
        for found in path.captures_iter(code) {
            for leaf in found.get(3).map_or("", |leaves| leaves.as_str()).split(',') {
                let mut target = module.clone();
                target.truncate(if &found[1] == "super" { module.len() - 1 } else { 0 });
                for name in found[2].split("::").chain(leaf.trim().split([':', ' '])) {
                    let inner = [&target[..], &[name.to_owned()]].concat();
                    match name {
                        "" | "self" => {}
                        "super" => drop(target.pop()),
                        _ if sources.contains_key(&inner) => target = inner,
                        _ => {
                            target = definitions.get(&inner).map_or(target, |file| (*file).clone());
                            break;
                        }
                    }
                }
                imports.insert((module.clone(), target));
            }
        }
    }
    assert!(imports.len() > 500);
    imports
}

#[test]
fn modules_import_only_downwards() {
    let rank = |module: &Module| {
        let place = ORDER.iter().position(|known| *known == module[0]);
        place.unwrap_or_else(|| panic!("`{}` has no place in the order", module[0]))
    };
    for (user, used) in imports() {
        assert!(rank(&used) <= rank(&user), "{} uses {}", user.join("/"), used.join("/"));
    }
}

/// Among the files and folders that share a folder, at every depth.
#[test]
fn nothing_imports_in_a_circle() {
    let siblings = |(user, used): (Module, Module)| {
        let depth = user.iter().zip(&used).position(|(a, b)| a != b)?;
        Some((user[..=depth].join("/"), used[..=depth].join("/")))
    };
    let mut edges: BTreeSet<_> = imports().into_iter().filter_map(siblings).collect();
    assert!(edges.contains(&("trace/journal".into(), "trace/event".into())));
    // An import at either end of a chain is in no circle, and nor is what its removal leaves there.
    loop {
        let before = edges.clone();
        edges.retain(|(user, used)| {
            before.iter().any(|(next, _)| next == used)
                && before.iter().any(|(_, last)| last == user)
        });
        if edges == before {
            break;
        }
    }
    assert!(edges.is_empty(), "{edges:#?}");
}

#[test]
fn the_screen_reaches_the_engine_only_through_the_session() {
    let engine = Regex::new(r"\b(App|Agent|Runtime|Journal|Store)\b").unwrap();
    for (module, code) in sources().iter().filter(|(module, _)| module[0] == "tui") {
        assert_eq!(engine.find(code).map(|found| found.as_str()), None, "{}", module.join("/"));
    }
}
