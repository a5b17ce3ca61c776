//! A change of a filter's tables. A kind says what it wants, and each place carries that out.

use super::{NEVER, OnFull, Plan, TableSpec};
use crate::error::{Error, Result};

/// Where a table's cells come from. The number is that of a table in the earlier plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Kept(usize),
    Emptied(usize),
    New,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reshape {
    pub plan: Plan,
    /// One for each of the plan's tables.
    pub sources: Vec<Source>,
}

impl Reshape {
    /// Changes nothing yet.
    pub fn of(plan: Plan) -> Self {
        let sources = (0..plan.tables.len()).map(Source::Kept).collect();
        Self { plan, sources }
    }

    pub fn new_tables(&self) -> usize {
        self.sources.iter().filter(|&&it| it == Source::New).count()
    }

    pub fn adding(mut self, table: TableSpec) -> Self {
        self.plan.tables.push(table);
        self.sources.push(Source::New);
        self
    }

    /// Drops those of the tables that growth has added for which `is_spent` holds.
    pub fn dropping(mut self, is_spent: impl Fn(&TableSpec) -> bool) -> Self {
        for index in (self.plan.kind.lasting..self.sources.len()).rev() {
            if is_spent(&self.plan.tables[index]) {
                self.plan.tables.remove(index);
                self.sources.remove(index);
            }
        }
        self
    }

    /// For a filter whose lasting tables have been emptied.
    pub fn cleared(mut self) -> Self {
        match self.plan.kind.has_window {
            true => (self.plan.tables.iter_mut()).for_each(|table| table.notes[0] = NEVER),
            false => self.plan.note = 0,
        }
        self.dropping(|_| true)
    }

    pub fn with_note(mut self, note: i64) -> Self {
        self.plan.note = note;
        self
    }

    pub fn with_on_full(mut self, on_full: OnFull) -> Result<Self> {
        let unsized_ = Error::Unsupported("a filter made from m and k has no capacity to fill");
        self.plan.params.promise.as_mut().ok_or(unsized_)?.on_full = on_full;
        self.plan.check().map(|()| self)
    }
}
