//! Passing keys from a filter in memory to the replacement that is being filled, which is in
//! another object. Each call that adds keys ends by doing that, unless the other one is busy.

use std::sync::{Arc, MutexGuard, PoisonError, Weak};

use magnus::value::ReprValue;
use magnus::{Object, RTypedData};
use sbloomfilter_core::machine::{Stop, fork};

use super::FilterObject;
use crate::runtime::Result;
use crate::runtime::handle::{Access, flag};

/// With no `@`, so that Ruby code does not see it.
const REPLACEMENT: &str = "replacement";

impl FilterObject {
    /// The journal is kept for as long as the returned token is. `None` if there is one already.
    pub fn start_journal(self, replacement: Self) -> Result<Option<Arc<u32>>> {
        self.wait_for(Access::Write)?;
        if self.has_rebuilder() {
            return Ok(None);
        }
        // SAFETY: nothing has run since `wait_for`.
        unsafe { self.write_now(|filter| filter.begin_rebuild(&Stop::default())) }?;
        self.handle.set_flags(flag::JOURNALED);
        self.as_object().ivar_set(REPLACEMENT, replacement)?;
        let token = Arc::new(fork::generation());
        *self.rebuilder() = Arc::downgrade(&token);
        Ok(Some(token))
    }

    fn rebuilder(&self) -> MutexGuard<'_, Weak<u32>> {
        (self.handle.rebuilder.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn has_rebuilder(self) -> bool {
        self.rebuilder()
            .upgrade()
            .is_some_and(|it| *it == fork::generation())
    }

    /// This thread must have no borrow of any filter or key.
    #[inline(always)]
    pub fn pass_keys_on(self) {
        if self.handle.has(flag::JOURNALED) {
            self.empty_journal();
        }
    }

    /// An error only leaves keys in the journal, and the end of the rebuild meets it again.
    #[cold]
    fn empty_journal(self) {
        let is_free =
            |it: &Self| !it.value.is_frozen() && !it.handle.is_borrowed_against(Access::Write);
        let replacement: Option<Self> = self.as_object().ivar_get(REPLACEMENT).ok();
        if !is_free(&self) {
            return;
        }
        if !self.has_rebuilder() {
            // SAFETY: the object is neither borrowed nor frozen.
            let _ = unsafe { self.write_now(|filter| filter.abandon_rebuild(&Stop::default())) };
            self.handle.clear_flags(flag::JOURNALED);
            let _ = self.as_object().ivar_set(REPLACEMENT, ());
        } else if let Some(replacement) = replacement.filter(is_free) {
            // SAFETY: they are two objects, neither is borrowed or frozen, and no Ruby code runs.
            let both = unsafe { (self.handle.filter_mut(), replacement.handle.filter_mut()) };
            if let (Some(ours), Some(theirs)) = both {
                let _ = ours.pass_keys_to(theirs);
            }
        }
    }

    fn as_object(self) -> RTypedData {
        RTypedData::from_value(self.value).expect("it holds a handle")
    }
}
