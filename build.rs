use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir!` does not notice a file that is added or removed.
    println!("cargo:rerun-if-changed=skills");
    fs::write(Path::new(&env::var("OUT_DIR")?).join("front_matter.json"), front_matter()?)?;
    // Every start reads the relocations, which are 1.6 MB unless packed.
    if loader_reads_packed_relocations() == Some(true) {
        println!("cargo:rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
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
    env::var("TARGET").ok().filter(|target| env::var("HOST").as_ref() == Ok(target))?;
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let version = String::from_utf8(output.stdout).ok()?;
    Some(version.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()? >= 36)
}
