//! The plain Bloom filter: one table of bits.

use super::Rules;
use crate::Result;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;

pub struct Fixed;

impl Rules for Fixed {
    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        filter.tables[0].prefetch(digest);
    }

    #[inline(always)]
    fn contains(filter: &Filter, digest: Digest) -> bool {
        filter.tables[0].contains(digest)
    }

    #[inline(always)]
    fn add(filter: &mut Filter, digest: Digest, _: Repeats) -> Result<bool> {
        filter.insert_into(0, digest)
    }
}
