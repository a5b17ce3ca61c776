//! The rule for older tables.
//!
//! A query probes every live table. An add goes to the target table, which is the newest, unless an
//! older live table has the key. A filter that renews keys is the exception: it adds a key of an
//! earlier period to the target too, and answers that it was not new. `write.lua` follows this rule.

use std::cmp::Reverse;

use super::Config;

/// How many periods' keys are live at one time.
pub const LIVE_PERIODS: usize = 3;

/// The rule as it stands in one period.
#[derive(Clone, Copy)]
pub struct ProbeOrder {
    pub period: i64,
    pub renews: bool,
}

impl ProbeOrder {
    /// For a kind with no window, whose tables are all of period 0.
    pub const TIMELESS: Self = Self {
        period: 0,
        renews: false,
    };

    /// Whether the keys in a table of `period` have yet to expire.
    #[inline(always)]
    pub fn is_live(self, period: i64) -> bool {
        self.period.abs_diff(period) < LIVE_PERIODS as u64
    }

    /// Whether an add has nothing left to do once it finds its key in a table of `period`.
    #[inline(always)]
    pub fn stops_if_found(self, period: i64) -> bool {
        !self.renews || period == self.period
    }
}

impl Config {
    pub fn probe_order(&self) -> ProbeOrder {
        ProbeOrder {
            period: self.period,
            renews: self.params.window.is_some_and(|it| it.renews),
        }
    }

    /// The indices of all the tables, in the order in which they are probed. Those that stop an add
    /// come before those that do not.
    pub fn newest_first(&self) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.tables.len()).collect();
        indices.sort_by_key(|&index| {
            let period = self.tables[index].period;
            Reverse((period <= self.period, period, index))
        });
        indices
    }

    /// The base table that the present period uses.
    pub fn base_table(&self) -> usize {
        self.period.rem_euclid(self.kind.base_tables as i64) as usize
    }

    /// The table that takes new keys. `None` until the base table has been emptied for the period.
    pub fn target_table(&self) -> Option<usize> {
        (self.tables[self.base_table()].period == self.period).then(|| self.newest_first()[0])
    }
}
