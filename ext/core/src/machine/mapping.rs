//! Mapped files that cannot kill the process.
//!
//! Touching a page that its file no longer has, or that a full disk cannot hold, raises SIGBUS.
//! For our own mappings the handler puts zeros in place of the whole mapping, and the owner
//! finds that out from the contents. Any other fault goes to the handler that was there before.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::{mem, ptr};

use memmap2::{MmapOptions, MmapRaw};
use portable_atomic::AtomicU128;

use super::fork::ForkSafe;
use super::system;
use crate::Result;

/// Some words of a mapped file.
#[derive(Clone)]
pub struct Mapping {
    /// Inside `pages`, and kept here to spare each probe a step.
    words: *const [AtomicU64],
    pages: Arc<Pages>,
}

// SAFETY: the words are atomics, and `pages` keeps them mapped.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

struct Pages {
    _map: MmapRaw,
    watch: &'static Watch,
}

impl Mapping {
    /// The first `len` bytes, as every process sees them.
    pub fn shared(file: &File, len: u64, writable: bool) -> Result<Self> {
        let mut options = MmapOptions::new();
        options.len(len as usize);
        Ok(Self::watched(match writable {
            true => options.map_raw(file)?,
            false => options.map_raw_read_only(file)?,
        }))
    }

    /// As `system::map_canary`.
    pub fn canary(file: &File, offset: u64) -> Result<Self> {
        Ok(Self::watched(system::map_canary(file, offset)?.into()))
    }

    fn watched(map: MmapRaw) -> Self {
        assert!(map.as_ptr().cast::<AtomicU64>().is_aligned());
        let watch = Watch::start(map.as_ptr().addr(), map.len());
        Self {
            words: ptr::slice_from_raw_parts(map.as_ptr().cast(), map.len() / 8),
            pages: Arc::new(Pages { _map: map, watch }),
        }
    }

    /// In a read-only mapping, only relaxed loads are allowed.
    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the words are aligned, and mapped for as long as `self` lives. Atomics allow
        // for what other processes and the handler do to them.
        unsafe { &*self.words }
    }

    /// The same bytes as pairs of words. The mapping must be writable, and start at a multiple of 16.
    #[inline(always)]
    pub fn double_words(&self) -> &[AtomicU128] {
        let start = self.words.cast::<AtomicU128>();
        debug_assert!(start.is_aligned());
        // SAFETY: as in `words`. Callers reach these bytes in no other way.
        unsafe { std::slice::from_raw_parts(start, self.words.len() / 2) }
    }

    /// The words in a range of bytes.
    pub fn part(&self, bytes: Range<u64>) -> Self {
        Self {
            words: &self.words()[bytes.start as usize / 8..bytes.end as usize / 8],
            pages: self.pages.clone(),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.watch.len.store(0, Release);
        self.watch.start.store(0, Release);
        UNUSED.with(|unused| unused.push(self.watch));
    }
}

/// The addresses of one mapping. Watches are used again but never freed, so the handler can
/// walk them with no lock.
struct Watch {
    start: AtomicUsize,
    len: AtomicUsize,
    next: Option<&'static Watch>,
}

static WATCHES: AtomicPtr<Watch> = AtomicPtr::new(ptr::null_mut());
static UNUSED: ForkSafe<Vec<&Watch>> = ForkSafe::new(Vec::new());
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

impl Watch {
    fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: it is null or a leaked box.
        let first = unsafe { WATCHES.load(Acquire).as_ref() };
        std::iter::successors(first, |watch| watch.next)
    }

    fn start(start: usize, len: usize) -> &'static Self {
        let watch = UNUSED.with(|unused| unused.pop().unwrap_or_else(Self::add));
        watch.start.store(start, Release);
        watch.len.store(len, Release);
        watch
    }

    /// The caller has locked `UNUSED`.
    fn add() -> &'static Self {
        if PREVIOUS.get().is_none() {
            install_handler();
        }
        let watch = Box::leak(Box::new(Self {
            start: 0.into(),
            len: 0.into(),
            next: Self::all().next(),
        }));
        WATCHES.store(watch, Release);
        watch
    }

    /// Returns false unless `address` is in this mapping, which is now all zeros.
    fn blank_if_at(&self, address: usize) -> bool {
        let (start, len) = (self.start.load(Acquire), self.len.load(Acquire));
        if !(start..start + len).contains(&address) || self.start.load(Acquire) != start {
            return false;
        }
        let page = start - start % rustix::param::page_size();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
        // SAFETY: the faulting thread is using the mapping, so these pages are still its own.
        unsafe {
            libc::mmap(page as _, start + len - page, access, flags, -1, 0) != libc::MAP_FAILED
        }
    }
}

fn install_handler() {
    // SAFETY: zeros make a valid `sigaction`, and the handler has the form for SA_SIGINFO.
    unsafe {
        let (mut ours, mut previous): (libc::sigaction, _) = mem::zeroed();
        libc::sigaction(libc::SIGBUS, ptr::null(), &mut previous);
        let _ = PREVIOUS.set(previous);
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &ours, ptr::null_mut());
    }
}

unsafe extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes a valid `info`, and `errno` is this thread's.
    unsafe {
        let errno = *system::errno();
        let address = (*info).si_addr().addr();
        let is_fault = (libc::BUS_ADRALN..=libc::BUS_OBJERR).contains(&(*info).si_code);
        if !(is_fault && Watch::all().any(|watch| watch.blank_if_at(address))) {
            pass_on(signal, info, context, is_fault);
        }
        *system::errno() = errno;
    }
}

/// Does what would have been done without our handler.
///
/// # Safety
/// The arguments must be those of a signal that is being handled.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void, is_fault: bool) {
    type Plain = unsafe extern "C" fn(c_int);
    type WithInfo = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let Some(previous) = PREVIOUS.get() else {
        return;
    };
    // SAFETY: the previous handler is called in the form that its flags declare.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_IGN | libc::SIG_DFL => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, WithInfo>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}
