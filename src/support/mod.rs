//! Plumbing that knows nothing of skills, models or screens.

pub mod clock;
pub mod data;
pub mod db;
pub mod edit;
pub mod files;
pub mod foreign;
pub mod formats;
pub mod http;
pub mod limits;
pub mod markdown;
pub mod numbers;
pub mod order;
pub mod panics;
pub mod process;
pub mod secrets;
pub mod terms;
pub mod text;
pub mod variables;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. Our critical sections leave their data whole, so poisoning is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Random letters and digits, for ids and keys.
pub fn random_id(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

/// A hex digest that names content in caches.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(content)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn millis_since(start: std::time::Instant) -> u64 {
    start.elapsed().as_millis() as u64
}
