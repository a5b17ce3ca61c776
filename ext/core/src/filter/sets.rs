//! Combining and comparing whole filters.

use super::Filter;
use crate::error::{Error, Result, require};
use crate::layout::Shape;
use crate::machine::Stop;
use crate::store::{Cells, Memory, Table, count_missing};

impl Filter {
    /// Adds the keys of `other`. A union that would break the promise changes nothing.
    pub fn unite(&mut self, other: &Self, stop: &Stop) -> Result<()> {
        let full = self.params.full();
        self.combine(other, stop, |Table { spec, store }, theirs| {
            let before = Tally::of(store);
            require(store.unite(spec, theirs, stop)?, full)?;
            let overlap = Overlap::new(&spec.shape, before, Tally::of(theirs), store.used());
            store.set_note(overlap.phantoms_in_union().round() as i64)
        })
    }

    /// Keeps the bits that `other` has too.
    pub fn intersect(&mut self, other: &Self, stop: &Stop) -> Result<()> {
        self.combine(other, stop, |Table { spec, store }, theirs| {
            let (before, shared) = (Tally::of(store), Error::Unsupported("the filter is shared"));
            let ours = store.as_memory_mut().ok_or(shared)?;
            ours.join(theirs, |ours, theirs| ours & theirs);
            let in_either = before.used + theirs.used - ours.used;
            let overlap = Overlap::new(&spec.shape, before, Tally::of(theirs), in_either);
            let phantoms = keys_behind(&spec.shape, ours.used) - overlap.real_keys_in_both();
            ours.set_note(phantoms.max(0.0).round() as i64)
        })
    }

    /// A filter that other processes may change is copied first, so that what is checked is
    /// also what is combined.
    fn combine(
        &mut self,
        other: &Self,
        stop: &Stop,
        work: impl FnOnce(&mut Table<dyn Cells>, &Memory) -> Result<()>,
    ) -> Result<()> {
        self.plan().check_combines_with(&other.plan())?;
        match other.tables().find_map(|table| table.store.as_memory()) {
            Some(theirs) => work(
                self.calls.kind_mut().as_set().expect("the kind combines"),
                theirs,
            ),
            None => self.combine(&other.copy(stop)?, stop, work),
        }
    }

    /// Whether `other` has every bit that this filter has.
    pub fn is_subset(&self, other: &Self, stop: &Stop) -> Result<bool> {
        self.plan().check_combines_with(&other.plan())?;
        self.all_spans(other, stop, |ours, theirs| count_missing(theirs, ours) == 0)
    }

    /// Whether the two are of one kind and layout, with the same live cells.
    pub fn is_equal(&self, other: &Self, stop: &Stop) -> Result<bool> {
        let periods = |filter: &Self| {
            let tables = filter.tables().enumerate();
            let period = |index| filter.calls.kind().live_period(index);
            let held = tables.map(|(index, it)| period(index).filter(|_| it.store.used() > 0));
            held.collect::<Vec<_>>()
        };
        let alike = self.plan().check_alike(&other.plan()).is_ok();
        Ok(alike
            && (self.timeline().is_none() || periods(self) == periods(other))
            && self.all_spans(other, stop, |ours, theirs| ours == theirs)?)
    }

    /// Whether `holds` for the words of every table that is live in both.
    fn all_spans(
        &self,
        other: &Self,
        stop: &Stop,
        holds: fn(&[u64], &[u64]) -> bool,
    ) -> Result<bool> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for span in self.plan().spans() {
            stop.check()?;
            let is_live = |filter: &Self| filter.calls.kind().live_period(span.table).is_some();
            if is_live(self)
                && is_live(other)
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
}

/// Finite even when every bit is set.
fn keys_behind(shape: &Shape, used: u64) -> f64 {
    shape.keys_behind(used.min(shape.m() - 1))
}

/// The bits of a fixed filter, and the phantom keys among those that they suggest.
#[derive(Clone, Copy)]
struct Tally {
    used: u64,
    phantoms: f64,
}

impl Tally {
    fn of(cells: &dyn Cells) -> Self {
        Self {
            used: cells.used(),
            phantoms: cells.note() as f64,
        }
    }
}

/// The keys that two filters seem to have in common, by inclusion and exclusion. Each side's
/// phantoms are taken to be spread evenly over its keys.
struct Overlap {
    in_both: f64,
    phantoms: f64,
    phantom_shares: [f64; 2],
}

impl Overlap {
    fn new(shape: &Shape, ours: Tally, theirs: Tally, used_in_either: u64) -> Self {
        let keys = |tally: Tally| keys_behind(shape, tally.used);
        let share = |tally: Tally| (tally.phantoms / keys(tally).max(1.0)).min(1.0);
        Self {
            in_both: (keys(ours) + keys(theirs) - keys_behind(shape, used_in_either)).max(0.0),
            phantoms: ours.phantoms + theirs.phantoms,
            phantom_shares: [share(ours), share(theirs)],
        }
    }

    fn real_keys_in_both(&self) -> f64 {
        let [ours, theirs] = self.phantom_shares;
        self.in_both * (1.0 - ours) * (1.0 - theirs)
    }

    /// A key that both seem to have stays a phantom only if it is one on both sides.
    fn phantoms_in_union(&self) -> f64 {
        let [ours, theirs] = self.phantom_shares;
        (self.phantoms - self.in_both * (ours + theirs - ours * theirs)).max(0.0)
    }
}
