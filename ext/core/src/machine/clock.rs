//! The two clocks of a machine: one that can be set, and one that cannot.

use std::process;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libc::clockid_t;
use xxhash_rust::xxh3::xxh3_64;

use super::system::{self, STEADY_CLOCK, read_clock};

/// Two clocks are never read at quite the same moment, so smaller differences are noise.
const RESOLUTION: f64 = 1.0 / 64.0;

static OFFSET_AT_START: LazyLock<f64> = LazyLock::new(system_offset);

/// Unix time as the system's clock shows it now.
pub fn system_time() -> f64 {
    read(libc::CLOCK_REALTIME)
}

/// Unix time as it was when this process first asked, and running on evenly from there.
pub fn steady_time() -> f64 {
    *OFFSET_AT_START + read(STEADY_CLOCK)
}

/// The [`steady_time`] at which the machine started. Each process has its own.
pub fn steady_origin() -> f64 {
    *OFFSET_AT_START
}

/// The same in all processes whose steady clocks started together, and never 0. With nothing to
/// tell one start from the next, no other process counts as the same.
pub fn boot_id() -> i64 {
    static ID: LazyLock<u64> =
        LazyLock::new(|| system::describe_boot().map_or_else(nonce, |it| xxh3_64(&it)));
    *ID as i64 | 1
}

/// A number that no other call in any process gives, but by chance.
pub fn nonce() -> u64 {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let time = read_clock(libc::CLOCK_REALTIME);
    let parts = [
        time.tv_sec as u64,
        time.tv_nsec as u64,
        process::id().into(),
        CALLS.fetch_add(1, Relaxed),
    ];
    xxh3_64(bytemuck::cast_slice(&parts))
}

/// How far the system's clock has been set forward of [`steady_time`].
pub fn correction() -> f64 {
    let at_start = *OFFSET_AT_START;
    without_noise(system_offset() - at_start)
}

/// For the difference between two clocks.
pub fn without_noise(seconds: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    (seconds / RESOLUTION).round() * RESOLUTION + 0.0
}

/// How far the system's clock is ahead of the steady one.
fn system_offset() -> f64 {
    loop {
        let (before, system, after) = (read(STEADY_CLOCK), system_time(), read(STEADY_CLOCK));
        // A thread can be put aside between two readings.
        if after - before < RESOLUTION / 8.0 {
            return system - before;
        }
    }
}

fn read(clock: clockid_t) -> f64 {
    let time = read_clock(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
