//! Words in a mapped file, which other processes read and write at the same time.

mod count;
mod file;
mod race;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

pub use file::MappedFile;

use super::{Cells, Memory, Store, count_gain};
use crate::Result;
use crate::format::word_at;
use crate::layout::{Layout, Line, Shape, Words};
use crate::machine::{Cpu, Stop, memory, prefetch};
use crate::plan::{Limit, TableSpec, span_ranges};

/// The one table of a file.
#[derive(Clone)]
pub struct Mapped {
    pub file: Arc<MappedFile>,
}

impl Mapped {
    #[inline(always)]
    fn words(&self) -> &[AtomicU64] {
        &self.file.words()[word_at::USED + 1..]
    }

    /// The first word of every block, then the second, and so on, a span at a time. Work that is
    /// cut short then leaves all blocks equally full. If half of them were fuller than the rest,
    /// the rate would be higher than the count says.
    fn evenly(&self, shape: &Shape) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        let (width, len) = (shape.width().unwrap_or(1) as usize, self.words().len());
        (0..width).flat_map(move |lane| {
            span_ranges(len).map(move |span| (span.start + lane..span.end).step_by(width))
        })
    }
}

impl Words for Mapped {
    #[inline(always)]
    fn word(&self, index: u64) -> u64 {
        self.words()[index as usize].load(Relaxed)
    }

    #[inline(always)]
    fn line(&self, index: u64) -> Line {
        let line = &self.words().as_chunks::<8>().0[index as usize];
        std::array::from_fn(|word| line[word].load(Relaxed))
    }

    #[inline(always)]
    fn prefetch(&self, index: u64) {
        prefetch(self.words().as_ptr().wrapping_add(index as usize));
    }
}

impl Cells for Mapped {
    fn used(&self) -> u64 {
        self.true_count()
    }

    fn snapshot<'a>(&'a self, range: Range<usize>, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        scratch.clear();
        memory::reserve(scratch, range.len())?;
        scratch.extend(self.words()[range].iter().map(|word| word.load(Relaxed)));
        self.check_intact()?;
        Ok(scratch)
    }

    /// If it is killed, some or all keys are gone, and the count heals.
    fn clear(&mut self, shape: &Shape) -> Result<()> {
        let words = self.words();
        self.in_turn(|| {
            for indices in self.evenly(shape) {
                // Words that are zero already are left alone, so their pages stay clean.
                let in_use = indices.filter(|&at| words[at].load(Relaxed) != 0);
                let cleared: u32 = in_use
                    .map(|at| words[at].swap(0, AcqRel).count_ones())
                    .sum();
                self.count().fetch_sub(cleared.into(), Relaxed);
            }
            Ok(())
        })
    }

    /// If it is killed, the table has its own keys and some of the other's bits, and the count
    /// heals. The bits are counted before they are set, so that adds leave room for them.
    fn unite(&mut self, spec: &TableSpec, other: &Memory, stop: &Stop) -> Result<bool> {
        let (ours, theirs) = (self.words(), other.words());
        self.in_turn(|| {
            let gain = count_gain(self, other, stop)?;
            if !self.reserve(gain, |used| spec.limit.has_room(&spec.shape, used, gain)) {
                return Ok(false);
            }
            let indices = self.evenly(&spec.shape).flatten();
            let lacking = indices.filter(|&at| theirs[at] & !ours[at].load(Relaxed) != 0);
            let flips = lacking.map(|at| theirs[at] & !ours[at].fetch_or(theirs[at], AcqRel));
            let flipped: u64 = flips.map(|bits| u64::from(bits.count_ones())).sum();
            self.count().fetch_sub(gain.wrapping_sub(flipped), Relaxed);
            Ok(true)
        })
    }

    fn note(&self) -> i64 {
        self.file.words()[word_at::NOTE].load(Relaxed) as i64
    }

    fn set_note(&mut self, note: i64) -> Result<()> {
        match note == self.note() {
            true => Ok(()),
            false => self.file.write_note(note),
        }
    }

    fn as_memory(&self) -> Option<&Memory> {
        None
    }

    fn as_memory_mut(&mut self) -> Option<&mut Memory> {
        None
    }
}

impl Store for Mapped {
    #[inline(always)]
    fn has_passed(&self, limit: Limit) -> bool {
        self.count_has_passed(limit)
    }

    #[inline(never)]
    fn mark<L: Layout>(&mut self, _: Cpu, layout: &L, key: L::Key<'_>) -> bool {
        let (flipped, won) = race::mark(self.words(), layout, key);
        if flipped > 0 {
            self.count().fetch_add(flipped, Relaxed);
        }
        won
    }

    #[inline(always)]
    fn check_writable(&self) -> Result<()> {
        self.file.check_writable()
    }

    #[inline(always)]
    fn check_intact(&self) -> Result<()> {
        self.file.check_intact()
    }
}
