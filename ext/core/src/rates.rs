//! The maths of error rates, apart from any probing.
//!
//! Everything is a function of `hits`, the mean number of times that a cell was chosen:
//! k × keys / m.

use crate::shape::{Cell, Shape};

/// What the rate depends on besides `hits`.
#[derive(Clone, Copy)]
pub struct Layout {
    pub cell: Cell,
    pub k: u32,
    pub width: u32,
}

impl Layout {
    pub fn of(shape: &Shape) -> Self {
        Self {
            cell: shape.cell,
            k: shape.k,
            width: shape.width,
        }
    }

    pub fn rate(self, hits: f64) -> f64 {
        let classic = fill(hits).powi(self.k as i32);
        match self.k.checked_div(self.width) {
            // Uneven blocks only raise the rate, so the classic one bounds rounding errors.
            Some(blocks) => self
                .block_rate(hits)
                .powi(blocks as i32)
                .clamp(classic, 1.0),
            None => classic,
        }
    }

    /// A block holds a Poisson number J of keys, and each word then matches with chance
    /// 1 - q^J. This is the mean of (1 - q^J)^width, expanded by the binomial theorem.
    fn block_rate(self, hits: f64) -> f64 {
        let cells = self.cell.per_word() as f64;
        let q = 1.0 - 1.0 / cells;
        let (mut sum, mut coefficient) = (0.0, 1.0);
        for term in 1..=self.width {
            coefficient *= -f64::from(self.width + 1 - term) / f64::from(term);
            sum += coefficient * (-hits * cells * (1.0 - q.powi(term as i32))).exp_m1();
        }
        sum
    }

    /// The most `hits` that keep the rate at or under `rate`.
    pub fn hits_at(self, rate: f64) -> f64 {
        let (mut low, mut high) = (1e-20_f64, 64.0);
        for _ in 0..40 {
            let middle = (low * high).sqrt();
            if self.rate(middle) <= rate {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }
}

/// The expected share of cells in use.
pub fn fill(hits: f64) -> f64 {
    -(-hits).exp_m1()
}

/// The `hits` that most likely put `used` of `m` cells in use. Finite even when all are.
pub fn hits_behind(used: u64, m: u64) -> f64 {
    let used = (used as f64).min(m as f64 - 0.5);
    -(-used / m as f64).ln_1p()
}
