//! Estimates how many distinct keys a stream has, in constant memory, to size a filter for it.

use std::collections::HashSet;

use crate::Result;
use crate::hash::Digest;
use crate::machine::memory::out_of_memory;

/// At least half of this many hashes stay sampled, for a standard error of 0.55% at most.
const SAMPLE: usize = 1 << 16;

/// Keeps the hashes that start with `level` zero bits, and raises `level` as they pile up.
#[derive(Default)]
pub struct DistinctEstimate {
    sample: HashSet<u64>,
    level: u32,
}

impl DistinctEstimate {
    pub fn add_each(&mut self, digests: &[Digest]) -> Result<()> {
        for &Digest { low: hash, .. } in digests {
            if hash <= u64::MAX >> self.level {
                self.keep(hash)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn keep(&mut self, hash: u64) -> Result<()> {
        let reserved = self.sample.try_reserve(1);
        reserved.map_err(|_| out_of_memory(self.sample.len() * 16))?;
        self.sample.insert(hash);
        while self.sample.len() > SAMPLE {
            self.level += 1;
            self.sample.retain(|&it| it <= u64::MAX >> self.level);
        }
        Ok(())
    }

    /// Exact for few keys. For many, over five standard errors above the estimate.
    pub fn at_most(&self) -> u64 {
        let estimate = (self.sample.len() as u64) << self.level;
        match self.level {
            0 => estimate,
            _ => estimate.saturating_add(estimate / 33),
        }
    }
}
