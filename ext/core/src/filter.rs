//! A filter of any kind: its parameters and its tables.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::calls::Calls;
use crate::kinds::calls_for;
use crate::params::{Kind, Params};
use crate::plan::Plan;
use crate::storage::{Storage, check_fits};
use crate::table::Table;
use crate::{Error, Result};

pub struct Filter {
    pub(crate) params: Params,
    pub(crate) calls: Calls,
    /// Never empty.
    pub(crate) tables: Vec<Table>,
    /// Atomic because queries, which may run in parallel, also move time forward.
    pub(crate) latest_period: AtomicI64,
}

/// What adding a key that is present does. Only a counting filter can tell the difference.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Count,
    Ignore,
}

impl Filter {
    pub fn empty(plan: &Plan) -> Result<Self> {
        check_fits(plan.bytes())?;
        let tables = plan.tables.iter().map(|&spec| Table::empty(spec));
        Ok(Self::from_tables(plan, tables.collect::<Result<_>>()?))
    }

    pub(crate) fn from_tables(plan: &Plan, tables: Vec<Table>) -> Self {
        Self {
            params: plan.params,
            calls: calls_for(&plan.params, &tables[0].spec.shape),
            tables,
            latest_period: plan.latest_period.into(),
        }
    }

    #[inline(always)]
    pub fn params(&self) -> &Params {
        &self.params
    }

    pub fn plan(&self) -> Plan {
        Plan {
            params: self.params,
            tables: self.tables.iter().map(|table| table.spec).collect(),
            latest_period: self.latest_period.load(Relaxed),
        }
    }

    /// Changes when a scalable filter grows.
    #[inline(always)]
    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    /// The memory that the cells take in this process alone, so none for a mapped file.
    pub fn private_bytes(&self) -> u64 {
        let bytes = |table: &Table| match table.storage {
            Storage::Private(_) => table.spec.shape.bytes(),
            Storage::Shared(_) => 0,
        };
        self.tables.iter().map(bytes).sum()
    }

    /// Why a table would not take a key.
    #[cold]
    pub(crate) fn refusal(&self) -> Error {
        self.tables[0]
            .check_writable()
            .err()
            .unwrap_or(self.params.full())
    }

    pub fn clear(&mut self) -> Result<()> {
        if self.params.kind == Kind::Scalable {
            self.tables.truncate(1);
        }
        self.tables.iter_mut().try_for_each(Table::clear)
    }
}
