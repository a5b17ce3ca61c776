//! What the cells in use say about a filter.

use crate::filter::Filter;
use crate::params::Kind;
use crate::plan::Plan;
use crate::rates::{Layout, hits_behind};
use crate::shape::Shape;
use crate::table::Table;

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub fill_ratio: f64,
    pub false_positive_rate: f64,
}

fn keys_behind(shape: &Shape, used: u64) -> f64 {
    hits_behind(used, shape.m) * shape.m as f64 / f64::from(shape.k)
}

impl Plan {
    /// The statistics when the tables have these numbers of cells in use.
    pub fn statistics(&self, used: &[u64]) -> Statistics {
        let mut rate = 0.0;
        for (table, &used) in self.tables.iter().zip(used) {
            let shape = &table.shape;
            let of_table = match used {
                _ if used >= shape.m => 1.0,
                _ => Layout::of(shape).rate(hits_behind(used, shape.m)),
            };
            rate += of_table * (1.0 - rate);
        }
        Statistics {
            fill_ratio: used.iter().sum::<u64>() as f64 / self.m() as f64,
            false_positive_rate: rate,
        }
    }

    /// The distinct keys behind these numbers of cells in use, if no two tables share a key.
    pub fn approximate_count(&self, used: &[u64]) -> u64 {
        let tables = self.tables.iter().zip(used);
        let keys = tables.map(|(table, &used)| keys_behind(&table.shape, used));
        keys.sum::<f64>().round() as u64
    }
}

impl Filter {
    /// The cells in use in each table. An expired table has none.
    pub fn used(&self) -> Vec<u64> {
        let used = |table: &Table| u64::from(self.is_live(table)) * table.storage.used();
        self.tables.iter().map(used).collect()
    }

    pub fn approximate_count(&self) -> u64 {
        let used = match self.params.kind {
            // A renewed key has the same bits in several tables, and counts once.
            Kind::Expiring => vec![self.used_in_any_live_table()],
            _ => self.used(),
        };
        self.plan().approximate_count(&used)
    }

    fn used_in_any_live_table(&self) -> u64 {
        let live: Vec<_> = self.tables.iter().filter(|it| self.is_live(it)).collect();
        let union = |at| live.iter().fold(0, |bits, it| bits | it.storage.word(at));
        let words = 0..self.tables[0].spec.shape.words() as u64;
        words.map(|at| u64::from(union(at).count_ones())).sum()
    }
}
