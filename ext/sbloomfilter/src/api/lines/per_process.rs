//! State that threads change without the GVL, and that a forked child therefore never frees.

use std::sync::{Mutex, MutexGuard};

use sbloomfilter_core::machine::fork;

/// A child may have it half changed, and may have given the numbers of its descriptors to other
/// files. So only the process that made it drops it.
pub struct PerProcess<T> {
    /// `None` only while it is dropped.
    value: Option<Mutex<T>>,
    generation: u32,
}

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Some(value.into()),
            generation: fork::generation(),
        }
    }

    pub fn is_ours(&self) -> bool {
        self.generation == fork::generation()
    }

    /// A value that was being changed at a fork stays locked in the child for good.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.value.as_ref()?.try_lock().ok()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if !self.is_ours() {
            std::mem::forget(self.value.take());
        }
    }
}
