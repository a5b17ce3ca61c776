use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use super::clock::coarse_nanoseconds;
use crate::Result;

const TERM: Duration = Duration::from_millis(16);

/// Lets a check that takes system calls stand for a short while. It starts expired.
#[derive(Default)]
pub struct Lease {
    expiry: AtomicU64,
}

impl Lease {
    /// For a check that cannot fail. It spares each use a look at the clock.
    pub fn endless() -> Self {
        let expiry = u64::MAX.into();
        Self { expiry }
    }

    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        let expiry = self.expiry.load(Relaxed);
        expiry == u64::MAX || coarse_nanoseconds() < expiry
    }

    /// Runs `check` if the lease has expired, and renews that if it passes.
    #[inline(always)]
    pub fn renew(&self, check: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.is_valid() {
            let expiry = coarse_nanoseconds() + TERM.as_nanos() as u64;
            check()?;
            self.expiry.store(expiry, Relaxed);
        }
        Ok(())
    }

    /// Waits until every lease that any process now has is over.
    pub fn wait_for_all() {
        thread::sleep(2 * TERM);
    }
}
