//! `fork` copies only its own thread, so what another thread has half changed stays so in the
//! child. Work that changes state which a child could use holds a [`Guard`], and `fork` waits for it.

use std::os::fd::RawFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

const POLL: Duration = Duration::from_micros(100);

/// The number of guards, or -1 during a fork.
static GUARDS: AtomicI32 = AtomicI32::new(0);

static GENERATION: AtomicU32 = AtomicU32::new(0);

static CHILDREN: AtomicU32 = AtomicU32::new(0);

/// The descriptors that a child closes at once.
pub(super) static CLOSE_ON_FORK: ForkSafe<Vec<RawFd>> = ForkSafe::new(Vec::new());

/// Call it once, before any other thread uses this crate.
pub fn install_handlers() {
    extern "C" fn before() {
        while GUARDS.compare_exchange(0, -1, Acquire, Relaxed).is_err() {
            thread::sleep(POLL);
        }
    }

    extern "C" fn in_parent() {
        CHILDREN.fetch_add(1, Relaxed);
        GUARDS.store(0, Release);
    }

    extern "C" fn in_child() {
        GUARDS.store(0, Release);
        GENERATION.fetch_add(1, Relaxed);
        CLOSE_ON_FORK.with(|descriptors| {
            for descriptor in descriptors.drain(..) {
                // SAFETY: its owner sees the new generation, and never uses it again.
                unsafe { libc::close(descriptor) };
            }
        });
    }

    // SAFETY: the handlers allocate nothing, and take only a lock that no guard means is free.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Differs between a process and each of its ancestors.
#[inline(always)]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Changes each time that this process forks.
pub fn children() -> u32 {
    CHILDREN.load(Relaxed)
}

/// Changes with each fork, in the parent and in the child.
pub fn history() -> (u32, u32) {
    (generation(), children())
}

/// Guards may nest. Their holder must not wait for anything that a forking thread may hold, such
/// as Ruby's GVL.
pub struct Guard(());

pub fn defer() -> Guard {
    let enter = |guards| (guards >= 0).then_some(guards + 1);
    while GUARDS.fetch_update(Acquire, Relaxed, enter).is_err() {
        thread::sleep(POLL);
    }
    Guard(())
}

impl Drop for Guard {
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, Release);
    }
}

/// A mutex that is never locked in a new child.
#[derive(Default)]
pub struct ForkSafe<T>(Mutex<T>);

impl<T> ForkSafe<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let _no_fork = defer();
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
