//! The calls for many keys.

use magnus::value::ReprValue;
use magnus::{Error, Module, Object, RArray, RModule, Ruby, TryConvert, Value, function};
use sbloomfilter_core::filter::{BATCH, Progress};
use sbloomfilter_core::kind::Repeats;

use super::keys::{AddAndAnswer, AddAndTally, AddIfNew, Includes};
use crate::runtime::{self, FilterObject, KeyBatch, Result, pause};

/// What a batch does with each key, and which keys it picks.
#[derive(Clone, Copy)]
pub struct Operation {
    pub adds: Option<Repeats>,
    /// The answer that picks a key: whether it was new if it is added, or else found.
    pub wanted: bool,
}

/// Ruby names an operation by its index here, as a constant of `Native`.
const OPERATIONS: [(&str, Option<Repeats>, bool); 4] = [
    ("ADD", Some(Repeats::Count), true),
    ("ADD_IF_NEW", Some(Repeats::Ignore), true),
    ("INCLUDED", None, true),
    ("ABSENT", None, false),
];

impl TryConvert for Operation {
    fn try_convert(value: Value) -> std::result::Result<Self, Error> {
        let (_, adds, wanted) = OPERATIONS[usize::try_convert(value)? % OPERATIONS.len()];
        Ok(Self { adds, wanted })
    }
}

impl Operation {
    /// Even with no keys, a filter that is frozen or closed refuses.
    pub fn check_allowed(self, this: FilterObject) -> Result<()> {
        match self.adds {
            Some(_) => this.write(|_| Ok(())),
            None => this.read(|_| Ok(())),
        }
    }

    fn ask(
        self,
        this: FilterObject,
        batch: &mut KeyBatch,
        answers: &mut [bool],
    ) -> Result<Progress> {
        let Some(repeats) = self.adds else {
            return this.read_keys(batch, |filter, keys| filter.contains_each(keys, answers));
        };
        let progress = this.write_keys(batch, |filter, keys| {
            filter.add_each(keys, repeats, answers)
        })?;
        this.count_inserts(progress.done);
        Ok(progress)
    }
}

pub fn count_of(answers: &[bool], wanted: bool) -> usize {
    answers.iter().filter(|&&answer| answer == wanted).count()
}

/// Returns how many keys the operation picks, and appends their items to `picked` if that is
/// given. No interrupt comes between adding a key and appending its item.
///
/// `load` fills the batch with the keys from an index on.
fn pick(
    ruby: &Ruby,
    this: FilterObject,
    operation: Operation,
    picked: Option<RArray>,
    load: impl Fn(&mut KeyBatch, usize) -> bool,
) -> Result<usize> {
    KeyBatch::on_stack(ruby, |batch| {
        if !load(batch, 0) {
            return operation.check_allowed(this).map(|()| 0);
        }
        let (mut answers, mut start, mut total) = ([false; BATCH], 0, 0);
        loop {
            let Progress { done, outcome } = operation.ask(this, batch, &mut answers)?;
            if let Some(picked) = picked {
                picked.cat(batch.pick(&answers[..done], operation.wanted))?;
            }
            this.unless_unready(outcome.map_err(Into::into))?;
            start += done;
            total += count_of(&answers[..done], operation.wanted);
            if !load(batch, start) {
                return Ok(total);
            }
            pause(ruby)?;
        }
    })
}

fn pick_from_array(
    ruby: &Ruby,
    this: FilterObject,
    operation: Operation,
    keys: RArray,
    items: RArray,
    picked: Option<RArray>,
) -> Result<usize> {
    pick(ruby, this, operation, picked, |batch, start| {
        batch.load(keys, picked.and(Some(items)), start)
    })
}

/// For the Integers from `first` up to `end`, which must be small ones.
fn pick_from_range(
    ruby: &Ruby,
    this: FilterObject,
    operation: Operation,
    (first, end): (i64, i64),
    picked: Option<RArray>,
) -> Result<usize> {
    pick(ruby, this, operation, picked, |batch, start| {
        batch.load_integers(first + start as i64..end)
    })
}

/// Appends to `found` whether each key may be present.
fn include_each(ruby: &Ruby, this: FilterObject, keys: RArray, found: RArray) -> Result<()> {
    this.read(|_| Ok(()))?;
    KeyBatch::on_stack(ruby, |batch| {
        let (mut answers, mut start) = ([false; BATCH], 0);
        while batch.load(keys, None, start) {
            let Progress { done, outcome } = this.read_keys(batch, |filter, keys| {
                filter.contains_each(keys, &mut answers)
            })?;
            outcome?;
            let (no, yes) = (ruby.qfalse().as_value(), ruby.qtrue().as_value());
            found.cat(batch.values_for(&answers[..done], [no, yes]))?;
            start += done;
            pause(ruby)?;
        }
        Ok(())
    })
}

/// As `pick`, for any Enumerable. Each key is answered before the next is asked for.
fn pick_from_each(
    this: FilterObject,
    operation: Operation,
    items: Value,
    key_of: Value,
    picked: Option<RArray>,
) -> Result<usize> {
    operation.check_allowed(this)?;
    let tally = || runtime::pick_each::<AddAndTally>(this, true, items, key_of, None);
    if operation.adds == Some(Repeats::Count)
        && picked.is_none()
        && let Some(count) = this.tallying(tally)
    {
        return count;
    }
    let pick_each = match operation.adds {
        None => runtime::pick_each::<Includes>,
        Some(Repeats::Count) => runtime::pick_each::<AddAndAnswer>,
        Some(Repeats::Ignore) => runtime::pick_each::<AddIfNew>,
    };
    pick_each(this, operation.wanted, items, key_of, picked)
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    for (index, (name, ..)) in OPERATIONS.into_iter().enumerate() {
        native.const_set(name, index)?;
    }
    native.define_singleton_method("pick_from_array", function!(pick_from_array, 5))?;
    native.define_singleton_method("include_each", function!(include_each, 3))?;
    native.define_singleton_method("pick_from_range", function!(pick_from_range, 4))?;
    native.define_singleton_method("pick_from_each", function!(pick_from_each, 5))
}
