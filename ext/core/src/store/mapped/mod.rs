//! Words in a mapped file, which other processes read and write at the same time.

mod count;
mod file;
pub(crate) mod race;
mod view;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

pub use file::{OpenFile, Origin};
pub use view::View;

use self::race::{Cells as Racing, SharedWord};
use super::{Cells, Memory, Store, count_gain};
use crate::error::{Error, Result};
use crate::format::{RECORD, Slot, word_at};
use crate::hash::Digest;
use crate::layout::{Layout, Line, Shape, Words};
use crate::machine::{Cpu, Mapping, Stop, memory, prefetch};
use crate::plan::{Limit, span_ranges};

/// One table of a file.
pub struct Mapped {
    cells: Mapping,
    count: Mapping,
    view: Arc<View>,
}

impl Mapped {
    fn new(view: Arc<View>, slot: &Slot) -> Self {
        let count = slot.record_at + word_at::USED as u64 * 8..slot.record_at + RECORD as u64;
        Self {
            cells: view.mapping.part(slot.cells()),
            count: view.mapping.part(count),
            view,
        }
    }

    #[inline(always)]
    fn words(&self) -> &[AtomicU64] {
        self.cells.words()
    }

    #[inline(always)]
    fn racing(&self) -> Racing<'_, AtomicU64> {
        let (words, count) = (self.words(), self.count());
        Racing { words, count }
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

    #[inline(always)]
    fn has_passed(&self, limit: Limit) -> bool {
        self.count_has_passed(limit)
    }

    fn snapshot<'a>(&'a self, range: Range<usize>, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        scratch.clear();
        memory::reserve(scratch, range.len())?;
        scratch.extend(self.words()[range].iter().map(|word| word.load(Relaxed)));
        self.view.check_intact()?;
        Ok(scratch)
    }

    /// If it is killed, some or all keys are gone, and the count heals.
    fn clear(&mut self, shape: &Shape) -> Result<()> {
        let words = self.words();
        self.in_turn(|| {
            self.check_writable()?;
            for indices in self.evenly(shape) {
                // Words that are zero already are left alone, so their pages stay clean.
                let in_use = indices.filter(|&at| words[at].load(Relaxed) != 0);
                let cleared = in_use.map(|at| shape.cell().used_in(words[at].swap(0, AcqRel)));
                self.count().fetch_sub(cleared.sum(), Relaxed);
            }
            Ok(())
        })
    }

    /// If it is killed, the table has its own keys and some of the other's cells, and the count
    /// heals. The cells are counted before they are set, so that adds leave room for them.
    fn unite(&mut self, shape: &Shape, limit: Limit, other: &Memory, stop: &Stop) -> Result<bool> {
        let (cell, ours, theirs) = (shape.cell(), self.words(), other.words());
        self.in_turn(|| {
            self.check_writable()?;
            let gain = count_gain(cell, self, other, stop)?;
            if !self.reserve(gain, |used| limit.has_room(shape, used, gain)) {
                return Ok(false);
            }
            let unite_word = |at: usize| {
                let before = ours[at].change(|word| cell.united(word, theirs[at]));
                cell.used_in(cell.united(before, theirs[at])) - cell.used_in(before)
            };
            let gained: u64 = self.evenly(shape).flatten().map(unite_word).sum();
            self.count().fetch_sub(gain.wrapping_sub(gained), Relaxed);
            Ok(true)
        })
    }
}

impl Store for Mapped {
    const SHARED: bool = true;

    #[inline(always)]
    fn mark<L: Layout>(&mut self, cpu: Cpu, layout: &L, key: L::Key<'_>) -> bool {
        !layout.check(cpu, self, key) && self.racing().mark(layout, key)
    }

    #[inline(always)]
    fn mark_in_time(&mut self, cpu: Cpu, shape: &Shape, digest: Digest) -> Result<bool> {
        if shape.check(cpu, self, digest) {
            return Ok(false);
        }
        let is_in_time = || self.check_writable().is_ok();
        (self.racing().mark_in_time(shape, digest, is_in_time)).ok_or(Error::Unready)
    }

    /// A racer that was killed while it decided seems to be deciding until the table expires.
    /// So the bits that are taken from it count against the limit, and a little more.
    #[inline(always)]
    fn has_for_good(&self, cpu: Cpu, shape: &Shape, limit: Limit, digest: Digest) -> bool {
        let margin = || limit.0 / 64 / u64::from(shape.k()) + 16;
        let has_room = || !self.has_passed(Limit(limit.0.saturating_add(margin())));
        match self.racing().is_anyone_deciding() && has_room() {
            true => self.racing().has_or_take(shape, digest),
            false => shape.check(cpu, self, digest),
        }
    }

    #[inline(always)]
    fn raise(&mut self, _: Cpu, shape: &Shape, digest: Digest) -> bool {
        self.racing().raise(shape, digest)
    }

    fn lower(&mut self, _: Cpu, shape: &Shape, digest: Digest) -> bool {
        self.racing().lower(shape, digest)
    }

    #[inline(always)]
    fn check_writable(&self) -> Result<()> {
        self.view.check_writable()
    }

    #[inline(always)]
    fn check_current(&self) -> Result<()> {
        self.view.check_current()
    }
}
