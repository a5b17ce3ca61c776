//! Combining and comparing whole filters.

use super::Filter;
use crate::Retry;
use crate::config::{Limit, Migration, TableSpec};
use crate::error::{Error, Result, require};
use crate::layout::{Cell, Shape};
use crate::machine::Stop;
use crate::store::Memory;

const NO_ROOM: Error = Error::Full {
    capacity: 0,
    way_out: "make both filters with a capacity for all their keys, or add the keys themselves",
};

impl Filter {
    /// Adds the keys of `other`. A union that would exceed the target rate changes nothing.
    ///
    /// Each of the other's tables joins one of ours that has its shape and room for it. In a filter
    /// that grows, it can also become another layer.
    pub fn unite(&mut self, other: &Self, stop: &Stop) -> Result<()> {
        if other.is_mapped() {
            // What is checked must be what is combined, whatever other processes do.
            return self.unite(&other.copy(stop)?, stop);
        }
        self.prepare_for_write(stop)?;
        self.config.check_unites_with(&other.config)?;
        let rebuilding = "a filter that is being rebuilt cannot take in another filter, whose keys \
                          would miss the new one; merge afterwards, or add the keys themselves";
        require(!self.is_rebuilding(), Error::Unsupported(rebuilding))?;
        let before = self.usage();
        for (index, theirs) in self.make_room_for(other, stop)? {
            let is_adopted = self
                .kind()
                .table(index)
                .is_some_and(|it| it.store.used() == 0);
            let table = self.calls.kind_mut().table_mut(index);
            let limit = if is_adopted && index > 0 {
                Limit::NONE
            } else {
                table.limit
            };
            require(
                table.store.unite(&table.shape, limit, theirs, stop)?,
                NO_ROOM,
            )?;
        }
        let overlap = Overlap::new(before, other.usage(), self.usage().used);
        self.set_bias(overlap.bias_of_union())
    }

