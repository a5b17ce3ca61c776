//! Zeroed words in this process's own memory.

use std::slice;

use memmap2::MmapMut;

use crate::block::Line;
use crate::{Error, Result};

/// Below this, whole pages would waste memory on a program that holds many small filters.
const MAPPED_FROM: usize = 128 << 10;

const PAGE: u64 = 4096;

/// Takes about a millisecond to fetch.
const STRETCH: usize = 2 << 20;

#[repr(C)]
pub struct Private {
    /// Aligned to a cache line, inside `owner`.
    start: *mut u64,
    len: usize,
    owner: Owner,
    pub used: u64,
    /// With more cells than this in use, the next stretch of pages is fetched.
    populate_at: u64,
    populated_bytes: usize,
}

enum Owner {
    Heap(#[expect(dead_code, reason = "held to be freed")] Vec<u64>),
    Pages(MmapMut),
}

// SAFETY: `start` points into memory that this value alone owns, as a `Box` does.
unsafe impl Send for Private {}
// SAFETY: the words change only through `&mut self`.
unsafe impl Sync for Private {}

impl Private {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len as u64 * 8;
        let (start, owner) = allocate(len).ok_or(Error::OutOfMemory { bytes })?;
        Ok(Self {
            start,
            len,
            owner,
            used: 0,
            populate_at: bytes / PAGE / 2,
            populated_bytes: 0,
        })
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        // SAFETY: `owner` keeps `len` initialised words at `start`, and never moves them.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }

    #[inline(always)]
    pub fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words`, and `&mut self` excludes every other borrow.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }

    #[inline(always)]
    pub fn line(&self, index: u64) -> &Line {
        &self.words().as_chunks().0[index as usize]
    }

    #[inline(always)]
    pub fn line_mut(&mut self, index: u64) -> &mut Line {
        &mut self.words_mut().as_chunks_mut().0[index as usize]
    }

    /// Counts cells that have come into use.
    #[inline(always)]
    pub fn gain(&mut self, cells: u64) {
        self.used += cells;
        if self.used > self.populate_at {
            self.populate();
        }
    }

    /// A page that is read and then written faults twice. Once keys are sure to reach every
    /// page, asking for them in bulk is several times cheaper.
    #[cold]
    #[inline(never)]
    fn populate(&mut self) {
        let start = self.populated_bytes;
        self.populated_bytes = (start + STRETCH).min(self.len * 8);
        self.populate_at = u64::MAX;
        #[cfg(target_os = "linux")]
        if let Owner::Pages(pages) = &self.owner {
            let advice = memmap2::Advice::PopulateWrite;
            // An older kernel refuses, and then pages come one at a time.
            let fetched = pages.advise_range(advice, start, self.populated_bytes - start);
            if fetched.is_ok() && self.populated_bytes < self.len * 8 {
                self.populate_at = self.used + STRETCH as u64 / PAGE / 2;
            }
        }
    }

    pub fn clear(&mut self) {
        // Fresh pages cost nothing until they are used, and the old ones go back to the system.
        if matches!(self.owner, Owner::Pages(_))
            && let Ok(fresh) = Self::zeroed(self.len)
        {
            *self = fresh;
        } else {
            self.words_mut().fill(0);
            self.used = 0;
        }
    }
}

fn allocate(len: usize) -> Option<(*mut u64, Owner)> {
    if len * 8 >= MAPPED_FROM {
        let mut pages = MmapMut::map_anon(len * 8).ok()?;
        return Some((pages.as_mut_ptr().cast(), Owner::Pages(pages)));
    }
    let mut words: Vec<u64> = Vec::new();
    words.try_reserve_exact(len + 7).ok()?;
    words.resize(len + 7, 0);
    let start = words
        .as_mut_ptr()
        .map_addr(|at| at.next_multiple_of(size_of::<Line>()));
    Some((start, Owner::Heap(words)))
}

/// The system may grant more memory than it has, and kill the process when that is used.
pub fn check_fits(bytes: u64) -> Result<()> {
    // SAFETY: `sysconf` only reads a setting.
    let setting = |name| unsafe { libc::sysconf(name) } as u64;
    let machine = || setting(libc::_SC_PHYS_PAGES).saturating_mul(setting(libc::_SC_PAGESIZE));
    let container = || {
        let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
        limit
            .and_then(|text| text.trim().parse().ok())
            .unwrap_or(u64::MAX)
    };
    // Ruby itself needs about this much, so a smaller filter is not worth the system calls.
    (bytes < 16 << 20 || bytes <= machine().min(container()))
        .then_some(())
        .ok_or(Error::LargerThanMemory { bytes })
}
