//! Many keys at once, in the two steps of `keys`.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};
use std::slice;

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::{RArray, Ruby, Symbol, Value};
use sbloomfilter_core as core;
use sbloomfilter_core::filter::BATCH;
use sbloomfilter_core::hash::KeyRules;
use sbloomfilter_core::machine::prefetch;

use super::Result;
use super::keys::{self, all_parts, is_plain_part, plain_bytes, unsymbolized};

/// A batch of long keys ends early, so that interrupts stay prompt.
const BATCH_BYTES: usize = 1 << 20;

/// How many Strings ahead to fetch: a shuffled Array's objects are all over the heap.
const OBJECTS_AHEAD: usize = 16;

/// A stretch of an Array of keys, and of the items that they stand for. It lives on the stack,
/// where the GC sees its objects and leaves them in place, whatever becomes of the Arrays.
pub struct KeyBatch {
    keys: Values,
    items: Values,
}

/// Filling a whole batch with nil would cost a small one more than its keys do.
struct Values {
    slots: [MaybeUninit<Value>; BATCH],
    len: usize,
}

impl Values {
    #[inline(always)]
    fn fill(&mut self, values: impl Iterator<Item = Value>) {
        let mut len = 0;
        for (slot, value) in self.slots.iter_mut().zip(values) {
            slot.write(value);
            len += 1;
        }
        self.len = len;
    }
}

impl Deref for Values {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        // SAFETY: `fill` has written the first `len`.
        unsafe { slice::from_raw_parts(self.slots.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for Values {
    fn deref_mut(&mut self) -> &mut [Value] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.slots.as_mut_ptr().cast(), self.len) }
    }
}

impl KeyBatch {
    #[inline(always)]
    pub fn on_stack<R>(_: &Ruby, work: impl FnOnce(&mut Self) -> R) -> R {
        let mut batch = MaybeUninit::<Self>::uninit();
        // SAFETY: the lengths are all that has to be initialised.
        work(unsafe {
            (&raw mut (*batch.as_mut_ptr()).keys.len).write(0);
            (&raw mut (*batch.as_mut_ptr()).items.len).write(0);
            batch.assume_init_mut()
        })
    }

    /// Takes the keys from `start` on, and returns whether there were any. `items` is needed only
    /// for `pick`.
    pub fn load(&mut self, keys: RArray, items: Option<RArray>, start: usize) -> bool {
        let end = keys.len().min(items.map_or(usize::MAX, RArray::len));
        for (copy, array) in [(&mut self.keys, Some(keys)), (&mut self.items, items)] {
            // SAFETY: the slice is copied before any Ruby code runs.
            let values = array
                .as_ref()
                .and_then(|it| unsafe { it.as_slice() }.get(start..end));
            copy.fill(values.unwrap_or_default().iter().copied());
        }
        !self.keys.is_empty()
    }

    /// Takes small Integers from the start of a range, and returns whether there were any.
    pub fn load_integers(&mut self, integers: Range<i64>) -> bool {
        // SAFETY: whatever its bits, a fixnum points to nothing.
        (self.keys).fill(integers.map(|it| unsafe { Value::from_raw(keys::fixnum(it)) }));
        self.items.fill(self.keys.iter().copied());
        !self.keys.is_empty()
    }

    /// The items whose answer is `wanted`.
    pub fn pick(&mut self, answers: &[bool], wanted: bool) -> &[Value] {
        let (items, mut count) = (&mut *self.items, 0);
        for (at, &answer) in answers.iter().enumerate() {
            items[count] = items[at];
            count += usize::from(answer == wanted);
        }
        &items[..count]
    }

    /// One of two values for each answer.
    pub fn values_for(&mut self, answers: &[bool], values: [Value; 2]) -> &[Value] {
        (self.items).fill(answers.iter().map(|&answer| values[usize::from(answer)]));
        &self.items
    }

