//! Adds whose callers want no answer, or only a count at the end, and so need not wait for a cache
//! line.
//!
//! A key's line is fetched at once, and its cells are set some keys later.

use super::batch::Items;
use super::{Filter, Place};
use crate::Op;
use crate::hash::Digest;

/// This many calls from Ruby outlast a fetch from memory.
const DEPTH: usize = 8;

/// A smaller filter stays in a near cache.
const LEAST_BYTES: u64 = 256 << 10;

/// After the keys were needed early, this many are added at once. A loop that asks for each key
/// before it adds that has the line already.
const BACKOFF: u32 = 256;

/// The keys that are on their way into one filter. Nothing else may use that until `finish`.
#[derive(Default)]
pub struct Delayed {
    ring: [Digest; DEPTH],
    taken: usize,
    /// How many keys the filter is sure to have room for, counted from when the ring was empty.
    room: usize,
    backoff: u32,
    /// Whether the keys in the ring count towards `tally`.
    tallies: bool,
    tally: usize,
}

impl Delayed {
    /// Returns whether it took the key. If not, and once it is finished, the caller has to add that.
    #[inline(always)]
    pub fn add(&mut self, filter: &mut Filter, key: &[u8], tallies: bool) -> bool {
        if self.taken == 0 {
            self.tallies = tallies;
        }
        if self.tallies != tallies || (self.taken == self.room && !self.start(filter)) {
            return false;
        }
        let slot = &mut self.ring[self.taken % DEPTH];
        let new = filter.calls.add_ahead(slot, self.taken >= DEPTH, key);
        self.tally += usize::from(tallies & new);
        self.taken += 1;
        true
    }

    /// How many of the tallied keys were new, since the last call of this.
    pub fn take_tally(&mut self) -> usize {
        std::mem::take(&mut self.tally)
    }

    #[inline(always)]
    fn start(&mut self, filter: &Filter) -> bool {
        match self.backoff.checked_sub(1) {
            Some(left) => self.backoff = left,
            None if self.taken == 0 => (self.room, self.backoff) = (filter.sure_room(), BACKOFF),
            None => {}
        }
        self.taken < self.room
    }

    #[cold]
    pub fn finish(&mut self, filter: &mut Filter) {
        let count = self.taken.min(DEPTH);
        self.ring[..count].rotate_left((self.taken - count) % DEPTH);
        let (due, mut answers) = (&self.ring[..count], [false; DEPTH]);
        let progress = (filter.calls).add_each(Items::Digests(due), Op::Add.into(), &mut answers);
        debug_assert_eq!(progress.done, count);
        self.tally += answers.iter().filter(|&&new| new && self.tallies).count();
        self.backoff = if self.taken < 4 * DEPTH { BACKOFF } else { 0 };
        (self.taken, self.room) = (0, 0);
    }
}

impl Filter {
    /// How many keys can be delayed with no change in any result.
    #[cold]
    fn sure_room(&self) -> usize {
        let is_plain = matches!(self.place, Place::Memory)
            && self.params().hasher.hash.is_xxh3()
            && self.timeline().is_none()
            && self.calls.has_room()
            && self.config.bytes() >= LEAST_BYTES;
        let newest = self.tables().last().filter(|_| is_plain);
        newest.map_or(0, |it| it.limit.sure_room(&it.shape, it.store.used()))
    }
}
