use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::fork;
use super::system::coarse_seconds;
use crate::Result;

const EXPIRED: i64 = i64::MIN;
const ENDLESS: i64 = i64::MAX;

/// Lets a check that takes system calls stand until the clock's second changes, or the process forks.
pub struct Lease {
    second: AtomicI64,
}

impl Lease {
    pub fn expired() -> Self {
        let second = EXPIRED.into();
        Self { second }
    }

    /// For a check that cannot fail. It spares each use a look at the clock.
    pub fn endless() -> Self {
        let second = ENDLESS.into();
        Self { second }
    }

    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        let second = self.second.load(Relaxed);
        second == ENDLESS || second == now()
    }

    /// Runs `check` if the lease has expired, and renews that if it passes.
    #[inline(always)]
    pub fn renew(&self, check: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.is_valid() {
            let second = now();
            check()?;
            self.second.store(second, Relaxed);
        }
        Ok(())
    }

    /// Waits until every lease that any process now has is over.
    pub fn wait_for_all() {
        let second = coarse_seconds();
        // A library that fakes the time may have stopped the clock.
        for _ in (0..100).take_while(|_| coarse_seconds() == second) {
            thread::sleep(Duration::from_millis(11));
        }
    }
}

#[inline(always)]
fn now() -> i64 {
    // Loom replays each run, which a lease that ends by itself would upset.
    if cfg!(test) {
        return 0;
    }
    coarse_seconds() ^ i64::from(fork::generation()) << 40
}
