//! Mapped files that cannot kill the process.
//!
//! Touching a page that its file no longer has, or that a full disk cannot hold, raises SIGBUS.
//! For our own mappings the handler puts zeros in place of the whole mapping, and the owner
//! finds that out from the contents. Any other fault goes to the handler that was there before.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::{mem, ptr};

use memmap2::{MmapOptions, MmapRaw};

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
    map: MmapRaw,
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

    /// The word at `offset`, in a page that becomes this process's own once it is written.
    pub fn private_word(file: &File, offset: u64) -> Result<Self> {
        // SAFETY: the page is used only through atomics, so it may change under us.
        let map = unsafe { MmapOptions::new().offset(offset).len(8).map_copy(file) }?;
        Ok(Self::watched(map.into()))
    }

    fn watched(map: MmapRaw) -> Self {
        assert!(map.as_ptr().cast::<AtomicU64>().is_aligned());
        PREVIOUS.get_or_init(install_handler);
        let watch = Watch::claim(map.as_ptr().addr(), map.len());
        Self {
            words: ptr::slice_from_raw_parts(map.as_ptr().cast(), map.len() / 8),
            pages: Arc::new(Pages { map, watch }),
        }
    }

    /// In a read-only mapping, only relaxed loads are allowed.
    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the words are aligned, and mapped for as long as `self` lives. Atomics allow
        // for what other processes and the handler do to them.
        unsafe { &*self.words }
    }

    /// The words in a range of bytes.
    pub fn part(&self, bytes: Range<u64>) -> Self {
        Self {
            words: &self.words()[bytes.start as usize / 8..bytes.end as usize / 8],
            pages: self.pages.clone(),
        }
    }

    /// Waits until these words are on the disk, and the file's length and extents too.
    pub fn sync(&self) -> Result<()> {
        let (map, words) = (&self.pages.map, self.words());
        let start = words.as_ptr().addr() - map.as_ptr().addr();
        Ok(map.flush_range(start, size_of_val(words))?)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.watch.len.store(0, Release);
        self.watch.start.store(0, Release);
    }
}

/// The addresses of one mapping. Watches are used again but never freed, so the handler can
/// walk them with no lock.
struct Watch {
    start: AtomicUsize,
    len: AtomicUsize,
    next: AtomicPtr<Watch>,
}

static WATCHES: AtomicPtr<Watch> = AtomicPtr::new(ptr::null_mut());
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

impl Watch {
    fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: each link is null or a leaked box.
        let follow = |link: &AtomicPtr<Self>| unsafe { link.load(Acquire).as_ref() };
        std::iter::successors(follow(&WATCHES), move |watch| follow(&watch.next))
    }

    fn claim(start: usize, len: usize) -> &'static Self {
        let take = |watch: &&Self| {
            watch
                .start
                .compare_exchange(0, start, AcqRel, Relaxed)
                .is_ok()
        };
        let watch = Self::all().find(take).unwrap_or_else(|| Self::add(start));
        watch.len.store(len, Release);
        watch
    }

    fn add(start: usize) -> &'static Self {
        let watch: &Self = Box::leak(Box::new(Self {
            start: start.into(),
            len: 0.into(),
            next: AtomicPtr::default(),
        }));
        let _ = WATCHES.fetch_update(AcqRel, Acquire, |first| {
            watch.next.store(first, Release);
            Some(ptr::from_ref(watch).cast_mut())
        });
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

fn install_handler() -> libc::sigaction {
    // SAFETY: zeros make a valid `sigaction`, and the handler has the form for SA_SIGINFO.
    unsafe {
        let (mut ours, mut previous): (libc::sigaction, _) = mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &ours, &mut previous);
        previous
    }
}

unsafe extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    // SAFETY: the system passes a valid `info`. The previous handler is called in the form that
    // its flags declare, or else put back to get the signal again.
    unsafe {
        if Watch::all().any(|watch| watch.blank_if_at((*info).si_addr().addr())) {
            return;
        }
        let Some(previous) = PREVIOUS.get() else {
            return;
        };
        if previous.sa_flags & libc::SA_SIGINFO != 0 {
            mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
        } else {
            libc::sigaction(signal, previous, ptr::null_mut());
            libc::raise(signal);
        }
    }
}
