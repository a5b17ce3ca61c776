//! Passing keys from a filter in memory to the successor that is being filled, which is in
//! another object. Each call that adds keys ends by doing that, unless the other one is busy.

use std::process;
use std::sync::atomic::Ordering::Relaxed;

use magnus::value::ReprValue;
use magnus::{Object, RTypedData};
use sbloomfilter_core::machine::Stop;

use super::FilterObject;
use crate::runtime::Result;
use crate::runtime::handle::{Access, flag};

/// With no `@`, so that Ruby code does not see it.
const SUCCESSOR: &str = "successor";

impl FilterObject {
    /// Returns false if another rebuild is under way.
    pub fn start_journal(self, fresh: Self) -> Result<bool> {
        self.wait_for(Access::Write)?;
        if self.handle.rebuilder.load(Relaxed) == process::id() {
            return Ok(false);
        }
        // SAFETY: nothing has run since `wait_for`.
        unsafe { self.write_now(|filter| filter.begin_rebuild(&Stop::default())) }?;
        self.handle.raise(flag::JOURNALED);
        self.as_object().ivar_set(SUCCESSOR, fresh)?;
        self.handle.rebuilder.store(process::id(), Relaxed);
        Ok(true)
    }

    pub fn stop_journal(self) {
        self.handle.rebuilder.store(0, Relaxed);
        self.pass_keys_on();
    }

    /// This thread must have no borrow of any filter or key.
    #[inline(always)]
    pub(super) fn pass_keys_on(self) {
        if self.handle.has(flag::JOURNALED) {
            self.empty_journal();
        }
    }

    /// An error only leaves keys in the journal, and the end of the rebuild meets it again.
    #[cold]
    fn empty_journal(self) {
        let is_free =
            |it: &Self| !it.value.is_frozen() && !it.handle.is_lent_against(Access::Write);
        let fresh: Option<Self> = self.as_object().ivar_get(SUCCESSOR).ok();
        if !is_free(&self) {
            return;
        }
        if self.handle.rebuilder.load(Relaxed) != process::id() {
            // SAFETY: the object is neither lent nor frozen.
            let _ = unsafe { self.write_now(|filter| filter.abandon_rebuild(&Stop::default())) };
            self.handle.lower(flag::JOURNALED);
            let _ = self.as_object().ivar_set(SUCCESSOR, ());
        } else if let Some(fresh) = fresh.filter(is_free) {
            // SAFETY: they are two objects, neither is lent or frozen, and no Ruby code runs.
            if let (Some(ours), Some(theirs)) = unsafe { (self.handle.slot(), fresh.handle.slot()) }
            {
                let _ = ours.pass_keys_to(theirs);
            }
        }
    }

    fn as_object(self) -> RTypedData {
        RTypedData::from_value(self.value).expect("it holds a handle")
    }
}
