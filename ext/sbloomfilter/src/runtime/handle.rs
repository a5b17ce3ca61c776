//! What a `BloomFilter` object holds, and who may borrow it when.
//!
//! There is no lock. A short borrow runs no Ruby code, so the GVL keeps this Ractor's other
//! threads out. A long one runs without the GVL under a [`BorrowGuard`], and those threads wait for it.
//! Other Ractors can reach only a frozen object, and that is never borrowed mutably.
//!
//! Keys can be delayed only while there is no borrow, and every borrow begins by adding them.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU16, AtomicU32, AtomicU64};
use std::sync::{Mutex, Weak};

use magnus::{DataTypeFunctions, TypedData};
use rb_sys::ruby_value_type::RUBY_T_DATA;
use rb_sys::{VALUE, macros};
use sbloomfilter_core::filter::{Delayed, Filter};
use sbloomfilter_core::hash::KeyRules;
use sbloomfilter_core::machine::clock::steady_time;
use sbloomfilter_core::machine::fork;

/// What stands between a key and the filter. With none of these, a call takes the direct path.
pub mod flag {
    pub const UNINITIALIZED: u16 = 1;
    pub const CLOSED: u16 = 1 << 1;
    pub const CUSTOM_HASH: u16 = 1 << 2;
    pub const SYSTEM_CLOCK: u16 = 1 << 3;
    pub const OWN_CLOCK: u16 = 1 << 4;
    pub const BORROWED_TO_WRITE: u16 = 1 << 5;
    pub const BORROWED_TO_READ: u16 = 1 << 6;
    pub const IGNORE_CASE: u16 = 1 << 7;
    pub const TRIM: u16 = 1 << 8;
    /// The filter is in memory, and keeps a journal of keys for its replacement.
    pub const JOURNALED: u16 = 1 << 9;
    /// Some keys have yet to reach the filter.
    pub const DELAYING: u16 = 1 << 10;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    /// The guards that rule this access out.
    #[inline(always)]
    pub fn barred_by(self) -> u16 {
        match self {
            Self::Read => flag::BORROWED_TO_WRITE,
            Self::Write => flag::BORROWED_TO_WRITE | flag::BORROWED_TO_READ,
        }
    }
}

#[derive(TypedData)]
#[magnus(class = "BloomFilter", free_immediately, size, frozen_shareable)]
pub struct Handle {
    filter: UnsafeCell<Option<Filter>>,
    delayed: UnsafeCell<Delayed>,
    tallying: AtomicBool,
    flags: AtomicU16,
    readers: AtomicU32,
    /// The fork generation of the process whose threads hold the guards.
    borrower: AtomicU32,
    /// Until this time a thread is waiting for the guards to end, and goes before any new one.
    wanted_until: AtomicU64,
    pub inserts: AtomicU64,
    /// The memory that has been reported to the GC.
    bytes: AtomicIsize,
    /// The fork generation of the process that is filling a replacement in memory, while it does.
    pub rebuilder: Mutex<Weak<u32>>,
}

// SAFETY: the cell is borrowed only as the module's comment says.
unsafe impl Sync for Handle {}

impl Default for Handle {
    fn default() -> Self {
        Self {
            filter: None.into(),
            delayed: UnsafeCell::default(),
            tallying: false.into(),
            flags: flag::UNINITIALIZED.into(),
            readers: 0.into(),
            borrower: 0.into(),
            wanted_until: 0.into(),
            inserts: 0.into(),
            bytes: 0.into(),
            rebuilder: Mutex::default(),
        }
    }
}

impl DataTypeFunctions for Handle {
    fn free(self: Box<Self>) {
        self.report_memory(0);
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.load(Relaxed) as usize
    }
}

impl Handle {
    /// `None` for any other object. One that was made before we were loaded, or by a library with
    /// a class of the same name, can be a `BloomFilter` and not be ours.
    ///
    /// # Safety
    /// `object` must be live for as long as the handle is used.
    #[inline(always)]
    pub unsafe fn inside<'a>(object: VALUE) -> Option<&'a Self> {
        // SAFETY: the type is checked before the data is read.
        unsafe {
            let ours = !macros::SPECIAL_CONST_P(object)
                && macros::RB_BUILTIN_TYPE(object) == RUBY_T_DATA
                && macros::RTYPEDDATA_TYPE(object).cast() == &raw const *Self::data_type();
            ours.then(|| &*macros::RTYPEDDATA_GET_DATA(object).cast())
        }
    }

    #[inline(always)]
    pub fn has(&self, flags: u16) -> bool {
        self.flags.load(Acquire) & flags != 0
    }

    pub fn set_flags(&self, flags: u16) {
        self.flags.fetch_or(flags, AcqRel);
    }

    pub fn clear_flags(&self, flags: u16) {
        self.flags.fetch_and(!flags, AcqRel);
    }

    #[inline(always)]
    pub fn rules(&self) -> KeyRules {
        KeyRules {
            ignore_case: self.has(flag::IGNORE_CASE),
            trim: self.has(flag::TRIM),
        }
    }

