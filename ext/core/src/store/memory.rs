//! Zeroed words in this process's own memory.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use memmap2::MmapMut;

use super::{Cells, Store, count_gain};
use crate::Result;
use crate::config::Limit;
use crate::hash::Digest;
use crate::layout::{Cell, Layout, Line, Shape, Words};
use crate::machine::memory::out_of_memory;
use crate::machine::{Cpu, Mapping, Stop, in_parallel, prefetch, system};

/// Below this, whole pages would waste memory on a program that holds many small filters.
const MAPPED_FROM: usize = 128 << 10;

const PAGE: u64 = 4096;
const HUGE_PAGE: usize = 2 << 20;

/// For input of any size. It takes about a tenth of a second.
const MOST_AT_ONCE: usize = 256 << 20;

pub struct Memory {
    /// Aligned to a cache line, inside `owner`.
    start: *mut u64,
    len: usize,
    owner: Arc<Owner>,
    pub(crate) used: u64,
    /// With more cells than this in use, the next stretch of pages is fetched.
    populate_at: u64,
    populated_bytes: usize,
}

enum Owner {
    Heap(#[expect(dead_code, reason = "held to be freed")] Vec<u64>),
    Pages(MmapMut),
    File(#[expect(dead_code, reason = "held to stay mapped")] Mapping),
}

// SAFETY: `start` points into memory that this value alone owns, as a `Box` does.
unsafe impl Send for Memory {}
// SAFETY: the words change only through `&mut self`.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn zeroed(len: usize) -> Result<Self> {
        let (start, owner) = allocate(len).ok_or(out_of_memory(len * 8))?;
        Ok(Self {
            start,
            len,
            owner: Arc::new(owner),
            used: 0,
            populate_at: len as u64 * 8 / PAGE / 2,
            populated_bytes: 0,
        })
    }

    /// # Safety
    /// The mapping must be writable, and nothing else may write to it while this is in use.
    pub(super) unsafe fn in_file(mapping: &Mapping, used: u64) -> Self {
        let words = mapping.words();
        Self {
            start: words.as_ptr().cast::<u64>().cast_mut(),
            len: words.len(),
            owner: Arc::new(Owner::File(mapping.clone())),
            used,
            populate_at: u64::MAX,
            populated_bytes: words.len() * 8,
        }
    }

    /// The same words under a second owner. A filter moves to its new shape by way of this, so
    /// that it is still whole if a new table cannot be had.
    ///
    /// # Safety
    /// The words must not be used through one of the two while the other is in use.
    pub unsafe fn alias(&self) -> Self {
        Self {
            owner: self.owner.clone(),
            ..*self
        }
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

    /// Counts cells that have come into use, and returns whether there were any.
    #[inline(always)]
    fn gain(&mut self, cells: u64) -> bool {
        self.used += cells;
        if self.used > self.populate_at {
            self.populate();
        }
        cells > 0
    }

    /// A page that is read and then written faults twice. Once keys are sure to reach every
    /// page, asking for them in bulk is several times cheaper.
    #[cold]
    #[inline(never)]
    fn populate(&mut self) {
        let (start, len) = (self.populated_bytes, self.len * 8);
        let huge_page_end = (self.start.addr() + start + 1).next_multiple_of(HUGE_PAGE);
        let end = len.min(huge_page_end - self.start.addr());
        let fetched = self.fetch(start..end);
        self.populated_bytes = end;
        self.populate_at = match fetched && end < len {
            true => self.used + HUGE_PAGE as u64 / PAGE / 2,
            false => u64::MAX,
        };
    }

    /// Fetches all the pages now, on several threads, for keys from this many bytes of input.
    /// Returns false if they may not need all the pages, and `populate` has yet to finish.
    pub fn populate_with(&mut self, threads: usize, input: u64) -> bool {
        let (start, end) = (self.populated_bytes, self.len * 8);
        if start == end || end - start > MOST_AT_ONCE.max(input as usize) {
            return self.populate_at == u64::MAX;
        }
        let share = (end - start).div_ceil(threads);
        in_parallel(threads, &|index| {
            let from = end.min(start + index * share);
            self.fetch(from..end.min(from + share));
        });
        (self.populated_bytes, self.populate_at) = (end, u64::MAX);
        true
    }

    /// For a caller that writes all the words, in order.
    pub fn words_to_fill(&mut self, words: Range<usize>) -> &mut [u64] {
        while self.populated_bytes < words.end * 8 && self.populate_at != u64::MAX {
            self.populate();
        }
        &mut self.words_mut()[words]
    }

    /// Returns whether these bytes now have their pages.
    fn fetch(&self, bytes: Range<usize>) -> bool {
        match &*self.owner {
            Owner::Pages(pages) => system::populate(pages, bytes, pages.len() > HUGE_PAGE),
            _ => false,
        }
    }

    /// Joins each word with that of `other`, and counts the cells again.
    #[inline(always)]
    pub fn join(
        &mut self,
        other: &Self,
        cell: impl Fn() -> Cell,
        join: impl Fn(Cell, u64, u64) -> u64,
    ) {
        let ours = self.words_mut();
        self.used = Cpu::detect().run(
            #[inline(always)]
            |_| {
                let mut used = 0;
                for (ours, &theirs) in ours.iter_mut().zip(other.words()) {
                    *ours = join(cell(), *ours, theirs);
                    used += cell().used_in(*ours);
                }
                used
            },
        );
    }
}

impl Words for Memory {
    #[inline(always)]
    fn word(&self, index: u64) -> u64 {
        self.words()[index as usize]
    }

