//! Threads of our own.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::fork;
use super::memory::check_available;

/// A thread that cannot get the memory to start ends the process.
const THREAD_MEMORY: usize = 8 << 20;

/// Runs `work` with 0 on this thread, and with each other number below `count` on a thread of its
/// own, if one can be had.
pub fn in_parallel(count: usize, work: &(dyn Fn(usize) + Sync)) {
    thread::scope(|scope| {
        let spawn = |index| thread::Builder::new().spawn_scoped(scope, move || work(index));
        let indices = (1..count).take_while(|_| check_available(THREAD_MEMORY).is_ok());
        let others: Vec<_> = indices.flat_map(spawn).collect();
        work(0);
        // The scope would wait by parking, which kills a forked child on macOS.
        let outcomes: Vec<_> = others.into_iter().map(|it| it.join()).collect();
        if let Some(panic) = outcomes.into_iter().find_map(Result::err) {
            std::panic::resume_unwind(panic);
        }
    });
}

/// The fork generation in the high half, and the number of its background threads in the low.
static BACKGROUND: AtomicU64 = AtomicU64::new(0);

fn running(word: u64) -> u64 {
    u64::from(word as u32) * u64::from(word >> 32 == fork::generation().into())
}

/// Runs `work` on a thread that no one waits for but `finish_background`, if one can be had.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    struct Running;

    impl Drop for Running {
        fn drop(&mut self) {
            BACKGROUND.fetch_sub(1, SeqCst);
        }
    }

    if check_available(THREAD_MEMORY).is_ok() {
        let one_more = |word| Some(u64::from(fork::generation()) << 32 | (running(word) + 1));
        let counted = BACKGROUND
            .fetch_update(SeqCst, SeqCst, one_more)
            .map(|_| Running);
        let _ = thread::Builder::new().spawn(move || (work(), drop(counted)));
    }
}

pub fn finish_background() {
    while running(BACKGROUND.load(SeqCst)) > 0 {
        thread::sleep(Duration::from_micros(200));
    }
}