    pub fn report_memory(&self, bytes: u64) {
        let change = bytes as isize - self.bytes.load(Relaxed);
        if change != 0 {
            self.bytes.store(bytes as isize, Relaxed);
            // SAFETY: this only adjusts a counter. It starts no collection and runs no Ruby code.
            unsafe { rb_sys::rb_gc_adjust_memory_usage(change as _) };
        }
    }

    #[inline(always)]
    pub fn count_inserts(&self, keys: usize) {
        // The GVL orders the writers, so this needs no locked instruction.
        (self.inserts).store(self.inserts.load(Relaxed) + keys as u64, Relaxed);
    }

    /// # Safety
    /// No guard may bar reading, and the borrow must end before this thread runs Ruby code.
    /// It must also end before the GVL is released, unless it is under a guard or frozen.
    #[inline(always)]
    pub unsafe fn filter(&self) -> Option<&Filter> {
        self.add_delayed();
        // SAFETY: the caller rules out a mutable borrow.
        unsafe { &*self.filter.get() }.as_ref()
    }

    /// # Safety
    /// As for `filter`. No guard may bar writing, the object must not be frozen, and this thread
    /// must have no other borrow of it.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller keeps the rule")]
    pub unsafe fn filter_mut(&self) -> &mut Option<Filter> {
        self.add_delayed();
        // SAFETY: the caller rules out every other borrow.
        unsafe { &mut *self.filter.get() }
    }

    /// Returns whether it took the key, to add it before the next borrow.
    ///
    /// # Safety
    /// As for `filter_mut`.
    #[inline(always)]
    pub unsafe fn add_later(&self, key: &[u8], tallies: bool) -> bool {
        // SAFETY: the caller rules out every other borrow.
        let (filter, delayed) = unsafe { (&mut *self.filter.get(), &mut *self.delayed.get()) };
        let taken = filter
            .as_mut()
            .is_some_and(|it| delayed.add(it, key, tallies));
        if taken && !self.has(flag::DELAYING) {
            self.set_flags(flag::DELAYING);
        }
        taken
    }

    /// Only one caller at a time can have delayed keys tallied. Returns whether this is the one.
    pub fn start_tally(&self) -> bool {
        !self.tallying.swap(true, Acquire)
    }

    /// For the caller that `start_tally` chose. Returns how many of its delayed keys were new.
    pub fn end_tally(&self) -> usize {
        self.add_delayed();
        // SAFETY: with no key delayed, only a thread that adds one uses this, and it has the GVL.
        let tally = unsafe { (*self.delayed.get()).take_tally() };
        self.tallying.store(false, Release);
        tally
    }

    #[inline(always)]
    fn add_delayed(&self) {
        if self.has(flag::DELAYING) {
            self.add_delayed_once();
        }
    }

    #[cold]
    #[inline(never)]
    fn add_delayed_once(&self) {
        // The object may have been frozen since, and be in several Ractors.
        static FIRST: Mutex<()> = Mutex::new(());
        let _first = FIRST.lock();
        // SAFETY: while the flag is up there is no borrow, and all who want one wait for the lock.
        unsafe {
            if self.has(flag::DELAYING)
                && let Some(filter) = &mut *self.filter.get()
            {
                (*self.delayed.get()).finish(filter);
            }
        }
        self.clear_flags(flag::DELAYING);
    }

    /// Whether a guard rules out `access`. Those of a parent process ended at the fork.
    pub fn is_borrowed_against(&self, access: Access) -> bool {
        let borrows = Access::Write.barred_by();
        if self.has(borrows) && self.borrower.load(Relaxed) != fork::generation() {
            self.readers.store(0, Relaxed);
            self.clear_flags(borrows);
        }
        self.has(access.barred_by())
    }

    /// Records whether a thread is waiting for the guards. An abandoned fiber or a fork would leave it
    /// set, so it lapses after a few of Ruby's time slices.
    pub fn set_wanted(&self, is_waiting: bool) {
        const SECONDS: f64 = 0.3;
        let until = is_waiting.then(|| steady_time() + SECONDS);
        self.wanted_until
            .store(until.map_or(0, f64::to_bits), Relaxed);
    }

    pub fn is_wanted(&self) -> bool {
        let until = self.wanted_until.load(Relaxed);
        until > 0 && steady_time() < f64::from_bits(until)
    }

    /// The caller has the GVL until the guard is made, and again before it ends.
    pub fn borrow(&self, access: Access) -> BorrowGuard<'_> {
        self.borrower.store(fork::generation(), Relaxed);
        if access == Access::Read {
            self.readers.fetch_add(1, Relaxed);
        }
        self.set_flags(BorrowGuard::flag_for(access));
        BorrowGuard(self, access)
    }
}

pub struct BorrowGuard<'a>(&'a Handle, Access);

impl BorrowGuard<'_> {
    fn flag_for(access: Access) -> u16 {
        match access {
            Access::Read => flag::BORROWED_TO_READ,
            Access::Write => flag::BORROWED_TO_WRITE,
        }
    }
}

impl Drop for BorrowGuard<'_> {
    fn drop(&mut self) {
        let Self(handle, access) = *self;
        if access == Access::Write || handle.readers.fetch_sub(1, Relaxed) == 1 {
            handle.clear_flags(Self::flag_for(access));
        }
    }
}
