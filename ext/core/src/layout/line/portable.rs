//! A word at a time, for any processor.

use std::array::from_fn;

use super::Line;
use super::vectors::{Change, Vectors};

#[derive(Clone, Copy)]
pub struct Portable;

impl Vectors for Portable {
    type Positions = [u8; 8];
    type Lanes = [u64; 8];

    #[inline(always)]
    fn positions(self, bytes: u64) -> Self::Positions {
        bytes.to_le_bytes()
    }

    #[inline(always)]
    fn ones(self) -> Self::Lanes {
        [1; 8]
    }

    #[inline(always)]
    fn read(self, line: &Line, positions: Self::Positions, mask: u8) -> Self::Lanes {
        from_fn(|at| (line[at] >> (positions[at] % 64)) & u64::from(mask))
    }

    #[inline(always)]
    fn write(
        self,
        line: &mut Line,
        positions: Self::Positions,
        change: Change,
        lanes: Self::Lanes,
    ) {
        for (at, word) in line.iter_mut().enumerate() {
            let amount = lanes[at] << (positions[at] % 64);
            match change {
                Change::Or => *word |= amount,
                Change::Add => *word += amount,
                Change::Subtract => *word -= amount,
            }
        }
    }

    #[inline(always)]
    fn within(self, lanes: Self::Lanes, low: u8, high: u8) -> Self::Lanes {
        from_fn(|at| (low.into()..=high.into()).contains(&lanes[at]).into())
    }

    #[inline(always)]
    fn all_odd(self, lanes: Self::Lanes) -> bool {
        lanes.iter().fold(1, |all, lane| all & lane) == 1
    }

    #[inline(always)]
    fn count(self, lanes: Self::Lanes, value: u8) -> u64 {
        lanes.iter().filter(|&&lane| lane == value.into()).count() as u64
    }

    #[inline(always)]
    fn least(self, lanes: Self::Lanes) -> u64 {
        lanes.into_iter().fold(u64::MAX, u64::min)
    }
}
