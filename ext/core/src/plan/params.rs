//! What a user asks of a filter.

use super::{Limit, TableSpec};
use crate::error::{Error, Result, require};
use crate::hash::{Hasher, KeyRules};
use crate::layout::{Cell, sizing};

/// Up to `capacity` keys, false positives come at `error_rate` or less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Promise {
    pub capacity: u64,
    pub error_rate: f64,
    pub refuses_when_full: bool,
}

impl Promise {
    /// One table that keeps this promise.
    pub fn table(self, cell: Cell) -> Result<TableSpec> {
        let shape = sizing::shape_for(cell, self.capacity, self.error_rate)?;
        let limit = match self.refuses_when_full {
            true => Limit::for_promised_rate(&shape, self.error_rate),
            false => Limit::NONE,
        };
        Ok(TableSpec::new(shape, limit))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    pub hasher: Hasher,
    pub rules: KeyRules,
    /// `None` for a filter made from m and k.
    pub promise: Option<Promise>,
    /// Seconds, for a kind that forgets.
    pub window: Option<f64>,
}

impl Params {
    pub(super) fn check(&self) -> Result<()> {
        let insist = |holds, rule| require(holds, Error::Argument(rule));
        insist(
            self.window.is_none_or(|it| (1e-6..=1e12).contains(&it)),
            "window must be from 1e-6 to 1e12 seconds",
        )?;
        let Some(promise) = self.promise else {
            return Ok(());
        };
        insist(promise.capacity > 0, "capacity must be at least 1")?;
        insist(
            (1e-18..1.0).contains(&promise.error_rate),
            "error_rate must be at least 1e-18 and less than 1",
        )?;
        insist(
            self.hasher.hash.is_xxh3(),
            "only hash: :xxh3 can keep an error_rate; give m and k to use another hash",
        )
    }

    /// The error for a new key that a full filter refuses.
    pub fn full(&self) -> Error {
        let capacity = self.promise.map_or(0, |promise| promise.capacity);
        Error::Full { capacity }
    }
}
