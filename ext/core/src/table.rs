//! One array of cells: a shape joined to its storage.

use crate::cpu::Cpu;
use crate::hash::Digest;
use crate::key::Positions;
use crate::shape::{Probe, Shape};
use crate::storage::{Private, Storage};
use crate::{Error, Result, block};

/// A table's settings, as a file's header stores them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableSpec {
    pub shape: Shape,
    /// With more cells than this in use, the table takes no new key.
    pub limit: u64,
    /// In an expiring filter, the period whose keys the table holds. Otherwise 0.
    pub period: i64,
}

pub struct Table {
    pub spec: TableSpec,
    pub storage: Storage,
}

impl Table {
    pub fn empty(spec: TableSpec) -> Result<Self> {
        let storage = Storage::Private(Private::zeroed(spec.shape.words())?);
        Ok(Self { spec, storage })
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.storage.used() > self.spec.limit
    }

    /// Fetches every cache line of a key.
    #[inline(always)]
    pub fn prefetch(&self, digest: Digest) {
        let shape = &self.spec.shape;
        if shape.width == 0 {
            let shift = shape.cell.per_word().ilog2();
            return digest.each(shape, |position| self.storage.prefetch(position >> shift));
        }
        shape.all_probes(
            digest,
            #[inline(always)]
            |probe| {
                self.prefetch_block(probe);
                true
            },
        );
    }

    #[inline(always)]
    pub fn prefetch_block(&self, probe: Probe) {
        let width = u64::from(self.spec.shape.width);
        self.storage.prefetch(probe.block * width);
    }

    /// Whether all of a key's bits are set.
    #[inline(always)]
    pub fn contains(&self, cpu: Cpu, digest: Digest) -> bool {
        let shape = &self.spec.shape;
        if !shape.has_line_blocks() {
            return self.has_each(digest);
        }
        shape.all_probes(
            digest,
            #[inline(always)]
            |probe| self.has_line(cpu, probe),
        )
    }

    #[inline(always)]
    pub fn has_line(&self, cpu: Cpu, Probe { block, pattern }: Probe) -> bool {
        match &self.storage {
            Storage::Private(private) => block::has_bits(cpu, private.line(block), pattern),
            Storage::Shared(shared) => block::has_bits(cpu, &shared.line(block), pattern),
        }
    }

    #[inline(always)]
    pub fn has_each(&self, key: impl Positions) -> bool {
        let is_set = |at: u64| (self.storage.word(at / 64) >> (at % 64)) & 1 == 1;
        key.all(&self.spec.shape, is_set)
    }

    /// Sets a key's bits and tells whether any was clear. `None` if the table refuses it,
    /// being full or read-only.
    #[inline(always)]
    pub fn insert(&mut self, cpu: Cpu, digest: Digest) -> Option<bool> {
        let shape = &self.spec.shape;
        match &mut self.storage {
            Storage::Private(private)
                if shape.has_line_blocks() && private.used <= self.spec.limit =>
            {
                let mut flipped = 0;
                shape.all_probes(
                    digest,
                    #[inline(always)]
                    |Probe { block, pattern }| {
                        flipped += block::set_bits(cpu, private.line_mut(block), pattern);
                        true
                    },
                );
                private.gain(flipped);
                Some(flipped > 0)
            }
            _ => self.insert_each(digest),
        }
    }

    /// As `insert`, a bit at a time, which suits any layout and any storage.
    #[inline(always)]
    pub fn insert_each(&mut self, key: impl Positions) -> Option<bool> {
        if self.is_full() {
            return self.refuse_if_new(key);
        }
        let shape = &self.spec.shape;
        match &mut self.storage {
            Storage::Shared(shared) => shared.insert(shape, key),
            Storage::Private(private) => {
                let (words, mut flipped) = (private.words_mut(), 0);
                key.each(shape, |at| {
                    flipped += block::set_bit(&mut words[(at / 64) as usize], at)
                });
                private.gain(flipped);
                Some(flipped > 0)
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn refuse_if_new(&self, key: impl Positions) -> Option<bool> {
        (self.check_writable().is_ok() && self.has_each(key)).then_some(false)
    }

    pub fn check_writable(&self) -> Result<()> {
        match &self.storage {
            Storage::Private(_) => Ok(()),
            Storage::Shared(shared) => shared.check_writable(),
        }
    }

    /// The storage of a kind that is never mapped from a file.
    #[inline(always)]
    pub fn private_mut(&mut self) -> Result<(&Shape, &mut Private)> {
        match &mut self.storage {
            Storage::Private(private) => Ok((&self.spec.shape, private)),
            Storage::Shared(_) => Err(Error::Unsupported("a shared filter cannot do this")),
        }
    }

    pub fn clear(&mut self) -> Result<()> {
        match &mut self.storage {
            Storage::Private(private) => private.clear(),
            Storage::Shared(shared) => shared.clear()?,
        }
        Ok(())
    }
}
