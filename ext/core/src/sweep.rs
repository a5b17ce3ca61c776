//! Work on whole filters, cut into short spans so that a caller can pause between them.

use std::ops::Range;

use crate::cpu::accelerated;
use crate::filter::Filter;
use crate::params::Kind;
use crate::plan::Plan;
use crate::shape::Cell;
use crate::storage::{Storage, as_bytes};
use crate::table::Table;
use crate::{Error, Result};

/// 256 KiB stays in the L2 cache between being copied, counted and checksummed.
const SPAN_WORDS: usize = 32 << 10;

#[derive(Clone)]
pub struct Span {
    pub(crate) table: usize,
    pub(crate) words: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    /// On an empty filter of any kind, this is a copy.
    Union,
    Intersection,
}

/// The bits that only one of two filters has.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Overlap {
    pub only_ours: u64,
    pub only_theirs: u64,
}

impl Plan {
    /// Covers every word of every table, in order.
    pub fn spans(&self) -> impl Iterator<Item = Span> + use<> {
        let lengths: Vec<_> = self.tables.iter().map(|it| it.shape.words()).collect();
        lengths.into_iter().enumerate().flat_map(|(table, len)| {
            (0..len).step_by(SPAN_WORDS).map(move |start| Span {
                table,
                words: start..len.min(start + SPAN_WORDS),
            })
        })
    }

    /// Whether each key has the same cells in both. If not, the error says what differs.
    pub fn check_alike(&self, other: &Self) -> Result<()> {
        let shapes = |plan: &Self| plan.tables.iter().map(|it| it.shape).collect::<Vec<_>>();
        let (ours, theirs) = (&self.params, &other.params);
        let cause = if ours.kind != theirs.kind || ours.window != theirs.window {
            "the filters are of different kinds"
        } else if shapes(self) != shapes(other) {
            "the filters differ in size (m), k or layout"
        } else if ours.hash != theirs.hash {
            "the filters have different hashes"
        } else if ours.seed != theirs.seed {
            "the filters have different seeds"
        } else {
            return Ok(());
        };
        Err(Error::Incompatible(cause))
    }

    /// Whether the two can be combined and compared as sets.
    pub fn check_compatible(&self, other: &Self) -> Result<()> {
        self.check_alike(other)?;
        (self.params.kind == Kind::Fixed)
            .then_some(())
            .ok_or(Error::Incompatible(
                "scalable, counting and expiring filters cannot be combined or compared as sets",
            ))
    }
}

impl Filter {
    fn table_of(&self, span: &Span) -> Result<&Table> {
        let table = self.tables.get(span.table);
        let table = table.filter(|it| span.words.end <= it.spec.shape.words());
        table.ok_or(Error::ClearedMeanwhile)
    }

    pub(crate) fn words<'a>(&'a self, span: &Span, scratch: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        let storage = &self.table_of(span)?.storage;
        Ok(storage.snapshot(span.words.clone(), scratch))
    }

    pub fn first_table_bytes(&self, words: Range<usize>) -> Result<Vec<u8>> {
        let span = Span { table: 0, words };
        Ok(as_bytes(self.words(&span, &mut Vec::new())?).to_vec())
    }

    /// Combines one span of `other`, which is alike, into this filter.
    pub fn combine(&mut self, how: Combine, other: &Self, span: &Span) -> Result<()> {
        let mut scratch = Vec::new();
        let theirs = other.words(span, &mut scratch)?;
        self.table_of(span)?;
        let table = &mut self.tables[span.table];
        if let (Storage::Shared(shared), Combine::Union) = (&table.storage, how) {
            return shared.unite(span.words.start, theirs);
        }
        let (shape, private) = table.private_mut()?;
        let ours = &mut private.words_mut()[span.words.clone()];
        let (before, after) = accelerated(
            #[inline(always)]
            |_| match how {
                Combine::Union => update(shape.cell, ours, theirs, |a, b| a | b),
                Combine::Intersection => update(shape.cell, ours, theirs, |a, b| a & b),
            },
        );
        private.used = private.used + after - before;
        Ok(())
    }

    /// Adds to `overlap` what one span of this filter and `other`, which is alike, shows.
    pub fn compare(&self, other: &Self, span: &Span, overlap: &mut Overlap) -> Result<()> {
        if !self.is_live(self.table_of(span)?) {
            return Ok(());
        }
        let (mut our_scratch, mut their_scratch) = (Vec::new(), Vec::new());
        let ours = self.words(span, &mut our_scratch)?;
        let theirs = other.words(span, &mut their_scratch)?;
        accelerated(
            #[inline(always)]
            |_| {
                let mut sum = *overlap;
                for (a, b) in ours.iter().zip(theirs) {
                    sum.only_ours += u64::from((a & !b).count_ones());
                    sum.only_theirs += u64::from((b & !a).count_ones());
                }
                *overlap = sum;
            },
        );
        Ok(())
    }

    /// False when the filters differ before any cell is compared.
    pub fn may_equal(&self, other: &Self) -> bool {
        let period = |filter: &Self, table: &Table| {
            (filter.is_live(table) && table.storage.used() > 0).then_some(table.spec.period)
        };
        let mut pairs = self.tables.iter().zip(&other.tables);
        self.plan().check_alike(&other.plan()).is_ok()
            && (self.params.kind != Kind::Expiring
                || pairs.all(|(ours, theirs)| period(self, ours) == period(other, theirs)))
    }

    /// Whether `more` bits would take a fixed filter past its promise. The limit is the last
    /// point at which a key is taken, so that key's bits are allowed too.
    pub fn check_room_for(&self, more: u64) -> Result<()> {
        let Table { spec, storage } = &self.tables[0];
        let most = spec.limit.saturating_add(spec.shape.k.into());
        (more == 0 || storage.used().saturating_add(more) <= most)
            .then_some(())
            .ok_or(self.params.full())
    }
}

/// Returns the cells in use before and after.
#[inline(always)]
fn update(cell: Cell, ours: &mut [u64], theirs: &[u64], join: fn(u64, u64) -> u64) -> (u64, u64) {
    let (mut before, mut after) = (0, 0);
    for (word, &other) in ours.iter_mut().zip(theirs) {
        before += used_in(cell, *word);
        *word = join(*word, other);
        after += used_in(cell, *word);
    }
    (before, after)
}

#[inline(always)]
fn used_in(cell: Cell, word: u64) -> u64 {
    let marks = match cell {
        Cell::Bit => word,
        Cell::Counter => (word | word >> 1 | word >> 2 | word >> 3) & 0x1111_1111_1111_1111,
    };
    marks.count_ones().into()
}

pub fn count_used(cell: Cell, words: &[u64]) -> u64 {
    accelerated(
        #[inline(always)]
        |_| {
            let mut used = 0;
            for &word in words {
                used += used_in(cell, word);
            }
            used
        },
    )
}
