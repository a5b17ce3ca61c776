//! Sorting digests, which are spread evenly, by counting.

use crate::Result;
use crate::hash::{Digest, scale};
use crate::machine::memory::lengthen;

/// Only repeats make a bin fuller than this, and an insertion sort would then take too long.
const FULLEST_BIN: u32 = 64;

/// Memory that is used again for each sort.
#[derive(Default)]
pub struct Sorter {
    spare: Vec<Digest>,
    ends: Vec<u32>,
}

#[inline(always)]
fn rank(digest: &Digest) -> u128 {
    u128::from(digest.high) << 64 | u128::from(digest.low)
}

impl Sorter {
    /// Sorts digests whose first `shared_bits` agree, and drops the repeats.
    pub fn make_distinct(&mut self, keys: &mut Vec<Digest>, shared_bits: u32) -> Result<()> {
        let bins = keys.len();
        let bin = |key: &Digest| scale(key.high << shared_bits, bins as u64) as usize;
        self.ends.clear();
        lengthen(&mut self.ends, bins)?;
        lengthen(&mut self.spare, keys.len())?;
        keys.iter().for_each(|key| self.ends[bin(key)] += 1);
        let (mut start, mut fullest) = (0, 0);
        for end in &mut self.ends {
            fullest = fullest.max(*end);
            start += std::mem::replace(end, start);
        }
        let sorted = &mut self.spare[..keys.len()];
        for key in keys.iter() {
            let end = &mut self.ends[bin(key)];
            sorted[*end as usize] = *key;
            *end += 1;
        }
        if fullest > FULLEST_BIN {
            sorted.sort_unstable_by_key(rank);
        }
        let mut len = 0;
        for key in sorted.iter() {
            let mut at = len;
            while at > 0 && rank(&keys[at - 1]) > rank(key) {
                at -= 1;
            }
            if at == 0 || keys[at - 1] != *key {
                (at..len).rev().for_each(|it| keys[it + 1] = keys[it]);
                keys[at] = *key;
                len += 1;
            }
        }
        keys.truncate(len);
        Ok(())
    }
}
