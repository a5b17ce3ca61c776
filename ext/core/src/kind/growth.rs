//! Growth (Almeida et al., 2007): layers of doubling size, whose error rates form a geometric
//! series that stays within a budget. New keys go to the newest layer.

use crate::Result;
use crate::config::{Config, FULL_RATE, Limit, OnFull, TableSpec, Target};
use crate::layout::{Cell, sizing};

/// Each layer's rate over that of the one before. Near 1, the first layers are large;
/// far from it, the later ones are.
const TIGHTENING: f64 = 0.85;

/// Growth goes on from at least this many keys. A smaller layer would be mostly its record.
const LEAST_BASE: u64 = 32;

/// The same for a filter that was meant to be large enough, where speed matters more than size.
const LEAST_BASE_BEYOND: u64 = 512;

/// A filter outgrows any machine long before this.
pub const MAX_LAYERS: usize = 64;

/// Layers whose rates sum to less than those of `target`, from number `first` of the series on.
pub struct Series {
    target: Target,
    first: usize,
    least_base: u64,
}

impl Series {
    /// For a filter that is nothing but layers.
    pub fn whole(target: Target) -> Self {
        Self {
            target,
            first: 0,
            least_base: LEAST_BASE,
        }
    }

    /// For the layers on top of a full table of `target`, which keep the whole under twice its rate.
    pub fn beyond(target: Target) -> Self {
        let target = target.share((1.99 - FULL_RATE) / TIGHTENING);
        Self {
            target,
            first: 1,
            least_base: LEAST_BASE_BEYOND,
        }
    }

    /// A union may have brought in layers of a shape that was there, and they use up the budget too.
    pub fn after(&self, layers: &[TableSpec]) -> Result<TableSpec> {
        let is_first_of_shape =
            |at: &usize| layers[..*at].iter().all(|it| it.shape != layers[*at].shape);
        let index = self.first + (0..layers.len()).filter(is_first_of_shape).count();
        let capacity = match (index, self.target.capacity) {
            (0, capacity) => capacity,
            (_, capacity) => {
                (capacity.max(self.least_base)).saturating_mul(2_u64.saturating_pow(index as u32))
            }
        };
        let planned = self.target.error_rate * (1.0 - TIGHTENING) * TIGHTENING.powi(index as i32);
        let rate = (self.rate_left_by(layers) * (1.0 - TIGHTENING)).clamp(planned / 1e4, planned);
        let shape = sizing::shape_for(Cell::Bit, capacity, rate)?;
        let limit = Limit::for_rate(&shape, rate * sizing::AIM);
        Ok(TableSpec::new(shape, limit))
    }

    /// Whether there would still be enough of the budget to grow on.
    pub fn can_afford(&self, layers: &[TableSpec]) -> bool {
        layers.len() < MAX_LAYERS && self.rate_left_by(layers) > self.rate_left_by(&[]) / 1000.0
    }

    fn rate_left_by(&self, layers: &[TableSpec]) -> f64 {
        let budget = self.target.error_rate * TIGHTENING.powi(self.first as i32);
        let most = |it: &TableSpec| it.limit.0.saturating_add(it.shape.k().into());
        (layers.iter()).fold(budget, |left, it| left - it.shape.rate_with(most(it)))
    }
}

/// The target of a filter that may grow, or the error of one that may not.
pub fn growth_target(config: &Config) -> Result<Target> {
    let way_out = "set on_full = :grow, or rebuild it with a larger capacity";
    let target = config.params.target.filter(|it| it.on_full == OnFull::Grow);
    target.ok_or(config.params.full(way_out))
}
