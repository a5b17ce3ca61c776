//! What a user asks of a filter.

use crate::hash::{Digest, Hash};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Fixed,
    Scalable,
    Counting,
    Expiring,
}

/// Up to `capacity` keys, false positives come at `error_rate` or less.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Promise {
    pub capacity: u64,
    pub error_rate: f64,
    pub refuses_when_full: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    pub kind: Kind,
    pub hash: Hash,
    pub seed: u64,
    /// `None` for a filter made from m and k.
    pub promise: Option<Promise>,
    /// Seconds, for an expiring filter. Otherwise 0.
    pub window: f64,
}

impl Params {
    pub(crate) fn check(&self) -> Result<()> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(Error::Argument(rule));
        require(
            match self.kind {
                Kind::Expiring => (1e-6..=1e12).contains(&self.window),
                _ => self.window == 0.0,
            },
            "window must be from 1e-6 to 1e12 seconds",
        )?;
        let Some(promise) = self.promise else {
            return require(self.kind == Kind::Fixed, "this kind needs a capacity");
        };
        require(promise.capacity > 0, "capacity must be at least 1")?;
        require(
            (1e-18..1.0).contains(&promise.error_rate),
            "error_rate must be at least 1e-18 and less than 1",
        )?;
        require(
            self.hash.is_xxh3(),
            "only hash: :xxh3 can keep an error_rate; give m and k to use another hash",
        )
    }

    #[inline(always)]
    pub(crate) fn digest(&self, key: &[u8]) -> Digest {
        Digest::of(key, self.hash, self.seed)
    }

    pub(crate) fn full(&self) -> Error {
        Error::Full {
            capacity: self.promise.map_or(0, |promise| promise.capacity),
        }
    }
}
