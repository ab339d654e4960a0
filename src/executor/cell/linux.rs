//! Landlock for files, and seccomp for sockets. Both bind one thread and all that it starts.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Cell;

const SYSTEM: [&str; 15] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/proc",
    "/sys",
    "/run/systemd/resolve",
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
];
/// The first that stops truncation, in Linux 6.2.
const NEEDED: ABI = ABI::V3;
const KNOWN: ABI = ABI::V9;

/// Gives what confines the thread that calls it.
pub fn prepare(
    cell: &Cell,
    toolchain: &[PathBuf],
) -> Result<impl FnOnce() -> io::Result<()> + use<>> {
    let readable =
        SYSTEM.iter().map(PathBuf::from).chain(toolchain.iter().chain(&cell.read).cloned());
    let writable = cell.write.iter().cloned().chain(["/dev/null".into()]);
    let devices = AccessFs::MakeChar | AccessFs::MakeBlock;
    let files = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(NEEDED))
        .ok()
        .context("it needs Landlock, as of Linux 6.2")?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(KNOWN))?
        .scope(Scope::from_all(KNOWN))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(KNOWN)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(KNOWN) & !devices))?;
    let sockets = socket_filter(cell.network)?;
    Ok(move || {
        // With more, root could read other processes' environments.
        let mut held = capabilities(None)?;
        held.permitted &= CapabilitySet::DAC_OVERRIDE;
        (held.effective, held.inheritable) = (held.permitted, CapabilitySet::empty());
        set_capabilities(None, held)?;
        files.restrict_self().map_err(io::Error::other)?;
        seccompiler::apply_filter(&sockets).map_err(io::Error::other)
    })
}

/// A Unix socket, such as Docker's or the desktop's, is a way out, so no grant opens those.
fn socket_filter(network: bool) -> Result<BpfProgram> {
    const X32: i64 = 0x4000_0000;
    let unix =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_UNIX as u64)?;
    let sockets = if network { vec![SeccompRule::new(vec![unix])?] } else { Vec::new() };
    // io_uring can make a socket too.
    let calls = [(libc::SYS_socket, sockets), (libc::SYS_io_uring_setup, Vec::new())];
    let rules =
        calls.into_iter().flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)]);
    let refusal = SeccompAction::Errno(libc::ENETUNREACH as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules.collect(), SeccompAction::Allow, refusal, processor)?.try_into()?)
}
