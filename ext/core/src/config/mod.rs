//! All that is known of a filter but its cells. A config costs no memory.

mod descriptor;
mod limit;
mod migration;
mod params;
mod probe_order;
mod statistics;

use std::ops::Range;

pub use descriptor::{Feature, KindDescriptor};
pub use limit::Limit;
pub use migration::{Migration, Source};
pub use params::{FULL_RATE, OnFull, Params, Target, Window};
pub use probe_order::{LIVE_PERIODS, ProbeOrder};

use crate::error::{Error, Result, require};
use crate::hash::{Hasher, KeyRules};
use crate::layout::Shape;

/// The period of a table that has held nothing, and of a filter that has seen no clock.
pub const NEVER: i64 = i64::MIN;

/// 256 KiB stays in the L2 cache between being copied, counted and checksummed.
const SPAN_WORDS: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableSpec {
    pub shape: Shape,
    pub limit: Limit,
    /// The period whose keys it holds, or 0 in a kind with no window.
    pub period: i64,
}

impl TableSpec {
    pub fn new(shape: Shape, limit: Limit) -> Self {
        Self {
            shape,
            limit,
            period: 0,
        }
    }
}

/// How an expiring filter's time relates to a clock. `kind/timeline.rs` keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StoredClock {
    /// The filter's time less the system's, or less that of the caller's clock.
    pub offset: f64,
    /// Inverts the guess, from the size of the time, of whether the clock shows Unix time.
    pub inverts_guess: bool,
    /// The filter's time when the machine started, and which start that was. Zeros if unknown.
    pub boot_time: f64,
    pub boot_id: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub kind: &'static KindDescriptor,
    pub params: Params,
    /// Never empty.
    pub(crate) tables: Vec<TableSpec>,
    /// The period that new keys belong to, or 0 in a kind with no window.
    pub(crate) period: i64,
    pub(crate) clock: StoredClock,
    /// How many keys the bits suggest that no one added. Only an intersection adds bias, from bits
    /// that two filters have in common by chance.
    pub(crate) bias: i64,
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

impl Config {
    /// Sized to meet `target`.
    pub fn sized(
        kind: &'static KindDescriptor,
        target: Target,
        seed: u64,
        window: Option<Window>,
    ) -> Result<Self> {
        let hash = (kind.hash_for)(target.error_rate);
        let params = Params {
            hasher: Hasher { hash, seed },
            rules: KeyRules::NONE,
            target: Some(target),
            window,
        };
        params.check()?;
        Self::checked(kind, params, (kind.first_tables)(target)?)
    }

    pub(crate) fn checked(
        kind: &'static KindDescriptor,
        params: Params,
        tables: Vec<TableSpec>,
    ) -> Result<Self> {
        let config = Self {
            kind,
            params,
            tables,
            period: if kind.has_window { NEVER } else { 0 },
            clock: StoredClock::default(),
            bias: 0,
        };
        config.check().map(|()| config)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { kind, params, .. } = self;
        params.check()?;
        require(
            kind.on_full.contains(&params.on_full()),
            Error::Argument(match kind.always_grows() {
                true => "a scalable filter always grows, so its on_full is :grow",
                false => "a counting filter cannot grow; rebuild it with a larger capacity",
            }),
        )?;
        let complete = self.tables.len() >= kind.base_tables
            && (params.target.is_some() || self.tables.len() == 1)
            && params.window.is_some() == kind.has_window
            && (kind.has_window || self.tables.iter().all(|table| table.period == 0));
        let unsuited = Error::Argument("its tables or its window do not suit its kind");
        require(complete && (kind.accepts)(self), unsuited)
    }

    pub fn with_rules(mut self, rules: KeyRules) -> Self {
        self.params.rules = rules;
        self
    }

    /// The migration that lets a new key in, or the error of a full filter.
    pub fn make_room(self) -> Result<Migration> {
        (self.kind.make_room)(self)
    }

    /// As `make_room`, at a `period` that may be later than the config's. That period has its table
    /// already if a `clear` was cut short.
    pub fn make_room_in(mut self, period: i64) -> Result<Migration> {
        let has_moved_on = std::mem::replace(&mut self.period, period) != period;
        match has_moved_on && self.target_table().is_some() {
            true => Ok(Migration::of(self)),
            false => self.make_room(),
        }
    }

    pub fn tables(&self) -> &[TableSpec] {
        &self.tables
    }

    /// Where a table counts as full, even if the filter is told to continue.
    pub fn threshold_of(&self, table: &TableSpec) -> Limit {
        match self.params.target {
            Some(target) if table.limit == Limit::NONE => {
                (target.share(1.0 / self.kind.base_tables as f64)).limit(&table.shape)
            }
            _ => table.limit,
        }
    }

    /// Where a table stops taking new keys. Its own limit was set before any change of `on_full`.
    pub fn limit_of(&self, table: &TableSpec) -> Limit {
        match self.params.on_full() {
            OnFull::Continue => Limit::NONE,
            _ => self.threshold_of(table),
        }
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

    /// Whether one can take in the keys of the other. If not, the error says what differs.
    pub fn check_unites_with(&self, other: &Self) -> Result<()> {
        self.kind.require(Feature::Merge)?;
        other.kind.require(Feature::Merge)?;
        self.check_same_kind_and_rules(other)?;
        let (ours, theirs) = (self.params.hasher, other.params.hasher);
        let cause = if self.tables[0].shape != other.tables[0].shape {
            "the filters differ in size (m), k or layout; make both with the same capacity and \
             error_rate, or the same m and k"
        } else if ours.hash != theirs.hash {
            "the filters have different hashes; make both with the same hash and error_rate"
        } else if ours.seed != theirs.seed {
            "the filters have different seeds; make both with the same seed"
        } else {
            return Ok(());
        };
        Err(Error::Incompatible(cause))
    }

    /// Whether both have one table, in which each key has the same cells.
    pub fn check_compares_with(&self, other: &Self) -> Result<()> {
        self.check_unites_with(other)?;
        let cause = "scalable filters, and others that have grown, cannot be intersected or \
                     compared as sets; make both with a capacity that holds all their keys";
        let single = self.tables.len() + other.tables.len() == 2 && !self.kind.always_grows();
        require(single, Error::Incompatible(cause))
    }

    /// Whether each key has the same cells in both.
    pub fn is_alike(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.params, &other.params);
        self.check_same_kind_and_rules(other).is_ok()
            && (ours.hasher, ours.window) == (theirs.hasher, theirs.window)
            && self.shapes().eq(other.shapes())
    }

    /// Whether one can replace the other while keys are on their way to it.
    pub fn check_same_kind_and_rules(&self, other: &Self) -> Result<()> {
        let differ = |cause| Error::Incompatible(cause);
        require(
            self.kind == other.kind,
            differ("the filters are of different kinds; make both of one class"),
        )?;
        require(
            self.params.rules == other.params.rules,
            differ("the filters differ in ignore_case or trim; make both with the same"),
        )
    }
}
