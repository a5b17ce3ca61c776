//! The calls for many keys. Each applies an operation, and picks the keys with the `wanted` answer.

use std::cell::Cell;

use magnus::value::ReprValue;
use magnus::{Error, Object, RArray, RModule, Ruby, Value, function};
use sbloomfilter_core::Op;
use sbloomfilter_core::filter::{BATCH, Keys, Progress};

use super::keys::{AddAndAnswer, AddAndTally, AddIfNew, Includes};
use super::op::op_at;
use crate::runtime::{self, FilterObject, KeyBatch, Result, pause};

/// Even with no keys, a filter that is frozen or closed refuses.
fn check_allowed(this: FilterObject, op: Op) -> Result<()> {
    match op.adds() {
        true => this.write(|_| Ok(())),
        false => this.read(|_| Ok(())),
    }
}

/// Answers some of the batch's keys.
fn answer(
    this: FilterObject,
    op: Op,
    batch: &mut KeyBatch,
    answers: &mut [bool],
) -> Result<Progress> {
    if !op.adds() {
        return this.read_keys(batch, |it, keys| {
            it.contains_each(Keys::Bytes(keys), answers)
        });
    }
    let progress = this.write_keys(batch, |it, keys| {
        it.as_sole_writer(keys.len(), |it| it.add_each(Keys::Bytes(keys), op, answers))
    })??;
    this.count_inserts(progress.done);
    Ok(progress)
}

/// Answers all the keys. `load` fills the batch with those from an index on, and `take` gets their
/// answers. No interrupt comes between adding a key and the call of `take` for it.
fn answer_all(
    ruby: &Ruby,
    this: FilterObject,
    op: Op,
    load: impl Fn(&mut KeyBatch, usize) -> bool,
    mut take: impl FnMut(&mut KeyBatch, &[bool]) -> Result<()>,
) -> Result<()> {
    KeyBatch::on_stack(ruby, |batch| {
        let (mut answers, mut start) = ([false; BATCH], 0);
        this.maintaining(|| {
            while load(batch, start) {
                if start > 0 {
                    pause(ruby)?;
                }
                let Progress { done, outcome } = answer(this, op, batch, &mut answers)?;
                take(batch, &answers[..done])?;
                start += done;
                outcome?;
            }
            Ok(())
        })?;
        match start {
            0 => check_allowed(this, op),
            _ => Ok(()),
        }
    })
}

/// Returns how many keys are picked, and appends their items to `picked` if that is given.
fn pick(
    ruby: &Ruby,
    this: FilterObject,
    (op, wanted): (usize, bool),
    picked: Option<RArray>,
    load: impl Fn(&mut KeyBatch, usize) -> bool,
) -> Result<usize> {
    let mut count = 0;
    answer_all(ruby, this, op_at(op), load, |batch, answers| {
        count += answers.iter().filter(|&&answer| answer == wanted).count();
        Ok(picked.map_or(Ok(()), |it| it.cat(batch.pick(answers, wanted)))?)
    })?;
    Ok(count)
}

fn pick_from_array(
    ruby: &Ruby,
    this: FilterObject,
    op: usize,
    wanted: bool,
    keys: RArray,
    items: RArray,
    picked: Option<RArray>,
) -> Result<usize> {
    pick(ruby, this, (op, wanted), picked, |batch, start| {
        batch.load(keys, picked.and(Some(items)), start)
    })
}

/// For the Integers from `first` up to `end`, which must be small ones.
fn pick_from_range(
    ruby: &Ruby,
    this: FilterObject,
    op: usize,
    wanted: bool,
    (first, end): (i64, i64),
    picked: Option<RArray>,
) -> Result<usize> {
    pick(ruby, this, (op, wanted), picked, |batch, start| {
        batch.load_integers(first + start as i64..end)
    })
}

/// Appends to `found` whether each key may be present.
fn find(
    ruby: &Ruby,
    this: FilterObject,
    found: RArray,
    load: impl Fn(&mut KeyBatch, usize) -> bool,
) -> Result<()> {
    let values = [ruby.qfalse().as_value(), ruby.qtrue().as_value()];
    answer_all(ruby, this, Op::Contains, load, |batch, answers| {
        Ok(found.cat(batch.values_for(answers, values))?)
    })
}

fn find_in_array(ruby: &Ruby, this: FilterObject, keys: RArray, found: RArray) -> Result<()> {
    find(ruby, this, found, |batch, start| {
        batch.load(keys, None, start)
    })
}

fn find_in_range(
    ruby: &Ruby,
    this: FilterObject,
    (first, end): (i64, i64),
    found: RArray,
) -> Result<()> {
    find(ruby, this, found, |batch, start| {
        batch.load_integers(first + start as i64..end)
    })
}

/// Whether any key gets the `wanted` answer. No batch is loaded after the one that has such a key.
fn any(
    ruby: &Ruby,
    this: FilterObject,
    wanted: bool,
    load: impl Fn(&mut KeyBatch, usize) -> bool,
) -> Result<bool> {
    let found = Cell::new(false);
    let load = |batch: &mut KeyBatch, start| !found.get() && load(batch, start);
    answer_all(ruby, this, Op::Contains, load, |_, answers| {
        found.set(answers.contains(&wanted));
        Ok(())
    })?;
    Ok(found.get())
}

fn any_in_array(ruby: &Ruby, this: FilterObject, wanted: bool, keys: RArray) -> Result<bool> {
    any(ruby, this, wanted, |batch, start| {
        batch.load(keys, None, start)
    })
}

fn any_in_range(
    ruby: &Ruby,
    this: FilterObject,
    wanted: bool,
    (first, end): (i64, i64),
) -> Result<bool> {
    any(ruby, this, wanted, |batch, start| {
        batch.load_integers(first + start as i64..end)
    })
}

fn find_in_each(this: FilterObject, items: Value, key_of: Value, found: RArray) -> Result<()> {
    check_allowed(this, Op::Contains)?;
    runtime::pick_each::<Includes>(this, None, items, key_of, Some(found)).map(drop)
}

/// As `pick`, for any Enumerable. Each key is answered before the next is asked for.
fn pick_from_each(
    this: FilterObject,
    op: usize,
    wanted: bool,
    items: Value,
    key_of: Value,
    picked: Option<RArray>,
) -> Result<usize> {
    let op = op_at(op);
    check_allowed(this, op)?;
    let tally = || runtime::pick_each::<AddAndTally>(this, Some(true), items, key_of, None);
    if op == Op::Add
        && picked.is_none()
        && let Some(count) = this.tallying(tally)
    {
        return count;
    }
    let pick_each = match op {
        Op::Add => runtime::pick_each::<AddAndAnswer>,
        Op::AddIfNew => runtime::pick_each::<AddIfNew>,
        _ => runtime::pick_each::<Includes>,
    };
    pick_each(this, Some(wanted), items, key_of, picked)
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("pick_from_array", function!(pick_from_array, 6))?;
    native.define_singleton_method("find_in_array", function!(find_in_array, 3))?;
    native.define_singleton_method("find_in_range", function!(find_in_range, 3))?;
    native.define_singleton_method("any_in_array", function!(any_in_array, 3))?;
    native.define_singleton_method("any_in_range", function!(any_in_range, 3))?;
    native.define_singleton_method("find_in_each", function!(find_in_each, 4))?;
    native.define_singleton_method("pick_from_range", function!(pick_from_range, 5))?;
    native.define_singleton_method("pick_from_each", function!(pick_from_each, 6))
}
