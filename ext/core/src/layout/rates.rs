//! The maths between keys, cells in use and error rates, for any layout.
//!
//! Everything is a function of `hits`, the mean number of times that a cell was chosen:
//! k × keys / m.

use std::cell::RefCell;

use super::{Cell, Shape};

const REMEMBERED: usize = 64;

/// The expected share of cells in use.
pub fn fill(hits: f64) -> f64 {
    -(-hits).exp_m1()
}

impl Shape {
    /// The most `hits` that keep the rate at or under `rate`.
    pub(super) fn hits_at(&self, rate: f64) -> f64 {
        type Question = (Cell, u32, Option<u32>, f64);
        // The search is nearly all the cost of making a small filter, and does not depend on m.
        thread_local!(static KNOWN: RefCell<Vec<(Question, f64)>> = const { RefCell::new(Vec::new()) });
        let question = (self.cell(), self.k(), self.width(), rate);
        KNOWN.with_borrow_mut(|known| {
            if let Some(&(_, hits)) = known.iter().find(|it| it.0 == question) {
                return hits;
            }
            let hits = self.search_hits_at(rate);
            known.truncate(REMEMBERED - 1);
            known.insert(0, (question, hits));
            hits
        })
    }

    fn search_hits_at(&self, rate: f64) -> f64 {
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

    /// The `hits` that most likely put `used` cells in use. Infinite when all are.
    fn hits_behind(&self, used: u64) -> f64 {
        -(-(used.min(self.m()) as f64) / self.m() as f64).ln_1p()
    }

    /// The keys that most likely put `used` cells in use. Infinite when all are.
    pub fn keys_behind(&self, used: u64) -> f64 {
        self.hits_behind(used) * self.m() as f64 / f64::from(self.k())
    }

    /// The error rate with `used` cells in use.
    pub fn rate_with(&self, used: u64) -> f64 {
        match used < self.m() {
            true => self.rate(self.hits_behind(used)),
            false => 1.0,
        }
    }
}
