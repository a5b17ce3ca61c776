//! One array of cells: a shape joined to its storage.

use crate::block;
use crate::hash::Digest;
use crate::shape::{Positions, Shape};
use crate::storage::{Private, Storage};
use crate::{Error, Result};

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
            let per_word = shape.cell.per_word();
            return digest.each(shape, |position| self.storage.prefetch(position / per_word));
        }
        shape.all_probes(
            digest,
            #[inline(always)]
            |probe| {
                self.storage.prefetch(probe.block * u64::from(shape.width));
                true
            },
        );
    }

    /// Fetches only a key's first block, which turns away nearly all absent keys.
    #[inline(always)]
    pub fn prefetch_first(&self, digest: Digest) {
        let shape = &self.spec.shape;
        let block = shape.first_probe(digest).block;
        self.storage.prefetch(block * u64::from(shape.width));
    }

    /// Whether all of a key's bits are set.
    #[inline(always)]
    pub fn contains(&self, key: impl Positions) -> bool {
        let shape = &self.spec.shape;
        match key.digest() {
            Some(digest) if shape.has_line_blocks() => shape.all_probes(
                digest,
                #[inline(always)]
                |probe| match &self.storage {
                    Storage::Private(it) => block::has_bits(it.line(probe.block), probe.pattern),
                    Storage::Shared(it) => block::has_bits(&it.line(probe.block), probe.pattern),
                },
            ),
            _ => key.all(shape, |at| (self.storage.word(at / 64) >> (at % 64)) & 1 == 1),
        }
    }

    /// Sets a key's bits and tells whether any was clear. A full table answers `full()` instead.
    #[inline(always)]
    pub fn insert(&mut self, key: impl Positions, full: impl FnOnce() -> Error) -> Result<bool> {
        if self.is_full() {
            return self.refuse(key, full());
        }
        let shape = &self.spec.shape;
        let private = match &mut self.storage {
            Storage::Private(private) => private,
            Storage::Shared(shared) => return shared.insert(shape, key),
        };
        let mut flipped = 0;
        match key.digest() {
            Some(digest) if shape.has_line_blocks() => {
                shape.all_probes(
                    digest,
                    #[inline(always)]
                    |probe| {
                        flipped += block::set_bits(private.line_mut(probe.block), probe.pattern);
                        true
                    },
                );
            }
            _ => {
                let words = private.words_mut();
                key.each(shape, |at| {
                    let word = &mut words[(at / 64) as usize];
                    flipped += (!*word >> (at % 64)) & 1;
                    *word |= 1 << (at % 64);
                });
            }
        }
        private.used += flipped;
        Ok(flipped > 0)
    }

    #[cold]
    #[inline(never)]
    fn refuse(&self, key: impl Positions, full: Error) -> Result<bool> {
        if let Storage::Shared(shared) = &self.storage {
            shared.check_writable()?;
        }
        if self.contains(key) { Ok(false) } else { Err(full) }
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
