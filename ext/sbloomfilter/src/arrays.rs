//! Batch calls on an Array of keys.

use std::mem::MaybeUninit;

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, Object, RArray, RModule, Ruby, Value, function};
use sbloomfilter_core::{BATCH, Hash, Progress, Repeats, prefetch};

use crate::clock;
use crate::errors::{Result, pause};
use crate::handle::{self, This};
use crate::{keys, single};

/// A batch of long keys ends early, so that interrupts stay prompt.
const BATCH_BYTES: usize = 1 << 20;

/// How many Strings ahead to fetch: a shuffled Array's objects are all over the heap.
const OBJECTS_AHEAD: usize = 16;

#[derive(Clone, Copy)]
pub enum Question {
    IsNew(Repeats),
    IsIncluded,
}

/// Answers for each key, adding it if asked whether it is new. Runs no Ruby code on success.
pub fn ask(
    this: This,
    question: Question,
    keys: &[&[u8]],
    answers: &mut [bool],
) -> Result<Progress> {
    let Question::IsNew(repeats) = question else {
        handle::read(this, |filter| filter.contains_each(keys, answers))?;
        let (done, error) = (keys.len(), None);
        return Ok(Progress { done, error });
    };
    let progress = handle::write(this, |filter| filter.add_each(keys, repeats, answers))?;
    this.count_inserts(progress.done);
    Ok(progress)
}

/// Answers for as many of the first `objects` as need no Ruby code.
///
/// # Safety
/// The objects must be live.
unsafe fn ask_plain(
    this: This,
    question: Question,
    objects: &[Value],
    answers: &mut [bool],
) -> Result<Progress> {
    let mut digits = [const { MaybeUninit::uninit() }; BATCH];
    let mut keys: [&[u8]; BATCH] = [&[]; BATCH];
    let (mut count, mut bytes) = (0, 0);
    for (object, digits) in objects.iter().zip(&mut digits) {
        if let Some(upcoming) = objects.get(count + OBJECTS_AHEAD) {
            prefetch(upcoming.as_raw() as *const u8);
        }
        // SAFETY: the object is live, and no Ruby code runs until `ask` is done with the bytes.
        let key = unsafe { keys::plain_bytes(object.as_raw(), digits.write(itoa::Buffer::new())) };
        let Some(key) = key.filter(|_| bytes < BATCH_BYTES) else {
            break;
        };
        prefetch(key.as_ptr());
        prefetch(key.as_ptr_range().end);
        keys[count] = key;
        (count, bytes) = (count + 1, bytes + key.len());
    }
    ask(this, question, &keys[..count], answers)
}

/// Answers for at least the first of `objects`, which the GC must be able to see.
fn ask_some(
    this: This,
    question: Question,
    objects: &[Value],
    answers: &mut [bool],
) -> Result<Progress> {
    if handle::params(this)?.hash != Hash::Given {
        // SAFETY: the GC sees the objects.
        let progress = unsafe { ask_plain(this, question, objects, answers) }?;
        if progress.done > 0 || progress.error.is_some() {
            return Ok(progress);
        }
    }
    answers[0] = match question {
        Question::IsNew(repeats) => single::add(this, objects[0], repeats)?,
        Question::IsIncluded => single::contains(this, objects[0])?,
    };
    let (done, error) = (1, None);
    Ok(Progress { done, error })
}

/// Counts the keys whose answer is yes, and appends them to `picked` if that is given.
fn sift(this: This, question: Question, keys: RArray, picked: Option<RArray>) -> Result<usize> {
    let ruby = Ruby::get_with(this);
    // Even with no keys, a frozen filter refuses to add.
    let _ = ask(this, question, &[], &mut [])?;
    // On the stack, the GC sees these objects and leaves them in place, whatever becomes of `keys`.
    let mut objects = [ruby.qnil().as_value(); BATCH];
    let mut answers = [false; BATCH];
    let (mut start, mut total) = (0, 0);
    loop {
        clock::tick(this)?;
        let len = keys.len().saturating_sub(start).min(BATCH);
        if len == 0 {
            return Ok(total);
        }
        // SAFETY: the slice is copied before any Ruby code runs.
        objects[..len].copy_from_slice(&unsafe { keys.as_slice() }[start..start + len]);
        let progress = ask_some(this, question, &objects[..len], &mut answers)?;
        let mut count = 0;
        for (at, &answer) in answers[..progress.done].iter().enumerate() {
            objects[count] = objects[at];
            count += usize::from(answer);
        }
        if let Some(picked) = picked {
            picked.cat(&objects[..count])?;
        }
        progress.error.map_or(Ok(()), Err)?;
        (start, total) = (start + progress.done, total + count);
        pause(&ruby)?;
    }
}

fn add_all(this: This, keys: RArray) -> Result<usize> {
    sift(this, Question::IsNew(Repeats::Count), keys, None)
}

fn add_new(this: This, keys: RArray, picked: RArray) -> Result<usize> {
    sift(this, Question::IsNew(Repeats::Ignore), keys, Some(picked))
}

fn select_included(this: This, keys: RArray, picked: RArray) -> Result<usize> {
    sift(this, Question::IsIncluded, keys, Some(picked))
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("add_all", function!(add_all, 2))?;
    native.define_singleton_method("add_new", function!(add_new, 3))?;
    native.define_singleton_method("select_included", function!(select_included, 3))
}
