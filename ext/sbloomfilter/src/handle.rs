//! The Ruby object that owns a filter, and the only way to borrow that filter.
//!
//! There is no lock. A borrow lasts for one closure, in which no Ruby code runs, so the GVL
//! keeps this Ractor's other threads out. The closures must be `Send`, which no Ruby value is.
//! Other Ractors can reach only a frozen object, and that is never borrowed mutably.
//! Long calls borrow again after each pause, and so notice a `close` or a `freeze`.

use std::cell::UnsafeCell;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use magnus::typed_data::Obj;
use magnus::value::ReprValue;
use magnus::{Class, DataTypeFunctions, Error, Object, RClass, RModule, Ruby, TypedData, function};
use sbloomfilter_core::{Filter, Hash, Kind, Params};

use crate::errors::{Failure, Result};

pub type This = Obj<Handle>;

#[derive(Default, TypedData)]
#[magnus(class = "BloomFilter", free_immediately, size, frozen_shareable)]
pub struct Handle {
    filter: UnsafeCell<Option<Filter>>,
    /// The filter is open, and has neither a custom hash nor a clock.
    direct: AtomicBool,
    closed: AtomicBool,
    inserts: AtomicU64,
    /// What the GC has been told of.
    bytes: AtomicIsize,
    /// Not an instance variable: on Ruby 4.0, one would keep `freeze` from making this shareable.
    lock: Mutex<Option<WriterLock>>,
}

/// Holds the lock of a file that is open for writing.
pub struct WriterLock {
    pub file: File,
    pub path: PathBuf,
}

// SAFETY: the cell is borrowed only as the module's comment says.
unsafe impl Sync for Handle {}

impl DataTypeFunctions for Handle {
    fn free(self: Box<Self>) {
        self.report(0);
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.load(Relaxed) as usize
    }
}

impl Handle {
    fn lock(&self) -> MutexGuard<'_, Option<WriterLock>> {
        self.lock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, bytes: u64) {
        let change = bytes as isize - self.bytes.swap(bytes as isize, Relaxed);
        // SAFETY: this only adjusts a counter. It starts no collection and runs no Ruby code.
        unsafe { rb_sys::rb_gc_adjust_memory_usage(change as _) };
    }

    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        self.direct.load(Relaxed)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    #[inline(always)]
    pub fn count_inserts(&self, keys: usize) {
        // The GVL orders the writers, so this needs no locked instruction.
        (self.inserts).store(self.inserts.load(Relaxed) + keys as u64, Relaxed);
    }

    /// `None` if there is no filter.
    #[inline(always)]
    pub fn peek<R>(&self, work: impl FnOnce(&Filter) -> R + Send) -> Option<R> {
        // SAFETY: no mutable borrow is live, as the module's comment says.
        Some(work(unsafe { &*self.filter.get() }.as_ref()?))
    }

    /// `None` if there is no filter.
    ///
    /// # Safety
    /// The object must not be frozen, and `work` must not borrow from this same handle.
    #[inline(always)]
    pub unsafe fn change<R>(&self, work: impl FnOnce(&mut Filter) -> R + Send) -> Option<R> {
        // SAFETY: the caller rules out other Ractors and nesting, and the GVL other threads.
        let filter = unsafe { &mut *self.filter.get() }.as_mut()?;
        let tables = filter.table_count();
        let result = work(filter);
        if filter.table_count() != tables {
            self.report(filter.private_bytes());
        }
        Some(result)
    }
}

fn check_open(this: This) -> Result<()> {
    if is_closed(this) {
        let class = Ruby::get_with(this).exception_io_error();
        return Err(Error::new(class, "closed filter").into());
    }
    Ok(())
}

fn type_error(this: This, message: &'static str) -> Failure {
    Error::new(Ruby::get_with(this).exception_type_error(), message).into()
}

fn uninitialized(this: This) -> Failure {
    type_error(
        this,
        "uninitialized BloomFilter; initialize must call super",
    )
}

pub fn read<R>(this: This, work: impl FnOnce(&Filter) -> R + Send) -> Result<R> {
    check_open(this)?;
    this.peek(work).ok_or_else(|| uninitialized(this))
}

