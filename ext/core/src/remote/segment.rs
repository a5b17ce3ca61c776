//! Keys against cells that have been fetched. `write.lua` does the same on the server.

use super::COUNT_AT;
use super::batch::Action;
use super::view::Table;
use crate::hash::Digest;
use crate::layout::Cell;
use crate::plan::Limit;

/// The least of the cells that start at `bits`. A bit is a counter that sticks at 1.
#[inline(always)]
pub(super) fn least(cells: &[u8], bits: impl Iterator<Item = usize>, cell_bits: usize) -> u8 {
    let most = (1 << cell_bits) - 1;
    bits.fold(most, |least, bit| {
        least.min((cells[bit / 8] >> (bit % 8)) & most)
    })
}

pub(super) fn count_in(shard: &[u8]) -> u64 {
    u32::from_be_bytes(std::array::from_fn(|at| shard[COUNT_AT + at])).into()
}

/// A copy of one shard's cells.
pub(super) struct Segment {
    pub cells: Vec<u8>,
    pub used: u64,
    pub changed: bool,
}

impl Segment {
    /// Answers as far as the first new key that finds the segment full.
    pub fn apply(
        &mut self,
        (table, segment): (&Table, u64),
        digests: impl Iterator<Item = Digest>,
        action: Action,
        limit: Limit,
    ) -> Vec<bool> {
        let (locate, cell_bits) = (table.positions(segment), table.cell_bits());
        let mut bits = Vec::new();
        let answer = |digest| {
            locate(digest, &mut bits);
            let found = least(&self.cells, bits.iter().copied(), cell_bits) > 0;
            match (action, found) {
                (Action::Delete, true) => self.change(&bits, cell_bits, -1),
                (Action::Delete, false) | (Action::AddIfNew, true) => {}
                (_, false) if limit.is_passed_by(self.used) => return None,
                _ => self.change(&bits, cell_bits, 1),
            }
            Some(found == (action == Action::Delete))
        };
        digests.map_while(answer).collect()
    }

    #[inline(always)]
    fn change(&mut self, bits: &[usize], cell_bits: usize, step: i8) {
        let most = (1 << cell_bits) - 1;
        for bit in bits {
            let (byte, shift) = (&mut self.cells[bit / 8], bit % 8);
            let old: u8 = (*byte >> shift) & most;
            let new = old.saturating_add_signed(step * i8::from(old != most));
            *byte ^= (old ^ new) << shift;
            self.used = (self.used + u64::from(new > 0)).saturating_sub((old > 0).into());
            self.changed |= old != new;
        }
    }
}

/// The cells that are in use in any of the segments of `len` bytes that lie in `joined`.
pub fn count_united(joined: &[u8], cell: Cell, len: usize) -> u64 {
    let mut union = vec![0; len / 8];
    for segment in joined.chunks(len) {
        for (all, word) in union.iter_mut().zip(segment.as_chunks().0) {
            *all |= u64::from_le_bytes(*word);
        }
    }
    cell.count_used(&union)
}
