//! Words in a mapped file, which other processes read and write at the same time.

use std::fs::File;
use std::mem::MaybeUninit;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use memmap2::{MmapOptions, MmapRaw};

use crate::block::Line;
use crate::key::Positions;
use crate::shape::{MAX_K, Shape};
use crate::{Error, Result};

// The same first fields as `Private`, so that reaching the words needs no branch.
#[repr(C)]
pub struct Shared {
    /// Inside `map`. The word before them counts the bits that are set.
    start: *const AtomicU64,
    len: usize,
    map: MmapRaw,
    writable: bool,
}

// SAFETY: `start` points into `map`, which this value owns, and is used only for atomics.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Shared {
    pub fn map(file: &File, body: usize, words: usize, writable: bool) -> Result<Self> {
        assert!(body > 0 && body.is_multiple_of(64));
        let mut options = MmapOptions::new();
        options.len(body + words * 8);
        let map = if writable {
            options.map_raw(file)?
        } else {
            options.map_raw_read_only(file)?
        };
        Ok(Self {
            start: map.as_ptr().wrapping_add(body).cast(),
            len: words,
            map,
            writable,
        })
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the words are aligned and inside the mapping, which lives as long as `self`.
        // Every process touches them only with atomics. A read-only mapping gets only relaxed
        // loads, because each write starts with `check_writable`.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }

    #[inline(always)]
    fn count(&self) -> &AtomicU64 {
        // SAFETY: as in `words`. The header's last word lies just before them.
        unsafe { &*self.start.sub(1) }
    }

    /// A process killed in mid-add leaves this a few short, so a `clear` can take it below 0.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        (self.count().load(Relaxed) as i64).max(0) as u64
    }

    #[inline(always)]
    pub fn word(&self, index: u64) -> u64 {
        self.words()[index as usize].load(Relaxed)
    }

    #[inline(always)]
    pub fn line(&self, index: u64) -> Line {
        let line = &self.words().as_chunks::<8>().0[index as usize];
        std::array::from_fn(|word| line[word].load(Relaxed))
    }

    #[inline(always)]
    pub fn check_writable(&self) -> Result<()> {
        self.writable.then_some(()).ok_or(Error::ReadOnly)
    }

    /// Sets a key's bits, and tells at most one of any racing callers that the key is new.
    ///
    /// The key's last clear bit decides, and is set after all the others. Two callers cannot
    /// both win, because each would have found or set the other's bit before flipping its own.
    /// `None` if the file is read-only.
    #[inline(never)]
    pub fn insert(&self, shape: &Shape, key: impl Positions) -> Option<bool> {
        self.check_writable().ok()?;
        let words = self.words();
        let locate = |position: u64| (&words[(position / 64) as usize], 1 << (position % 64));
        let flip = |position| {
            let (word, bit) = locate(position);
            word.fetch_or(bit, AcqRel) & bit == 0
        };

        let mut clear = [MaybeUninit::uninit(); MAX_K as usize + 1];
        let mut found = 0;
        key.each(shape, |position| {
            let (word, bit) = locate(position);
            clear[found].write(position);
            found += usize::from(word.load(Acquire) & bit == 0);
        });
        // SAFETY: each of the first `found` slots was written before `found` passed it.
        let clear: &[u64] = unsafe { slice::from_raw_parts(clear.as_ptr().cast(), found) };
        let Some((&decider, others)) = clear.split_last() else {
            return Some(false);
        };
        let others = others.iter().filter(|&&position| position != decider);
        let flipped: u64 = others.map(|&position| u64::from(flip(position))).sum();
        let won = flip(decider);
        self.count().fetch_add(flipped + u64::from(won), Relaxed);
        Some(won)
    }

    /// ORs `source` into the words from `start` on.
    pub fn unite(&self, start: usize, source: &[u64]) -> Result<()> {
        self.check_writable()?;
        let mut flipped = 0;
        for (word, &bits) in self.words()[start..].iter().zip(source) {
            if bits & !word.load(Relaxed) != 0 {
                flipped += u64::from((bits & !word.fetch_or(bits, AcqRel)).count_ones());
            }
        }
        self.count().fetch_add(flipped, Relaxed);
        Ok(())
    }

    pub fn clear(&self) -> Result<()> {
        self.check_writable()?;
        for page in self.words().chunks(512) {
            // Words that are zero already are left alone, so their pages stay clean.
            let in_use = page.iter().filter(|word| word.load(Relaxed) != 0);
            let cleared: u32 = in_use.map(|word| word.swap(0, AcqRel).count_ones()).sum();
            if cleared > 0 {
                self.count().fetch_sub(cleared.into(), Relaxed);
            }
        }
        Ok(())
    }

    pub fn flush_header(&self) -> Result<()> {
        Ok(self.map.flush_range(0, self.map.len() - self.len * 8)?)
    }
}