pub fn write<R>(this: This, work: impl FnOnce(&mut Filter) -> R + Send) -> Result<R> {
    this.check_frozen()?;
    check_open(this)?;
    // SAFETY: not frozen. Only the two functions below put a handle in `work`, and another one.
    unsafe { this.change(work) }.ok_or_else(|| uninitialized(this))
}

pub fn read_both<R: Send>(
    this: This,
    other: This,
    work: impl FnOnce(&Filter, &Filter) -> R + Send,
) -> Result<R> {
    check_open(other)?;
    let theirs: &Handle = &other;
    let result = read(this, |ours| theirs.peek(|theirs| work(ours, theirs)))?;
    result.ok_or_else(|| uninitialized(other))
}

/// `None` if the two are one object.
pub fn write_from<R: Send>(
    this: This,
    other: This,
    work: impl FnOnce(&mut Filter, &Filter) -> R + Send,
) -> Result<Option<R>> {
    read(other, |_| ())?;
    let theirs: &Handle = &other;
    if std::ptr::eq(&*this, theirs) {
        return Ok(None);
    }
    write(this, |ours| theirs.peek(|theirs| work(ours, theirs)))
}

pub fn params(this: This) -> Result<Params> {
    read(this, |filter| *filter.params())
}

/// Gives an object its filter, once.
pub fn install(this: This, filter: Filter, lock: Option<WriterLock>) -> Result<()> {
    this.check_frozen()?;
    if is_closed(this) || is_ready(this) {
        return Err(type_error(this, "already initialized BloomFilter"));
    }
    let Params { kind, hash, .. } = *filter.params();
    this.report(filter.private_bytes());
    // SAFETY: the object is not frozen, and nothing borrows a filter that is not there yet.
    unsafe { *this.filter.get() = Some(filter) };
    (this.direct).store(kind != Kind::Expiring && hash != Hash::Given, Relaxed);
    *this.lock() = lock;
    // Ruby weighs reported memory only when it allocates some itself.
    magnus::rb_sys::protect(|| {
        // SAFETY: frees what it has just allocated.
        unsafe { rb_sys::ruby_xfree(rb_sys::ruby_xmalloc(1)) };
        rb_sys::Qnil.into()
    })?;
    Ok(())
}

/// A new descriptor of the file that the filter has open for writing, if it has one.
pub fn written_file(this: This) -> Result<Option<File>> {
    check_open(this)?;
    let file = this
        .lock()
        .as_ref()
        .map(|lock| lock.file.try_clone())
        .transpose();
    Ok(file.map_err(sbloomfilter_core::Error::from)?)
}

/// Returns the file's path and inode, if this call gave up a writer's lock.
fn close(this: This) -> Option<(PathBuf, u64)> {
    this.direct.store(false, Relaxed);
    this.closed.store(true, Relaxed);
    // Another Ractor may be reading a frozen filter, so that one waits for the GC.
    if !this.is_frozen() {
        // SAFETY: not frozen, and no borrow lasts across Ruby code such as this call.
        unsafe { *this.filter.get() = None };
        this.report(0);
    }
    let WriterLock { file, path } = this.lock().take()?;
    Some((path, file.metadata().ok()?.ino()))
}

fn clear(this: This) -> Result<()> {
    write(this, Filter::clear)??;
    this.inserts.store(0, Relaxed);
    Ok(())
}

fn is_closed(this: This) -> bool {
    this.is_closed()
}

fn is_ready(this: This) -> bool {
    this.peek(|_| ()).is_some()
}

fn inserts(this: This) -> u64 {
    this.inserts.load(Relaxed)
}

pub fn define(class: RClass, native: RModule) -> std::result::Result<(), Error> {
    // The derived `class` removes the allocator, so it has to run before we set one.
    Handle::class(&Ruby::get_with(class));
    class.define_alloc_func::<Handle>();
    native.define_singleton_method("clear", function!(clear, 1))?;
    native.define_singleton_method("close", function!(close, 1))?;
    native.define_singleton_method("closed?", function!(is_closed, 1))?;
    native.define_singleton_method("ready?", function!(is_ready, 1))?;
    native.define_singleton_method("inserts", function!(inserts, 1))
}
