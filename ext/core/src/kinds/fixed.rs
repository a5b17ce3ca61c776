//! The plain Bloom filter: one table of bits. [`Fixed`] suits any shape, and the rest are for
//! the other hashes, or are shorter code for the commonest shapes.

use super::Rules;
use crate::cpu::{Cpu, prefetch};
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;
use crate::key::{Crc32Positions, GivenPositions, Positions, Scattered};
use crate::shape::LINE_WORDS;
use crate::storage::Storage;
use crate::table::Table;
use crate::{Result, block};

pub struct Fixed;

impl Rules for Fixed {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        filter.tables[0].prefetch(digest);
    }

    #[inline(always)]
    fn contains(filter: &Filter, cpu: Cpu, digest: Digest) -> bool {
        filter.tables[0].contains(cpu, digest)
    }

    #[inline(always)]
    fn add(filter: &mut Filter, cpu: Cpu, digest: Digest, _: Repeats) -> Result<bool> {
        let answer = filter.tables[0].insert(cpu, digest);
        answer.ok_or_else(|| filter.refusal())
    }
}

/// Each key has one block, which is a whole cache line.
pub struct OneLine;

impl Rules for OneLine {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        let table = &filter.tables[0];
        let block = table.spec.shape.first_probe(digest).block;
        table.storage.prefetch(block * u64::from(LINE_WORDS));
    }

    #[inline(always)]
    fn contains(filter: &Filter, cpu: Cpu, digest: Digest) -> bool {
        let table = &filter.tables[0];
        table.has_line(cpu, table.spec.shape.first_probe(digest))
    }

    #[inline(always)]
    fn add(filter: &mut Filter, cpu: Cpu, digest: Digest, _: Repeats) -> Result<bool> {
        let table = &mut filter.tables[0];
        let answer = match &mut table.storage {
            Storage::Private(private) if private.used <= table.spec.limit => {
                let probe = table.spec.shape.first_probe(digest);
                let flipped = block::set_bits(cpu, private.line_mut(probe.block), probe.pattern);
                private.gain(flipped);
                Some(flipped > 0)
            }
            _ => insert_slowly(table, digest),
        };
        answer.ok_or_else(|| filter.refusal())
    }
}

#[inline(never)]
fn insert_slowly(table: &mut Table, digest: Digest) -> Option<bool> {
    table.insert_each(digest)
}

/// A table that is probed a bit at a time, at the positions that `$key` gives.
macro_rules! bit_by_bit {
    ($name:ident, $key:ty, $prefetch:expr) => {
        pub struct $name;

        impl Rules for $name {
            type Key<'a> = $key;

            #[inline(always)]
            fn prefetch(filter: &Filter, key: Self::Key<'_>) {
                if $prefetch {
                    let table = &filter.tables[0];
                    let start = table.storage.start();
                    key.each(&table.spec.shape, |at| {
                        prefetch(start.wrapping_add((at / 64) as usize))
                    });
                }
            }

            #[inline(always)]
            fn contains(filter: &Filter, _: Cpu, key: Self::Key<'_>) -> bool {
                filter.tables[0].has_each(key)
            }

            #[inline(always)]
            fn contains_alone(filter: &Filter, cpu: Cpu, key: Self::Key<'_>) -> bool {
                // The misses then overlap, and an add of the same key, which often follows, has none.
                Self::prefetch(filter, key);
                Self::contains(filter, cpu, key)
            }

            #[inline(always)]
            fn add(filter: &mut Filter, _: Cpu, key: Self::Key<'_>, _: Repeats) -> Result<bool> {
                let answer = filter.tables[0].insert_each(key);
                answer.ok_or_else(|| filter.refusal())
            }
        }
    };
}

bit_by_bit!(Classic, Scattered, true);
bit_by_bit!(Crc32, Crc32Positions<'a>, false);
bit_by_bit!(Given, GivenPositions<'a>, false);