    /// Gives `work` the bytes of the first key, and of as many more as need no user's code.
    pub fn with_bytes<R>(
        &mut self,
        rules: KeyRules,
        work: impl FnOnce(&[&[u8]]) -> R + Send,
    ) -> Result<R> {
        self.make_plain()?;
        // SAFETY: `work` cannot run Ruby code.
        Ok(unsafe { self.with_keys(rules, work) }?)
    }

    /// Makes the first key plain, and if it was not, also those after it that need no user's code.
    /// That has to wait until the keys before it are done.
    pub(super) fn make_plain(&mut self) -> Result<()> {
        let is_simple = |part| is_plain_part(part) || Symbol::from_value(part).is_some();
        if let [first, rest @ ..] = &mut *self.keys
            && !all_parts(*first, is_plain_part)
        {
            *first = keys::plain(*first)?;
            for key in rest.iter_mut().take_while(|it| all_parts(**it, is_simple)) {
                // SAFETY: the GC sees the key, and nothing is borrowed.
                *key = keys::plain(unsafe { Value::from_raw(unsymbolized(key.as_raw())) })?;
            }
        }
        Ok(())
    }

    /// Leaves only the first key, as `convert` makes it.
    pub(super) fn convert_first(&mut self, convert: impl Fn(Value) -> Result<Value>) -> Result<()> {
        self.keys.len = self.keys.len.min(1);
        (self.keys.iter_mut()).try_for_each(|key| convert(*key).map(|it| *key = it))
    }

    /// Gives `work` the bytes of the plain keys at the start.
    ///
    /// # Safety
    /// `work` must not call into Ruby until it is done with the bytes.
    #[inline(always)]
    pub(super) unsafe fn with_keys<R>(
        &self,
        rules: KeyRules,
        work: impl FnOnce(&[&[u8]]) -> R,
    ) -> core::Result<R> {
        let objects = &*self.keys;
        if rules != KeyRules::NONE || objects.first().is_some_and(|&it| !is_plain_part(it)) {
            return self.with_written_keys(rules, work);
        }
        let mut digits = [const { MaybeUninit::uninit() }; BATCH];
        let mut keys = [const { MaybeUninit::<&[u8]>::uninit() }; BATCH];
        let (mut count, mut bytes) = (0, 0);
        for (object, digits) in objects.iter().zip(&mut digits) {
            if let Some(upcoming) = objects.get(count + OBJECTS_AHEAD) {
                prefetch(upcoming.as_raw() as *const u8);
            }
            // SAFETY: the GC sees the object, and the rest is passed on from the caller.
            let key = unsafe { plain_bytes(object.as_raw(), digits.write(itoa::Buffer::new())) };
            let Some(key) = key.filter(|_| bytes < BATCH_BYTES) else {
                break;
            };
            prefetch(key.as_ptr());
            prefetch(key.as_ptr_range().end);
            keys[count].write(key);
            (count, bytes) = (count + 1, bytes + key.len());
        }
        // SAFETY: the first `count` have been written.
        Ok(work(unsafe {
            slice::from_raw_parts(keys.as_ptr().cast(), count)
        }))
    }

    /// As `with_keys`, for keys whose bytes have to be put together.
    #[inline(never)]
    fn with_written_keys<R>(
        &self,
        rules: KeyRules,
        work: impl FnOnce(&[&[u8]]) -> R,
    ) -> core::Result<R> {
        let (mut bytes, mut ends, mut count) = (Vec::new(), [0; BATCH + 1], 0);
        while count < self.keys.len() && bytes.len() < BATCH_BYTES {
            // SAFETY: the GC sees the key.
            match unsafe { keys::write_key(self.keys[count], rules, &mut bytes) } {
                Err(keys::NOT_PLAIN) => break,
                outcome => outcome?,
            }
            count += 1;
            ends[count] = bytes.len();
        }
        let mut keys: [&[u8]; BATCH] = [&[]; BATCH];
        (0..count).for_each(|at| keys[at] = &bytes[ends[at]..ends[at + 1]]);
        Ok(work(&keys[..count]))
    }
}
