//! Work on whole filters. It runs without the GVL, so only threads that use the same filter wait.

use magnus::value::ReprValue;
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::machine::{Stop, fork};
use sbloomfilter_core::{self as core, Error as Core, Retry};

use super::FilterObject;
use crate::runtime::Result;
use crate::runtime::gvl::{Attempt, with_backoff};
use crate::runtime::handle::{Access, BorrowGuard};

/// Work on this much memory takes under a millisecond, and getting the GVL back can take 100.
const BRIEF_BYTES: u64 = 2 << 20;

impl FilterObject {
    /// `work` may be run again after it stops with a `Retry`.
    pub fn scan<R: Send>(
        self,
        mut work: impl FnMut(&Filter, &Stop) -> core::Result<R> + Send,
    ) -> Result<R> {
        self.scan_with(self, |filter, _, stop| work(filter, stop))
    }

    /// As `scan`, for work that waits for the disk however small the filter is.
    pub fn scan_to_disk<R: Send>(
        self,
        mut work: impl FnMut(&Filter, &Stop) -> core::Result<R> + Send,
    ) -> Result<R> {
        with_backoff(&self.ruby(), |attempt| {
            self.wait_for_guards(Access::Read)?;
            let (_borrow, filter) = self.borrow_to_read()?;
            Ok(attempt.without_gvl(|stop| work(filter, stop))?)
        })
    }

    pub fn scan_with<R: Send>(
        self,
        other: Self,
        mut work: impl FnMut(&Filter, &Filter, &Stop) -> core::Result<R> + Send,
    ) -> Result<R> {
        with_backoff(&self.ruby(), |attempt| {
            self.wait_for_guards(Access::Read)?;
            other.check_guards(Access::Read)?;
            let ((_ours, ours), (_theirs, theirs)) =
                (self.borrow_to_read()?, other.borrow_to_read()?);
            let brief = is_brief(ours) && is_brief(theirs);
            run(attempt, brief, |stop| {
                work(&*ours.current()?, &*theirs.current()?, stop)
            })
        })
    }

    /// As `scan`, to change the filter. `other` must be another object.
    pub fn change<R: Send>(
        self,
        other: Option<Self>,
        mut work: impl FnMut(&mut Filter, Option<&Filter>, &Stop) -> core::Result<R> + Send,
    ) -> Result<R> {
        assert!(other.is_none_or(|other| !self.is(other)));
        let outcome = with_backoff(&self.ruby(), |attempt| {
            self.wait_for_guards(Access::Write)?;
            self.check_guards(Access::Write)?;
            let borrowed = other.as_ref().map(Self::borrow_to_read).transpose()?;
            let theirs = borrowed.as_ref().map(|(_, filter)| *filter);
            let _borrow = self.handle.borrow(Access::Write);
            // SAFETY: the object is not frozen and is not `other`, and the guard keeps all other
            // threads out until this closure ends. No Ruby code runs before that.
            let ours = unsafe { self.handle.filter_mut() }
                .as_mut()
                .ok_or(UNINITIALIZED)?;
            let brief = is_brief(ours) && theirs.is_none_or(is_brief);
            ours.tick();
            let outcome = run(attempt, brief, |stop| {
                let _no_fork = fork::defer();
                work(
                    ours,
                    theirs.map(Filter::current).transpose()?.as_deref(),
                    stop,
                )
            });
            self.handle.report_memory(ours.private_bytes());
            outcome
        });
        self.pass_keys_on();
        outcome
    }

    /// Moves to the file that has taken the place of the filter's. Checking that reads all of it.
    #[cold]
    pub(super) fn reopen(self) -> Result<()> {
        match self.value.is_frozen() {
            true => self.scan(|_, _| Ok(())),
            false => self.change(None, |filter, _, stop| filter.refresh(stop)),
        }
    }

    /// As `change`, but it waits for nothing, and runs no Ruby code unless it fails.
    pub fn try_change<R: Send>(
        self,
        work: impl FnOnce(&mut Filter, &Stop) -> core::Result<R> + Send,
    ) -> Result<R> {
        self.check_guards(Access::Write)?;
        // SAFETY: the object is neither borrowed nor frozen, and no Ruby code has run since.
        unsafe { self.write_now(|filter| work(filter, &Stop::default())) }
    }

    /// Everything that can raise, and so run Ruby code, comes before the first guard is made.
    fn check_guards(self, access: Access) -> Result<()> {
        self.check(access)?;
        if !self.is_initialized() {
            return Err(self.uninitialized());
        }
        match self.handle.is_borrowed_against(access) || self.handle.is_wanted() {
            true => Err(Retry::Busy.into()),
            false => Ok(()),
        }
    }

    /// The filter must not be used once the guard is dropped, or Ruby code has run.
    fn borrow_to_read(&self) -> Result<(Option<BorrowGuard<'_>>, &Filter)> {
        self.check_guards(Access::Read)?;
        self.follow();
        // Several Ractors may be reading a frozen filter, and none can change it.
        let borrow = (!self.value.is_frozen()).then(|| self.handle.borrow(Access::Read));
        // SAFETY: no guard bars reading, and ours keeps writers out while the callers use this.
        let filter = unsafe { self.handle.filter() }.ok_or(UNINITIALIZED)?;
        filter.tick();
        Ok((borrow, filter))
    }
}

const UNINITIALIZED: Core = Core::Unsupported("the filter is not initialized");

fn is_brief(filter: &Filter) -> bool {
    !filter.is_mapped() && filter.private_bytes() <= BRIEF_BYTES
}

fn run<R: Send>(
    attempt: Attempt,
    brief: bool,
    work: impl FnOnce(&Stop) -> core::Result<R> + Send,
) -> Result<R> {
    Ok(match brief {
        true => work(&Stop::default()),
        false => attempt.without_gvl(work),
    }?)
}
