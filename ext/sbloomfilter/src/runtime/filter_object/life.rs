//! Giving an object its filter, and taking it away.

use std::sync::Arc;

use magnus::value::ReprValue;
use magnus::{Class, RClass, Ruby, TypedData};
use sbloomfilter_core::Error as Core;
use sbloomfilter_core::file::Writer;
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::hash::Hash;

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
    pub fn install(self, mut filter: Filter, writer: Option<Writer>) -> Result<()> {
        let mut flags = u8::from(filter.params().hasher.hash == Hash::Custom) * flag::CUSTOM_HASH;
        if let Some(timeline) = filter.timeline_mut() {
            if self.value.funcall("own_clock?", ())? {
                flags |= flag::OWN_CLOCK;
            } else {
                timeline.follow_system_clock()?;
                flags |= flag::SYSTEM_CLOCK;
            }
        }
        flags |= u8::from(writer.is_some()) * flag::UNVERIFIED;
        check_memory(&self.ruby())?;
        self.value.check_frozen()?;
        if self.is_initialized() || self.is_closed() {
            let class = self.ruby().exception_type_error();
            return Err(Self::error(class, "already initialized BloomFilter"));
        }
        self.handle.report(filter.private_bytes());
        // SAFETY: the object is not frozen, and nothing borrows a filter that is not there yet.
        *unsafe { self.handle.slot() } = Some(filter);
        *self.handle.writer() = writer.map(Arc::new);
        self.handle.raise(flags);
        self.handle.lower(flag::UNINITIALIZED);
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
        self.check(Access::Read)?;
        let writer = self.handle.writer().clone();
        writer.map_or(Ok(()), |it| blocking(&self.ruby(), |_| it.flush()))
    }

    /// Releases the filter whatever fails, unless its keys are in no file and can still be saved.
    pub fn close(self) -> Result<()> {
        let writer = self.handle.writer().clone();
        let flushed = writer.map_or(Ok(()), |it| blocking(&self.ruby(), |_| it.flush_to_leave()));
        if let Err(Failure::Core(Core::Unlinked)) = flushed {
            return flushed;
        }
        self.wait_for_loans(Access::Write)?;
        self.handle.raise(flag::CLOSED);
        // Another Ractor may be reading a frozen filter, so that one waits for the GC.
        if !self.value.is_frozen() {
            // SAFETY: the object is neither lent nor frozen, and no Ruby code has run since.
            *unsafe { self.handle.slot() } = None;
            self.handle.report(0);
        }
        // If another thread is flushing, the writer leaves when that one drops it.
        let writer = self.handle.writer().take().and_then(Arc::into_inner);
        let left = writer.map_or(Ok(()), |mut it| {
            blocking(&self.ruby(), |stop| it.leave(stop))
        });
        flushed.and(left)
    }
}
