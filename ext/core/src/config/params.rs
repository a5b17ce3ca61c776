//! What a user asks of a filter.

use super::{Limit, TableSpec};
use crate::error::{Error, Result, require};
use crate::hash::{Hasher, KeyRules};
use crate::layout::{Cell, Shape, sizing};

/// What a new key does to a filter that has no room for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnFull {
    Raise,
    Continue,
    Grow,
}

/// Up to `capacity` keys, false positives come at `error_rate` or less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub capacity: u64,
    pub error_rate: f64,
    pub on_full: OnFull,
}

impl Target {
    /// One table that meets this target.
    pub fn table(self, cell: Cell) -> Result<TableSpec> {
        let shape = sizing::shape_for(cell, self.capacity, self.error_rate)?;
        let limit = match self.on_full {
            OnFull::Continue => Limit::NONE,
            _ => self.limit(&shape),
        };
        Ok(TableSpec::new(shape, limit))
    }

    /// Well past the capacity, and short of double the rate.
    pub fn limit(self, shape: &Shape) -> Limit {
        let rate = self.error_rate;
        Limit::for_rate(shape, (rate * FULL_RATE).min((1.0 + rate) / 2.0))
    }

    /// The same capacity at a part of the rate.
    pub fn share(self, part: f64) -> Self {
        let error_rate = self.error_rate * part;
        Self { error_rate, ..self }
    }
}

/// A full table's error rate, as a multiple of its target's.
pub const FULL_RATE: f64 = 1.7;

/// How a kind that forgets keeps its keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub seconds: f64,
    /// Whether adding a present key starts its life again.
    pub renews: bool,
}

/// Time is counted in periods of half a window.
impl Window {
    /// With a fraction, for a time within a period.
    pub fn periods_in(self, seconds: f64) -> f64 {
        seconds / (self.seconds / 2.0)
    }

    pub fn period_at(self, seconds: f64) -> i64 {
        self.periods_in(seconds).floor() as i64
    }

    pub fn start_of(self, period: i64) -> f64 {
        period as f64 * (self.seconds / 2.0)
    }

    pub fn end_of(self, period: i64) -> f64 {
        self.start_of(period.saturating_add(1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    pub hasher: Hasher,
    pub rules: KeyRules,
    /// `None` for a filter made from m and k.
    pub target: Option<Target>,
    pub window: Option<Window>,
}

impl Params {
    pub(super) fn check(&self) -> Result<()> {
        let check_rule = |holds, rule| require(holds, Error::Argument(rule));
        check_rule(
            self.window
                .is_none_or(|it| (1e-6..=1e12).contains(&it.seconds)),
            "window must be from 1e-6 to 1e12 seconds",
        )?;
        let Some(target) = self.target else {
            return Ok(());
        };
        check_rule(target.capacity > 0, "capacity must be at least 1")?;
        check_rule(
            (1e-18..1.0).contains(&target.error_rate),
            "error_rate must be at least 1e-18 and less than 1",
        )?;
        check_rule(
            self.hasher.hash.is_xxh3(),
            "only hash: :xxh3 can keep an error_rate; give m and k to use another hash",
        )
    }

    pub fn on_full(&self) -> OnFull {
        self.target.map_or(OnFull::Continue, |it| it.on_full)
    }

    /// The error for keys that a full filter refuses.
    pub fn full(&self, way_out: &'static str) -> Error {
        let capacity = self.target.map_or(0, |target| target.capacity);
        Error::Full { capacity, way_out }
    }
}
