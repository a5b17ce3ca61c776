//! Giving an object its filter, and taking it away.

use std::sync::Arc;

use magnus::value::ReprValue;
use magnus::{Class, RClass, Ruby, TypedData};
use sbloomfilter_core::file::Writer;
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::machine::Stop;
use sbloomfilter_core::{self as core, Error as Core};

use super::FilterObject;
use crate::runtime::errors::{Failure, Result, check_memory};
use crate::runtime::gvl::blocking;
use crate::runtime::handle::{Access, Handle, flag};

impl FilterObject {
    pub fn define_allocator(class: RClass) {
        // The derived `class` removes the allocator, so it has to run before we set one.
        Handle::class(&Ruby::get_with(class));
        class.define_alloc_func::<Handle>();
    }

    /// Gives an object its filter, once. An expiring one takes the object's clock.
    pub fn install(self, mut filter: Filter) -> Result<()> {
        let params = filter.params();
        let mut flags = (u16::from(params.hasher.hash == Hash::Custom) * flag::CUSTOM_HASH)
            | (u16::from(params.rules.ignore_case) * flag::IGNORE_CASE)
            | (u16::from(params.rules.trim) * flag::TRIM);
        if let Some(timeline) = filter.timeline_mut() {
            if self.value.funcall("own_clock?", ())? {
                flags |= flag::OWN_CLOCK;
            } else if let Err(error) = timeline.follow_system_clock() {
                // Damage can look like another clock.
                return blocking(&self.ruby(), |stop| {
                    filter.check_cells(stop).and(Err(error))
                });
            } else {
                flags |= flag::SYSTEM_CLOCK;
            }
        }
        check_memory(&self.ruby())?;
        self.value.check_frozen()?;
        if self.is_initialized() || self.is_closed() {
            let class = self.ruby().exception_type_error();
            return Err(Self::error(class, "already initialized BloomFilter"));
        }
        self.handle.report_memory(filter.private_bytes());
        // SAFETY: the object is not frozen, and nothing borrows a filter that is not there yet.
        *unsafe { self.handle.filter_mut() } = Some(filter);
        self.handle.set_flags(flags);
        self.handle.clear_flags(flag::UNINITIALIZED);
        // Ruby weighs reported memory only when it allocates some itself.
        magnus::rb_sys::protect(|| {
            // SAFETY: frees what it has just allocated.
            unsafe { rb_sys::ruby_xfree(rb_sys::ruby_xmalloc(1)) };
            rb_sys::Qnil.into()
        })?;
        Ok(())
    }

    pub fn is_initialized(self) -> bool {
        !self.handle.has(flag::UNINITIALIZED)
    }

    pub fn is_closed(self) -> bool {
        self.handle.has(flag::CLOSED)
    }

    pub fn flush(self) -> Result<()> {
        let writers = self.writers()?;
        self.check(Access::Read)?;
        self.with_each(writers.first(), |it, _| it.flush())
    }

    /// Releases the filter whatever fails, unless its keys are in no file and can still be saved.
    pub fn close(self) -> Result<()> {
        let flushed = self.with_each(self.writers()?.first(), |it, _| it.flush_to_leave());
        if let Err(Failure::Core(Core::Unlinked)) = flushed {
            return flushed;
        }
        flushed.and(self.discard())
    }

    /// Releases the filter. The last writer of a file seals it.
    pub fn discard(self) -> Result<()> {
        let writers = self.writers()?;
        drop(self.take_unless_frozen()?);
        self.with_each(&writers, Writer::leave)
    }

    /// Closes the object, and returns its filter.
    pub fn take(self) -> Result<Filter> {
        self.wait_for(Access::Write)?;
        self.take_unless_frozen()?
            .ok_or_else(|| self.uninitialized())
    }

    /// Another Ractor may be reading a frozen filter, so that one waits for the GC.
    fn take_unless_frozen(self) -> Result<Option<Filter>> {
        self.wait_for_guards(Access::Write)?;
        self.handle.set_flags(flag::CLOSED);
        if self.value.is_frozen() {
            return Ok(None);
        }
        self.handle.report_memory(0);
        // SAFETY: the object is neither borrowed nor frozen, and no Ruby code has run since.
        Ok(unsafe { self.handle.filter_mut() }.take())
    }

    fn writers(self) -> Result<Vec<Arc<Writer>>> {
        self.wait_for_guards(Access::Read)?;
        // SAFETY: no guard bars reading, and no Ruby code runs.
        let filter = unsafe { self.handle.filter() }.filter(|_| !self.is_closed());
        Ok(filter.map_or(Vec::new(), Filter::writers))
    }

    fn with_each<'a>(
        self,
        writers: impl IntoIterator<Item = &'a Arc<Writer>>,
        work: fn(&Writer, &Stop) -> core::Result<()>,
    ) -> Result<()> {
        (writers.into_iter()).try_for_each(|it| blocking(&self.ruby(), |stop| work(it, stop)))
    }
}
