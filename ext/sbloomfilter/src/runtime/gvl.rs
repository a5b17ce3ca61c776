//! Letting other threads run, and taking interrupts only while we hold nothing that a signal
//! handler could wait for.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use magnus::value::ReprValue;
use magnus::{Ruby, Value};
use sbloomfilter_core::machine::{Stop, threads};
use sbloomfilter_core::{self as core, Error as Core, Retry};

use super::errors::{Failure, Result, check_memory};

const FIRST_WAIT: f64 = 0.001;
const LONGEST_WAIT: f64 = 0.02;

/// Lets other threads run, and delivers Ctrl-C and timeouts. Any Ruby code may run here.
pub fn pause(ruby: &Ruby) -> Result<()> {
    ruby.thread_check_ints()?;
    Ok(check_memory(ruby)?)
}

/// As `pause`, for a while. Other fibers run too, if there is a scheduler.
pub(super) fn sleep(ruby: &Ruby, seconds: f64) -> Result<()> {
    let _: Value = ruby.module_kernel().funcall("sleep", (seconds,))?;
    Ok(())
}

/// Runs `work` without the GVL, as often as `with_backoff` says.
pub fn blocking<R: Send>(
    ruby: &Ruby,
    mut work: impl FnMut(&Stop) -> core::Result<R> + Send,
) -> Result<R> {
    with_backoff(ruby, |attempt| Ok(attempt.without_gvl(&mut work)?))
}

/// Makes an attempt until it needs no retry. `recover` removes the cause of each, and may run any
/// Ruby code, as the attempt then holds nothing.
#[inline(always)]
pub fn retry<R>(
    mut attempt: impl FnMut() -> Result<R>,
    mut recover: impl FnMut(Retry) -> Result<()>,
) -> Result<R> {
    loop {
        match attempt() {
            Err(Failure::Core(Core::Retry(reason))) => recover(reason)?,
            outcome => return outcome,
        }
    }
}

/// Retries work without the GVL: after an interrupt that raised nothing, after collecting files that
/// no one closed, or else after waiting for another process.
pub(super) fn with_backoff<R>(
    ruby: &Ruby,
    mut work: impl FnMut(Attempt) -> Result<R>,
) -> Result<R> {
    check_memory(ruby)?;
    let (heeds_interrupts, mut collected, mut wait) = (Cell::new(true), false, FIRST_WAIT);
    let attempt = || {
        let heeds_interrupts = heeds_interrupts.get();
        match work(Attempt { heeds_interrupts }) {
            Err(Failure::Core(Core::Os(libc::EMFILE | libc::ENFILE))) if !collected => {
                collected = true;
                ruby.gc_start();
                // The files of collected writers stay open until they are sealed.
                finish_background(ruby).and(Err(Retry::Busy.into()))
            }
            outcome => outcome,
        }
    };
    retry(attempt, |reason| {
        if reason == Retry::Interrupted {
            // A signal that comes every few milliseconds would never let the work end.
            heeds_interrupts.set(false);
            return pause(ruby);
        }
        sleep(ruby, wait)?;
        wait = (wait * 2.0).min(LONGEST_WAIT);
        Ok(())
    })
}

fn finish_background(ruby: &Ruby) -> Result<()> {
    blocking(ruby, |_| {
        threads::finish_background();
        Ok(())
    })
}

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    heeds_interrupts: bool,
}

impl Attempt {
    /// Runs no Ruby code on this thread. If an interrupt is due, it is `Busy` and does nothing.
    pub fn without_gvl<R: Send>(
        self,
        work: impl FnOnce(&Stop) -> core::Result<R> + Send,
    ) -> core::Result<R> {
        /// Interrupts are left for later, and `request_stop` may run in a signal handler.
        const FLAGS: c_int = (rb_sys::RB_NOGVL_INTR_FAIL | rb_sys::RB_NOGVL_UBF_ASYNC_SAFE) as _;

        unsafe extern "C" fn run(job: *mut c_void) -> *mut c_void {
            // SAFETY: this is the `job` below, which outlives the call.
            unsafe { (*job.cast::<&mut dyn FnMut()>())() };
            ptr::null_mut()
        }

        unsafe extern "C" fn request_stop(stop: *mut c_void) {
            // SAFETY: this is the `asked` below, and Ruby forgets it before `rb_nogvl` returns.
            unsafe { &*stop.cast::<Stop>() }.request();
        }

        let (asked, never) = (Stop::default(), Stop::default());
        let stop = if self.heeds_interrupts {
            &asked
        } else {
            &never
        };
        let (mut work, mut outcome) = (Some(work), None);
        let mut job: &mut dyn FnMut() = &mut || {
            outcome = (work.take()).map(|work| catch_unwind(AssertUnwindSafe(|| work(stop))));
        };
        let (job, asked) = ((&raw mut job).cast(), (&raw const asked).cast_mut().cast());
        // SAFETY: `work` is `Send`, so it has no Ruby value to use. With these flags nothing raises.
        unsafe { rb_sys::rb_nogvl(Some(run), job, Some(request_stop), asked, FLAGS) };
        let outcome = outcome.ok_or(Retry::Busy)?;
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
