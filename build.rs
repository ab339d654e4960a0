use std::env;
use std::process::Command;

fn main() {
    // `include_dir!` does not notice a file that is added or removed.
    println!("cargo:rerun-if-changed=skills");
    // Every start reads the relocations, which are 1.6 MB unless packed.
    if loader_reads_packed_relocations() == Some(true) {
        println!("cargo:rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// glibc does from 2.36 on. Only a native build can ask for its version.
fn loader_reads_packed_relocations() -> Option<bool> {
    env::var("TARGET").ok().filter(|target| env::var("HOST").as_ref() == Ok(target))?;
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let version = String::from_utf8(output.stdout).ok()?;
    Some(version.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()? >= 36)
}
