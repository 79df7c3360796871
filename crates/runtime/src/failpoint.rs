/// Marks a step between two stores where a test may want the process to die or freeze.
///
/// With `FAILPOINTS="NAME=2*off->1*return"` the third pass logs the name and stops the whole
/// process, as SIGSTOP does. The test then kills it or wakes it.
#[cfg(feature = "failpoints")]
pub fn failpoint(name: &str) {
    use rustix::process::{Signal, getpid, kill_process};

    static CONFIGURED: std::sync::Once = std::sync::Once::new();
    CONFIGURED.call_once(|| std::mem::forget(fail::FailScenario::setup()));
    fail::eval(name, |_| {
        tracing::warn!(name, "failpoint struck");
        kill_process(getpid(), Signal::STOP).expect("a process may signal itself");
        // The signal may go to another thread, and this one must not run ahead of it.
        std::thread::sleep(std::time::Duration::from_millis(200));
    });
}

#[cfg(not(feature = "failpoints"))]
#[inline]
pub fn failpoint(_name: &str) {}

/// Whether a test has switched this safeguard off, with `TAKEN_OUT=NAME`, to show that the checks
/// then fail. A build without failpoints has no such switch.
#[inline]
pub fn taken_out(safeguard: &str) -> bool {
    static NAME: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::var("TAKEN_OUT").ok());
    cfg!(feature = "failpoints") && NAME.as_deref() == Some(safeguard)
}
