use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Retry;
use crate::error::{Result, require};

/// Lets one thread, or a signal handler, ask another's long call to give up.
#[derive(Default)]
pub struct Stop(AtomicBool);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        require(!self.0.load(Relaxed), Retry::Interrupted)
    }
}
