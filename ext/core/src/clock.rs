//! The default clock of an expiring filter.

use std::sync::LazyLock;

/// Cannot be set, and counts the time that the machine is asleep.
#[cfg(target_os = "linux")]
const STEADY: libc::clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const STEADY: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// Unix time, which still means the same after a save and a load, but which runs on evenly
/// if the system's clock is set.
pub fn steady_unix_time() -> f64 {
    static OFFSET: LazyLock<f64> = LazyLock::new(|| read(libc::CLOCK_REALTIME) - read(STEADY));
    *OFFSET + read(STEADY)
}

fn read(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
