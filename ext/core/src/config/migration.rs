//! A change of a filter's tables. A kind says what it wants, and each place carries that out.

use super::{Config, Feature, NEVER, OnFull, TableSpec};
use crate::error::{Error, Result};

/// Where a table's cells come from. The number is that of a table in the earlier config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Kept(usize),
    Emptied(usize),
    New,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Migration {
    pub config: Config,
    /// One for each of the config's tables.
    pub sources: Vec<Source>,
}

impl Migration {
    /// Changes nothing yet.
    pub fn of(config: Config) -> Self {
        let sources = (0..config.tables.len()).map(Source::Kept).collect();
        Self { config, sources }
    }

    pub fn new_tables(&self) -> usize {
        self.sources.iter().filter(|&&it| it == Source::New).count()
    }

    pub fn adding(mut self, table: TableSpec) -> Self {
        self.config.tables.push(table);
        self.sources.push(Source::New);
        self
    }

    /// Drops those of the tables that growth has added for which `is_dropped` holds.
    pub fn dropping(mut self, is_dropped: impl Fn(&TableSpec) -> bool) -> Self {
        for index in (self.config.kind.base_tables..self.sources.len()).rev() {
            if is_dropped(&self.config.tables[index]) {
                self.config.tables.remove(index);
                self.sources.remove(index);
            }
        }
        self
    }

    /// For a filter whose base tables have been emptied.
    pub fn cleared(mut self) -> Self {
        if self.config.kind.has_window {
            (self.config.tables.iter_mut()).for_each(|table| table.period = NEVER);
        }
        self.with_bias(0).dropping(|_| true)
    }

    pub fn with_bias(mut self, bias: i64) -> Self {
        self.config.bias = bias;
        self
    }

    pub fn with_on_full(mut self, on_full: OnFull) -> Result<Self> {
        self.config.kind.require(Feature::Add)?;
        let unsized_ = Error::Unsupported("a filter made from m and k has no capacity to fill");
        self.config.params.target.as_mut().ok_or(unsized_)?.on_full = on_full;
        self.config.check().map(|()| self)
    }
}
