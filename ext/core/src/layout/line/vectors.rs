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
    type Places: Copy;
    /// A number below 16 for each word.
    type Lanes: Copy;

    /// Byte i, which is below 64, is the place in word i.
    fn places(self, bytes: u64) -> Self::Places;
    fn ones(self) -> Self::Lanes;

    /// The bits of `mask` at each place.
    fn read(self, line: &Line, places: Self::Places, mask: u8) -> Self::Lanes;
    /// Changes each word by its lane, moved to its place.
    fn write(self, line: &mut Line, places: Self::Places, change: Change, lanes: Self::Lanes);

    /// One in each lane that is from `low` to `high`, and zero in the others.
    fn within(self, lanes: Self::Lanes, low: u8, high: u8) -> Self::Lanes;
    fn all_odd(self, lanes: Self::Lanes) -> bool;
    fn count(self, lanes: Self::Lanes, value: u8) -> u64;
    fn least(self, lanes: Self::Lanes) -> u64;

    /// How many of the bits at the places are clear.
    #[inline(always)]
    fn count_clear(self, line: &Line, places: Self::Places) -> u64 {
        self.count(self.read(line, places, 1), 0)
    }
}
