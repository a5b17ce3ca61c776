//! What the numbers of cells in use, one for each table, say about a filter.

use super::Plan;

impl Plan {
    pub fn fill_ratio(&self, used: &[u64]) -> f64 {
        used.iter().sum::<u64>() as f64 / self.m() as f64
    }

    pub fn false_positive_rate(&self, used: &[u64]) -> f64 {
        let rates = self
            .shapes()
            .zip(used)
            .map(|(it, &used)| it.rate_with(used));
        rates.fold(0.0, |sum, rate| sum + rate * (1.0 - sum))
    }

    /// The distinct keys, if no two tables share one. Infinite once the cells cannot tell.
    pub fn approximate_count(&self, used: &[u64]) -> f64 {
        let tables = self.shapes().zip(used);
        tables.map(|(shape, &used)| shape.keys_behind(used)).sum()
    }
}