    /// Pairs each of the other's tables with the number of one of ours, which may be new.
    fn make_room_for<'a>(
        &mut self,
        other: &'a Self,
        stop: &Stop,
    ) -> Result<Vec<(usize, &'a Memory)>> {
        let theirs = other.tables().filter_map(|table| table.store.as_memory());
        if self.config.check_compares_with(&other.config).is_ok() {
            return Ok(theirs.map(|cells| (0, cells)).collect());
        }
        let (mut pairs, mut change) = (Vec::new(), Migration::of(self.config.clone()));
        for (spec, cells) in other.config.tables().iter().zip(theirs) {
            let mut taker = change.sources.len();
            for (index, ours) in self.tables().enumerate() {
                let is_free = ours.shape == spec.shape && pairs.iter().all(|&(it, _)| it != index);
                if is_free && ours.has_room_for(cells, stop)? {
                    taker = index;
                    break;
                }
            }
            if taker == change.sources.len() {
                // A table that was told to continue has gone past its limit, and costs that much more.
                let reached = cells.used.saturating_sub(spec.shape.k().into());
                let limit = Limit(spec.limit.0.max(reached));
                change = change.adding(TableSpec { limit, ..*spec });
            }
            pairs.push((taker, cells));
        }
        if change.new_tables() > 0 {
            require((self.config.kind.can_adopt)(&change.config), NO_ROOM)?;
            let (known, wanted) = (self.config.clone(), change.config.clone());
            self.migrate(|filter| require(filter.config == known, Retry::Stale).map(|()| change))?;
            require(
                self.config.tables().starts_with(wanted.tables()),
                Retry::Stale,
            )?;
        }
        Ok(pairs)
    }

    /// Keeps the bits that `other` has too. This filter must be in memory.
    pub fn intersect(&mut self, other: &Self, stop: &Stop) -> Result<()> {
        let Some(theirs) = other.tables().find_map(|table| table.store.as_memory()) else {
            return self.intersect(&other.copy(stop)?, stop);
        };
        self.config.check_compares_with(&other.config)?;
        let no_counts = Error::Incompatible("counting filters cannot be intersected");
        require(self.config.kind.cell == Cell::Bit, no_counts)?;
        let before = self.usage();
        let ours = self.calls.kind_mut().table_mut(0).store.as_memory_mut();
        let ours = ours.ok_or(Error::Unsupported("the filter is shared"))?;
        ours.join(theirs, || Cell::Bit, |_, ours, theirs| ours & theirs);
        let overlap = Overlap::new(before, other.usage(), before.used + theirs.used - ours.used);
        let keys = keys_behind(&before.shape, ours.used);
        self.set_bias(keys - overlap.real_keys_in_both())
    }

    /// Whether `other` has every cell in use that this filter has.
    pub fn is_subset(&self, other: &Self, stop: &Stop) -> Result<bool> {
        self.config.check_compares_with(&other.config)?;
        let cell = self.config.kind.cell;
        self.all_spans(other, stop, |ours, theirs| {
            cell.count_missing(theirs, ours) == 0
        })
    }

    /// Whether the two are of one kind and layout, with the same live cells.
    pub fn is_equal(&self, other: &Self, stop: &Stop) -> Result<bool> {
        let periods = |filter: &Self| -> Result<Vec<_>> {
            let tables = filter.tables().zip(filter.used()?);
            Ok(tables
                .map(|(it, used)| (used > 0).then_some(it.period))
                .collect())
        };
        Ok(self.config.is_alike(&other.config)
            && (self.timeline().is_none() || periods(self)? == periods(other)?)
            && self.all_spans(other, stop, |ours, theirs| ours == theirs)?)
    }

    /// Whether `holds` for the words of every table that is live in both.
    fn all_spans(
        &self,
        other: &Self,
        stop: &Stop,
        holds: impl Fn(&[u64], &[u64]) -> bool,
    ) -> Result<bool> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let is_live = |filter: &Self, table: usize| {
            (filter.probe_order()).is_live(filter.config.tables()[table].period)
        };
        for span in self.config.spans() {
            stop.check()?;
            if is_live(self, span.table)
                && is_live(other, span.table)
                && !holds(
                    self.words(&span, &mut ours)?,
                    other.words(&span, &mut theirs)?,
                )
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn usage(&self) -> Usage {
        let first = self.kind().table(0).expect("every filter has a table");
        Usage {
            shape: first.shape,
            used: first.store.used(),
            bias: self.config.bias as f64,
        }
    }

    fn set_bias(&mut self, bias: f64) -> Result<()> {
        match bias.max(0.0).round() as i64 {
            bias if bias == self.config.bias => Ok(()),
            bias => self.migrate(|filter| Ok(Migration::of(filter.config.clone()).with_bias(bias))),
        }
    }
}

/// Finite even when every bit is set.
fn keys_behind(shape: &Shape, used: u64) -> f64 {
    shape.keys_behind(used.min(shape.m() - 1))
}

/// The bits of a first table, and the bias of the estimate that they give.
#[derive(Clone, Copy)]
struct Usage {
    shape: Shape,
    used: u64,
    bias: f64,
}

/// The keys that two filters seem to have in common, by inclusion and exclusion. Each side's
/// bias is taken to be spread evenly over its keys.
struct Overlap {
    in_both: f64,
    bias: f64,
    bias_shares: [f64; 2],
}

impl Overlap {
    fn new(ours: Usage, theirs: Usage, used_in_either: u64) -> Self {
        let shape = &ours.shape;
        let keys = |usage: Usage| keys_behind(shape, usage.used);
        let share = |usage: Usage| (usage.bias / keys(usage).max(1.0)).min(1.0);
        Self {
            in_both: (keys(ours) + keys(theirs) - keys_behind(shape, used_in_either)).max(0.0),
            bias: ours.bias + theirs.bias,
            bias_shares: [share(ours), share(theirs)],
        }
    }

    fn real_keys_in_both(&self) -> f64 {
        let [ours, theirs] = self.bias_shares;
        self.in_both * (1.0 - ours) * (1.0 - theirs)
    }

    /// A key that both seem to have counts as bias only if it does on both sides.
    fn bias_of_union(&self) -> f64 {
        let [ours, theirs] = self.bias_shares;
        (self.bias - self.in_both * (ours + theirs - ours * theirs)).max(0.0)
    }
}
