//! Zeroed words in this process's own memory.

use std::slice;

use memmap2::MmapMut;

use crate::block::Line;
use crate::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// Below this, whole pages would waste memory on a program that holds many small filters.
const MAPPED_FROM: usize = 128 << 10;

pub struct Private {
    /// Aligned to a cache line, inside `owner`.
    start: *mut u64,
    len: usize,
    owner: Owner,
    pub used: u64,
}

enum Owner {
    Heap(#[expect(dead_code, reason = "held to be freed")] Vec<u64>),
    Pages(#[expect(dead_code, reason = "held to be unmapped")] MmapMut),
}

// SAFETY: `start` points into memory that this value alone owns, as a `Box` does.
unsafe impl Send for Private {}
// SAFETY: the words change only through `&mut self`.
unsafe impl Sync for Private {}

impl Private {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len as u64 * 8;
        // The system may grant more than it has, and kill the process when that is used.
        if bytes as usize >= MAPPED_FROM && bytes > physical_memory() {
            return Err(Error::LargerThanMemory { bytes });
        }
        let (start, owner) = allocate(len).ok_or(Error::OutOfMemory { bytes })?;
        Ok(Self {
            start,
            len,
            owner,
            used: 0,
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
    let bytes = len * 8;
    let align = |start: *mut u64, to: usize| start.map_addr(|at| at.next_multiple_of(to));
    if bytes < MAPPED_FROM {
        let mut words = Vec::new();
        words.try_reserve_exact(len + 7).ok()?;
        words.resize(len + 7, 0);
        return Some((align(words.as_mut_ptr(), 64), Owner::Heap(words)));
    }
    let slack = if bytes < HUGE_PAGE { 0 } else { HUGE_PAGE };
    let mut pages = MmapMut::map_anon(bytes + slack).ok()?;
    let start = align(pages.as_mut_ptr().cast(), slack.max(64));
    // Random probes miss the TLB on small pages. This is only advice, so it may fail.
    #[cfg(target_os = "linux")]
    if slack > 0 {
        let offset = start.addr() - pages.as_ptr().addr();
        let _ = pages.advise_range(memmap2::Advice::HugePage, offset, bytes);
    }
    Some((start, Owner::Pages(pages)))
}

fn physical_memory() -> u64 {
    // SAFETY: `sysconf` only reads a setting.
    let setting = |name| unsafe { libc::sysconf(name) } as u64;
    setting(libc::_SC_PHYS_PAGES).saturating_mul(setting(libc::_SC_PAGESIZE))
}
