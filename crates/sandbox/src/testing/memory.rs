//! A cap on memory, for tests of limits.

use std::process::Command;
use std::{env, thread};

use rustix::process::{Resource, Rlimit, setrlimit};

/// Set for the process that runs under the cap.
const IS_CAPPED: &str = "MOORLINE_TEST_CAPPED";

/// Runs the calling test again, in a process of its own, and there runs `test` with `mebibytes` of memory.
///
/// A limit that refuses only after it has swallowed its input thus fails the test. The cap counts what is
/// reserved, stacks of threads too, and each program that `test` starts inherits it. Call this first, and
/// once, in a plain `#[test]`.
pub fn capped(mebibytes: u64, test: impl FnOnce()) {
    if env::var_os(IS_CAPPED).is_some() {
        let bytes = Some(mebibytes << 20);
        setrlimit(Resource::Data, Rlimit { current: bytes, maximum: bytes }).expect("a cap on memory");
        return test();
    }
    let output = Command::new(env::current_exe().expect("the test binary"))
        .args(["--include-ignored", "--exact", thread::current().name().expect("the name of the test")])
        .env(IS_CAPPED, "1")
        .output()
        .expect("the test to start again");
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("ok. 1 passed"), "with {mebibytes} MiB: {}\n{printed}", output.status);
}
