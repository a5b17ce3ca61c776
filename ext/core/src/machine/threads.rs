use std::thread;

use super::memory::check_available;

/// A thread that cannot get the memory to start ends the process.
const THREAD_MEMORY: usize = 8 << 20;

/// Runs `work` with 0 on this thread, and with each other number below `count` on a thread of its
/// own, if one can be had.
pub fn in_parallel(count: usize, work: &(dyn Fn(usize) + Sync)) {
    thread::scope(|scope| {
        for index in (1..count).take_while(|_| check_available(THREAD_MEMORY).is_ok()) {
            let _ = thread::Builder::new().spawn_scoped(scope, move || work(index));
        }
        work(0);
    });
}
