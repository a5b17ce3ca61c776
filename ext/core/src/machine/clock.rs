//! The two clocks of a machine: one that can be set, and one that cannot.

use std::sync::LazyLock;

use libc::clockid_t;
use xxhash_rust::xxh3::xxh3_64;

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

/// The [`steady_time`] at which the machine started. Each process has its own.
pub fn steady_origin() -> f64 {
    *LEAD_AT_START
}

/// The same in all processes whose steady clocks started together, and never 0.
pub fn boot_id() -> i64 {
    static ID: LazyLock<i64> = LazyLock::new(|| xxh3_64(&describe_boot()) as i64 | 1);
    *ID
}

/// With nothing to tell one start from the next, no other process can count as the same.
#[cfg(target_os = "linux")]
fn describe_boot() -> Vec<u8> {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id");
    let offsets = std::fs::read("/proc/self/timens_offsets").unwrap_or_default();
    [
        boot.unwrap_or(steady_origin().to_le_bytes().into()),
        offsets,
    ]
    .concat()
}

#[cfg(target_os = "macos")]
fn describe_boot() -> Vec<u8> {
    let (name, mut id, mut len) = (c"kern.bootsessionuuid", [0_u8; 64], 64);
    id[..8].copy_from_slice(&steady_origin().to_le_bytes());
    // SAFETY: `id` has room for `len` bytes, and nothing is set.
    unsafe { libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &mut len, 0 as _, 0) };
    id.into()
}

/// How far the system's clock has been set forward of [`steady_time`].
pub fn correction() -> f64 {
    let at_start = *LEAD_AT_START;
    without_noise(lead() - at_start)
}

/// For the difference between two clocks.
pub fn without_noise(seconds: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    (seconds / RESOLUTION).round() * RESOLUTION + 0.0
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
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
