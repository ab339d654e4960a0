//! Size limits. `docs/limits.md` lists them for users.

const MEGABYTE: usize = 1024 * 1024;

pub const SKILL_FILE: usize = 2 * MEGABYTE;
/// Settings, cases, tool definitions, workflows and scenarios.
pub const INPUT_FILE: usize = 64 * MEGABYTE;
/// A recording that is not JSON Lines, or comes through a pipe, and so is read whole.
pub const WHOLE_RECORDING: usize = 1024 * MEGABYTE;
pub const SKILL_OUTPUT: usize = 32 * MEGABYTE;
pub const MODEL_REPLY: usize = 32 * MEGABYTE;
/// A request through `watch`, as it is sent and once it is decompressed.
pub const WATCHED_REQUEST: usize = 64 * MEGABYTE;
/// The requests and replies that wait for `watch` to record them.
pub const WATCH_BACKLOG: usize = 32 * MEGABYTE;
/// The data of one envelope. The rest of 16 kB is left for the envelope's own fields.
pub const RESULT_FOR_MODEL: usize = 12_000;
pub const YAML_DEPTH: usize = 64;
pub const YAML_ALIASES: usize = 1_000;
pub const FOLDER_DEPTH: usize = 12;
/// Of our own records, which wrap values that were themselves read at JSON's limit of 128.
pub const RECORD_DEPTH: usize = 300;
/// Commands and HTTP requests. Further ones wait, outside their time-outs.
pub const CALLS_AT_ONCE: usize = 32;

/// "the limit of 2 MB", for refusals.
pub fn describe(bytes: usize) -> String {
    format!("the limit of {} MB", bytes / MEGABYTE)
}
