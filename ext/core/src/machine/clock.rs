//! The two clocks of a machine: one that can be set, and one that cannot.

use std::sync::LazyLock;

use libc::clockid_t;

/// Cannot be set, and counts the time that the machine is asleep.
#[cfg(target_os = "linux")]
const STEADY: clockid_t = libc::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const STEADY: clockid_t = libc::CLOCK_MONOTONIC;

/// Two clocks are never read at quite the same moment, so smaller differences are noise.
const RESOLUTION: f64 = 1.0 / 64.0;

static LEAD_AT_START: LazyLock<f64> = LazyLock::new(lead);

/// Unix time as the system's clock shows it now.
pub fn system_time() -> f64 {
    read(libc::CLOCK_REALTIME)
}

/// Unix time as it was when this process first asked, and running on evenly from there.
pub fn steady_time() -> f64 {
    *LEAD_AT_START + read(STEADY)
}

/// How far the system's clock has been set forward of [`steady_time`].
pub fn correction() -> f64 {
    let at_start = *LEAD_AT_START;
    ((lead() - at_start) / RESOLUTION).round() * RESOLUTION
}

/// How far the system's clock is ahead of the steady one.
fn lead() -> f64 {
    loop {
        let (before, system, after) = (read(STEADY), system_time(), read(STEADY));
        // A thread can be put aside between two readings.
        if after - before < RESOLUTION / 8.0 {
            return system - before;
        }
    }
}

fn read(clock: clockid_t) -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
