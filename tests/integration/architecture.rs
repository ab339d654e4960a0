//! The direction of imports between modules, as `docs/architecture.md` draws it.

use crate::support::repository;

/// A module may use only those before it.
const ORDER: [&str; 15] = [
    "support",
    "skill",
    "trace",
    "executor",
    "runtime",
    "model",
    "router",
    "agent",
    "plan",
    "eval",
    "meeting",
    "reminders",
    "app",
    "tui",
    "cli",
];

#[test]
fn modules_import_only_downwards() {
    let (source, mut imports) = (repository("src"), 0);
    for file in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"))
    {
        let module = file
            .path()
            .strip_prefix(&source)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        if ["main", "testing"].contains(&module) {
            continue;
        }
        let rank = |name: &str| {
            ORDER.iter().position(|known| *known == name).unwrap_or_else(|| {
                panic!("{}: `{name}` has no place in the order", file.path().display())
            })
        };
        for rest in std::fs::read_to_string(file.path()).unwrap().split("crate::").skip(1) {
            let used = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            assert!(
                used == "testing" || rank(used) <= rank(module),
                "{} uses {used}",
                file.path().display()
            );
            imports += 1;
        }
    }
    assert!(imports > 100);
}
