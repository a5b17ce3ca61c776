//! All that is known of a filter but its cells. A plan costs no memory.

mod limit;
mod params;
mod statistics;

use std::ops::Range;

pub use limit::Limit;
pub use params::{Params, Promise};

use crate::error::{Error, Result, require};
use crate::hash::{Hash, Hasher, KeyRules};
use crate::layout::{Cell, Shape};

/// 256 KiB stays in the L2 cache between being copied, counted and checksummed.
const SPAN_WORDS: usize = 32 << 10;

/// What the lower layers need to know of a kind of filter. Each file in `kind` has one.
#[derive(Debug)]
pub struct Blueprint {
    pub name: &'static str,
    /// Stands for the kind in a stored filter.
    pub code: u8,
    pub cell: Cell,
    pub has_window: bool,
    /// Whether two filters of this kind can be combined and compared as sets.
    pub combines: bool,
    /// The tables of a new filter, and its note.
    pub start: fn(Promise) -> Result<(Vec<TableSpec>, i64)>,
    /// Whether this kind can work with a plan that was read from outside.
    pub accepts: fn(&Plan) -> bool,
}

impl PartialEq for Blueprint {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableSpec {
    pub shape: Shape,
    pub limit: Limit,
    /// What the kind stores about this table. No one else reads them.
    pub notes: [i64; 3],
}

impl TableSpec {
    pub fn new(shape: Shape, limit: Limit) -> Self {
        let notes = [0; 3];
        Self {
            shape,
            limit,
            notes,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub kind: &'static Blueprint,
    pub params: Params,
    /// Never empty.
    pub(crate) tables: Vec<TableSpec>,
    /// What the kind stores about the whole filter. No one else reads it.
    pub(crate) note: i64,
}

/// A short stretch of one table. Long work goes span by span, so that it can stop in between.
#[derive(Clone)]
pub struct Span {
    pub table: usize,
    pub words: Range<usize>,
}

/// Cuts a table of `len` words into spans.
pub fn span_ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..len).step_by(SPAN_WORDS);
    starts.map(move |start| start..len.min(start + SPAN_WORDS))
}

impl Plan {
    /// Sized to keep `promise`.
    pub fn sized(
        kind: &'static Blueprint,
        promise: Promise,
        seed: u64,
        window: Option<f64>,
    ) -> Result<Self> {
        let hash = Hash::xxh3_for(promise.error_rate);
        let params = Params {
            hasher: Hasher { hash, seed },
            rules: KeyRules::NONE,
            promise: Some(promise),
            window,
        };
        params.check()?;
        let (tables, note) = (kind.start)(promise)?;
        Self::checked(kind, params, tables, note)
    }

    pub(crate) fn checked(
        kind: &'static Blueprint,
        params: Params,
        tables: Vec<TableSpec>,
        note: i64,
    ) -> Result<Self> {
        params.check()?;
        let complete = !tables.is_empty() && params.window.is_some() == kind.has_window;
        let plan = Self {
            kind,
            params,
            tables,
            note,
        };
        let unsuited = Error::Argument("its tables or its window do not suit its kind");
        require(complete && (kind.accepts)(&plan), unsuited)?;
        Ok(plan)
    }

    /// The cells in all the tables.
    pub fn m(&self) -> u64 {
        self.shapes().map(Shape::m).sum()
    }

    /// The cells that a new key sets.
    pub fn k(&self) -> u32 {
        self.tables[self.tables.len() - 1].shape.k()
    }

    pub fn bytes(&self) -> u64 {
        self.shapes().map(Shape::bytes).sum()
    }

    pub(crate) fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.tables.iter().map(|table| &table.shape)
    }

    /// Covers every word of every table, in order.
    pub fn spans(&self) -> impl Iterator<Item = Span> + use<> {
        let lengths: Vec<_> = self.shapes().map(Shape::words).collect();
        let spans_of = |(table, len)| span_ranges(len).map(move |words| Span { table, words });
        lengths.into_iter().enumerate().flat_map(spans_of)
    }

    /// Whether the two can be combined and compared as sets.
    pub fn check_combines_with(&self, other: &Self) -> Result<()> {
        self.check_alike(other)?;
        let cause =
            "scalable, counting and expiring filters cannot be combined or compared as sets";
        require(self.kind.combines, Error::Incompatible(cause))
    }

    /// Whether each key has the same cells in both. If not, the error says what differs.
    pub fn check_alike(&self, other: &Self) -> Result<()> {
        let (ours, theirs) = (&self.params, &other.params);
        let cause = if self.kind != other.kind || ours.window != theirs.window {
            "the filters are of different kinds"
        } else if !self.shapes().eq(other.shapes()) {
            "the filters differ in size (m), k or layout"
        } else if ours.hasher.hash != theirs.hasher.hash {
            "the filters have different hashes"
        } else if ours.hasher.seed != theirs.hasher.seed {
            "the filters have different seeds"
        } else {
            return Ok(());
        };
        Err(Error::Incompatible(cause))
    }
}
