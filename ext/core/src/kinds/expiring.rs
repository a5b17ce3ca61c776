//! A filter that forgets. Time is cut into periods of half a window, and each of three tables
//! holds one period's keys. So a key lives for the rest of its period and two more.

use std::sync::atomic::Ordering::Relaxed;

use super::Rules;
use crate::cpu::Cpu;
use crate::filter::{Filter, Repeats};
use crate::hash::Digest;
use crate::params::{Kind, Promise};
use crate::shape::Cell;
use crate::table::{Table, TableSpec};
use crate::{Error, Result};

pub const GENERATIONS: usize = 3;

/// The period of a table that has held nothing, and of a filter that has seen no clock.
const NEVER: i64 = i64::MIN;

pub struct Expiring;

/// A whole window's keys may come in one burst, so each table has the full capacity.
pub fn generations(promise: Promise) -> Result<Vec<TableSpec>> {
    let share = Promise {
        error_rate: promise.error_rate / GENERATIONS as f64,
        ..promise
    };
    let table = TableSpec {
        period: NEVER,
        ..share.table(Cell::Bit)?
    };
    Ok(vec![table; GENERATIONS])
}

impl Rules for Expiring {
    type Key<'a> = Digest;

    #[inline(always)]
    fn prefetch(filter: &Filter, digest: Digest) {
        for table in &filter.tables {
            if filter.is_live(table) {
                table.prefetch(digest);
            }
        }
    }

    #[inline(always)]
    fn contains(filter: &Filter, cpu: Cpu, digest: Digest) -> bool {
        for table in &filter.tables {
            if filter.is_live(table) && table.contains(cpu, digest) {
                return true;
            }
        }
        false
    }

    /// A key that is present goes into the current table too, which renews its life.
    #[inline(always)]
    fn add(filter: &mut Filter, cpu: Cpu, digest: Digest, _: Repeats) -> Result<bool> {
        let now = *filter.latest_period.get_mut();
        let current = now.rem_euclid(GENERATIONS as i64) as usize;
        if filter.tables[current].spec.period != now {
            filter.tables[current].clear()?;
            filter.tables[current].spec.period = now;
        }
        let answer = filter.tables[current].insert(cpu, digest);
        let mut new = answer.ok_or_else(|| filter.refusal())?;
        for table in &filter.tables {
            if table.spec.period != now && filter.is_live(table) {
                new &= !table.contains(cpu, digest);
            }
        }
        Ok(new)
    }
}

impl Filter {
    /// Tells an expiring filter the time. Time never goes back, so no expired key returns.
    pub fn advance_to(&self, seconds: f64) -> Result<()> {
        if self.params.kind != Kind::Expiring {
            return Ok(());
        }
        let period = (seconds / (self.params.window / 2.0)).floor();
        if !(-9e18..9e18).contains(&period) {
            return Err(Error::Argument("the clock must give a finite time"));
        }
        if period as i64 > self.latest_period.load(Relaxed) {
            self.latest_period.fetch_max(period as i64, Relaxed);
        }
        Ok(())
    }

    /// Whether a table's keys still count. In the other kinds they always do.
    #[inline(always)]
    pub(crate) fn is_live(&self, table: &Table) -> bool {
        let now = self.latest_period.load(Relaxed);
        now.abs_diff(table.spec.period) < GENERATIONS as u64
    }
}
