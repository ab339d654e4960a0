use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Written by `benches/start_order.py`.
const START_ORDER: &str = "assets/start.ld";

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir!` does not notice a file that is added or removed.
    println!("cargo:rerun-if-changed=skills");
    fs::write(Path::new(&env::var("OUT_DIR")?).join("front_matter.json"), front_matter()?)?;
    // Every start reads the relocations, which are 1.6 MB unless packed.
    if loader_reads_packed_relocations() == Some(true) {
        println!("cargo:rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // A start runs a tenth of our code. Left scattered, that makes nearly all of it resident.
    println!("cargo:rerun-if-changed={START_ORDER}");
    let order = format!("-T{}", std::path::absolute(START_ORDER)?.display());
    if env::var("PROFILE")? == "release" && linker_accepts(&order) == Some(true) {
        println!("cargo:rustc-link-arg-bins={order}");
    }
    Ok(())
}

/// The bundled skills' YAML as JSON. Parsing it would otherwise be the largest part of each start.
fn front_matter() -> Result<String, Box<dyn Error>> {
    let mut manifests = Vec::new();
    for entry in walkdir::WalkDir::new("skills").sort_by_file_name() {
        let path = entry?.into_path();
        if path.ends_with("SKILL.md") {
            let source = fs::read_to_string(&path)?;
            let head = source.split("\n---").next().unwrap_or_default();
            let fields: serde_json::Value = serde_saphyr::from_str(head)
                .map_err(|error| format!("{}: {error}", path.display()))?;
            manifests.push((path.strip_prefix("skills")?.to_owned(), fields));
        }
    }
    Ok(serde_json::to_string(&manifests)?)
}

/// glibc does from 2.36 on. Only a native build can ask for its version.
fn loader_reads_packed_relocations() -> Option<bool> {
    native_target()?;
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let version = String::from_utf8(output.stdout).ok()?;
    Some(version.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()? >= 36)
}

/// Tried on an empty program, since mold and gold refuse what lld and GNU ld take.
fn linker_accepts(argument: &str) -> Option<bool> {
    native_target().filter(|target| target.contains("linux"))?;
    let source = Path::new(&env::var("OUT_DIR").ok()?).join("probe.rs");
    fs::write(&source, "fn main() {}").ok()?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").ok()?;
    let mut rustc = Command::new(env::var("RUSTC").ok()?);
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).arg(&source).arg("--out-dir").arg(source.parent()?);
    Some(rustc.output().ok()?.status.success())
}

fn native_target() -> Option<String> {
    env::var("TARGET").ok().filter(|target| env::var("HOST").as_ref() == Ok(target))
}
