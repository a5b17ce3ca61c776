//! A filter that can delete: one table of counters. A counter that reaches its maximum sticks
//! there, because it no longer knows how many keys depend on it.

use super::Rules;
use crate::block::{self, COUNTER_MAX};
use crate::cpu::Cpu;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;
use crate::key::Positions;
use crate::params::Kind;
use crate::table::Table;
use crate::{Error, Result};

pub struct Counting;

#[inline(always)]
fn least_counter(table: &Table, digest: Digest) -> u64 {
    let mut least = COUNTER_MAX;
    digest.each(&table.spec.shape, |at| {
        least = least.min(block::counter(table.storage.word(at / 16), at));
    });
    least
}

impl Rules for Counting {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        filter.tables[0].prefetch(digest);
    }

    #[inline(always)]
    fn contains(filter: &Filter, _: Cpu, digest: Digest) -> bool {
        least_counter(&filter.tables[0], digest) > 0
    }

    #[inline(always)]
    fn add(filter: &mut Filter, cpu: Cpu, digest: Digest, repeats: Repeats) -> Result<bool> {
        let full = filter.tables[0].is_full();
        if full || repeats == Repeats::Ignore {
            match Self::contains(filter, cpu, digest) {
                true if repeats == Repeats::Ignore => return Ok(false),
                false if full => return Err(filter.params.full()),
                _ => {}
            }
        }
        let (shape, private) = filter.tables[0].private_mut()?;
        let mut taken = 0;
        if shape.has_line_blocks() {
            shape.all_probes(
                digest,
                #[inline(always)]
                |probe| {
                    taken +=
                        block::raise_counters(cpu, private.line_mut(probe.block), probe.pattern);
                    true
                },
            );
        } else {
            digest.each(shape, |at| {
                taken += block::raise_counter(&mut private.words_mut()[(at / 16) as usize], at);
            });
        }
        private.gain(taken);
        Ok(taken > 0)
    }
}

impl Filter {
    /// At least how often `key` was added and not deleted, up to the counters' maximum.
    pub fn count(&self, key: &[u8]) -> Result<u64> {
        if self.params.kind != Kind::Counting {
            return Err(Error::Unsupported("only a counting filter keeps counts"));
        }
        let digest = self.params.digest(key);
        Ok(least_counter(&self.tables[0], digest))
    }

    /// Undoes one add of `key`, unless it is absent. Returns whether it was present.
    pub fn delete(&mut self, key: &[u8]) -> Result<bool> {
        if self.count(key)? == 0 {
            return Ok(false);
        }
        let (shape, private) = self.tables[0].private_mut()?;
        self.params.digest(key).each(shape, |at| {
            private.used -= block::lower_counter(&mut private.words_mut()[(at / 16) as usize], at);
        });
        Ok(true)
    }
}
