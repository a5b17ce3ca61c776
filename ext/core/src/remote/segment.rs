//! Keys against cells that have been fetched. `write.lua` does the same on the server.

use crate::config::Limit;
use crate::layout::Cell;

/// The least of the cells that start at `bits`. A bit is a counter that sticks at 1.
#[inline(always)]
pub(super) fn least(cells: &[u8], bits: impl Iterator<Item = usize>, cell_bits: usize) -> u8 {
    let most = (1 << cell_bits) - 1;
    bits.fold(most, |least, bit| {
        least.min((cells[bit / 8] >> (bit % 8)) & most)
    })
}

/// A copy of some or all of a shard's cells.
pub(super) struct Segment {
    pub cells: Vec<u8>,
    pub used: u64,
    cell_bits: usize,
}

impl Segment {
    /// `trace` starts with the shard's count.
    pub fn new(cells: &[u8], cell_bits: usize, trace: &[u8]) -> Self {
        Self {
            cells: cells.to_vec(),
            used: u32::from_be_bytes(std::array::from_fn(|at| trace[at])).into(),
            cell_bits,
        }
    }

    /// Adds one key, and returns whether it was new. A new key that finds no room has no answer.
    #[inline(always)]
    pub fn add(&mut self, bits: &[usize], only_if_new: bool, limit: Limit) -> Option<bool> {
        let is_new = least(&self.cells, bits.iter().copied(), self.cell_bits) == 0;
        if is_new && limit.is_passed_by(self.used) {
            return None;
        }
        let most = (1 << self.cell_bits) - 1;
        for bit in bits.iter().filter(|_| is_new || !only_if_new) {
            let (byte, shift) = (&mut self.cells[bit / 8], bit % 8);
            let count: u8 = (*byte >> shift) & most;
            *byte += u8::from(count != most) << shift;
            self.used += u64::from(count == 0);
        }
        Some(is_new)
    }
}

/// The cells that hold the keys of both.
pub fn united(cell: Cell, ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let words = ours.as_chunks().0.iter().zip(theirs.as_chunks().0);
    let unite =
        |(&ours, &theirs)| cell.united(u64::from_le_bytes(ours), u64::from_le_bytes(theirs));
    words.map(unite).flat_map(u64::to_le_bytes).collect()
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
