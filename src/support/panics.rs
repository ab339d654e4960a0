//! A panic on any thread ends the program, unless it is in work that may fail alone.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

/// As when the main thread panics.
const STATUS: i32 = 101;

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Has a panic end the program, after `tidy` and the usual report. Otherwise only its own task would
/// end, and the others might wait for it for ever.
pub fn end_on_panic(tidy: fn()) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_CONTAINED.get() {
            tidy();
            report(panic);
            std::process::exit(STATUS);
        }
    }));
}

/// If `work` panics, nothing is printed, and the caller gets the panic's message to report.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let outer = IS_CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(outer);
    outcome.map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast_ref::<&str>().unwrap_or(&"a panic").to_string(),
    })
}
