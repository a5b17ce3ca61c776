//! What the numbers of cells in use, one for each table, say about a filter.

use super::{Config, Feature, OnFull, TableSpec, Target};
use crate::layout::sizing::AIM;

impl Config {
    pub fn fill_ratio(&self, used: &[u64]) -> f64 {
        used.iter().sum::<u64>() as f64 / self.m() as f64
    }

    /// A kind that takes no keys was built for exactly its capacity and rate, unless it is empty.
    /// Returns that target, and 1 or 0 to scale it by.
    fn built_for(&self, used: &[u64]) -> Option<(Target, f64)> {
        let target = self.params.target.filter(|_| !self.kind.has(Feature::Add));
        target.zip(Some(f64::from(used.iter().any(|&it| it > 0))))
    }

    pub fn false_positive_rate(&self, used: &[u64]) -> f64 {
        if let Some((target, load)) = self.built_for(used) {
            return target.error_rate * AIM * load;
        }
        let rates = self
            .shapes()
            .zip(used)
            .map(|(it, &used)| it.rate_with(used));
        rates.fold(0.0, |sum, rate| sum + rate * (1.0 - sum))
    }

    /// The distinct keys, if no two tables share one. Infinite once the cells cannot tell.
    pub fn approximate_count(&self, used: &[u64]) -> f64 {
        if let Some((target, load)) = self.built_for(used) {
            return target.capacity as f64 * load;
        }
        let tables = self.shapes().zip(used);
        let keys: f64 = tables.map(|(shape, &used)| shape.keys_behind(used)).sum();
        (keys - self.bias as f64).max(0.0)
    }

    /// The keys of the present period over the capacity.
    pub fn load_factor(&self, used: &[u64]) -> Option<f64> {
        if let Some((_, load)) = self.built_for(used) {
            return Some(load);
        }
        let keys = |(table, used): (&TableSpec, u64)| table.shape.keys_behind(used);
        let keys = self.present(used).map(keys).fold(0.0, |sum, it| sum + it);
        (self.params.target).map(|target| keys / target.capacity as f64)
    }

    /// Whether a new key would be refused, or the rate is broken or about to be.
    pub fn is_full(&self, used: &[u64]) -> bool {
        let is_full = |(table, used)| self.threshold_of(table).is_passed_by(used);
        match self.params.target {
            _ if self.built_for(used).is_some() => false,
            // Growth cannot undo what `OnFull::Continue` did before it.
            Some(it) if it.on_full == OnFull::Grow => {
                self.false_positive_rate(used) > 2.0 * it.error_rate
            }
            _ => self.present(used).last().is_some_and(is_full),
        }
    }

    /// Whether a filter that refuses keys has been made to take more than it would.
    pub fn is_overfull(&self, used: &[u64]) -> bool {
        let is_over =
            |(table, &used): (&TableSpec, _)| !self.limit_of(table).has_room(&table.shape, 0, used);
        self.params.on_full() == OnFull::Raise && self.tables.iter().zip(used).any(is_over)
    }

    fn present(&self, used: &[u64]) -> impl Iterator<Item = (&TableSpec, u64)> {
        let tables = self.tables.iter().zip(used.iter().copied());
        tables.filter(|(table, _)| table.period == self.period)
    }
}