    #[inline(always)]
    fn line(&self, index: u64) -> Line {
        self.words().as_chunks().0[index as usize]
    }

    #[inline(always)]
    fn eight_from(&self, index: u64) -> [u64; 8] {
        let words = &self.words()[index as usize..][..8];
        std::array::from_fn(|word| words[word])
    }

    #[inline(always)]
    fn prefetch(&self, index: u64) {
        prefetch(self.start.wrapping_add(index as usize));
    }
}

impl Cells for Memory {
    fn used(&self) -> u64 {
        self.used
    }

    #[inline(always)]
    fn has_passed(&self, limit: Limit) -> bool {
        limit.is_passed_by(self.used)
    }

    fn snapshot<'a>(&'a self, range: Range<usize>, _: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        Ok(&self.words()[range])
    }

    fn clear(&mut self, _: &Shape) -> Result<()> {
        // Fresh pages cost nothing until they are used, and the old ones go back to the system.
        if matches!(*self.owner, Owner::Pages(_))
            && let Ok(fresh) = Self::zeroed(self.len)
        {
            *self = fresh;
        } else {
            self.words_mut().fill(0);
            self.used = 0;
        }
        Ok(())
    }

    fn unite(&mut self, shape: &Shape, limit: Limit, other: &Memory, stop: &Stop) -> Result<bool> {
        let (cell, has_room_for) = (shape.cell(), |more| limit.has_room(shape, self.used, more));
        let fits = has_room_for(other.used) || has_room_for(count_gain(cell, self, other, stop)?);
        // Each kind of cell gets a loop of its own, which the compiler can turn into vectors.
        match cell {
            _ if !fits => {}
            Cell::Bit => self.join(other, || Cell::Bit, Cell::united),
            Cell::Counter => self.join(other, || Cell::Counter, Cell::united),
        }
        Ok(fits)
    }

    fn as_memory(&self) -> Option<&Memory> {
        Some(self)
    }

    fn as_memory_mut(&mut self) -> Option<&mut Memory> {
        Some(self)
    }
}

impl Store for Memory {
    #[inline(always)]
    fn mark<L: Layout>(&mut self, cpu: Cpu, layout: &L, key: L::Key<'_>) -> bool {
        let flipped = layout.mark(cpu, self.words_mut(), key);
        self.gain(flipped)
    }

    #[inline(always)]
    fn increment(&mut self, cpu: Cpu, shape: &Shape, digest: Digest) -> bool {
        let raised = shape.increment_counters(cpu, self.words_mut(), digest);
        self.gain(raised)
    }

    #[inline(always)]
    fn decrement(&mut self, cpu: Cpu, shape: &Shape, digest: Digest) -> bool {
        let present = shape.least_counter(cpu, self, digest) > 0;
        if present {
            self.used -= shape.decrement_counters(cpu, self.words_mut(), digest);
        }
        present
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
