//! All that a probe asks of a processor.

use super::Line;

#[derive(Clone, Copy)]
pub enum Change {
    Or,
    Add,
    Subtract,
}

/// Works on one cell in each of a line's eight words. No cell crosses a byte.
pub trait Vectors: Copy {
    /// Where each cell starts in its word.
    type Positions: Copy;
    /// A number below 16 for each word.
    type Lanes: Copy;

    /// Byte i, which is below 64, is the position in word i.
    fn positions(self, bytes: u64) -> Self::Positions;
    fn ones(self) -> Self::Lanes;

    /// The bits of `mask` at each position.
    fn read(self, line: &Line, positions: Self::Positions, mask: u8) -> Self::Lanes;
    /// Changes each word by its lane, moved to its position.
    fn write(self, line: &mut Line, positions: Self::Positions, change: Change, lanes: Self::Lanes);

    /// One in each lane that is from `low` to `high`, and zero in the others.
    fn within(self, lanes: Self::Lanes, low: u8, high: u8) -> Self::Lanes;
    fn all_odd(self, lanes: Self::Lanes) -> bool;
    fn count(self, lanes: Self::Lanes, value: u8) -> u64;
    fn least(self, lanes: Self::Lanes) -> u64;

    /// How many of the bits at the positions are clear.
    #[inline(always)]
    fn count_clear(self, line: &Line, positions: Self::Positions) -> u64 {
        self.count(self.read(line, positions, 1), 0)
    }
}
