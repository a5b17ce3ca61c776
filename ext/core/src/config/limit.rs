//! The rule for being full.
//!
//! A table is full by its cells in use, not by its keys. That count stays right through unions,
//! deletions and other processes, and it alone decides the rate.

use crate::layout::{Shape, sizing};

/// With more cells than this in use, a table takes no new key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit(pub u64);

impl Limit {
    pub const NONE: Self = Self(u64::MAX);

    /// The last key that is taken leaves the rate at or under `rate`.
    pub fn for_rate(shape: &Shape, rate: f64) -> Self {
        Self(sizing::most_used_at(shape, rate).saturating_sub(shape.k().into()))
    }

    #[inline(always)]
    pub fn is_passed_by(self, used: u64) -> bool {
        used > self.0
    }

    /// Whether `more` cells can come into use at once. Those of one last key always could.
    pub fn has_room(self, shape: &Shape, used: u64, more: u64) -> bool {
        let before_last_key = (used + more).saturating_sub(shape.k().into());
        more == 0 || !self.is_passed_by(before_last_key)
    }

    /// How many more keys a table with `used` cells takes, even if all their cells are new.
    pub fn sure_room(self, shape: &Shape, used: u64) -> usize {
        let keys = |free: u64| (free / u64::from(shape.k())).saturating_add(1) as usize;
        self.0.checked_sub(used).map_or(0, keys)
    }

    /// The limit of each segment, where they are counted apart.
    pub fn per_segment(self, shape: &Shape) -> Self {
        Self(self.0 / shape.segments())
    }
}
