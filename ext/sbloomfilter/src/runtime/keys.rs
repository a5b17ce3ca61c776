//! From a Ruby key to its bytes, in two steps. The first may run Ruby code, and gives a plain
//! key: a String or a small Integer. The second borrows plain keys' bytes, and calls nothing.
//!
//! A Symbol is not plain. Looking up its name can let another Ractor compact the heap.

use std::mem::MaybeUninit;

use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::value::ReprValue;
use magnus::{Error, RArray, RString, Ruby, Value};
use rb_sys::ruby_value_type::RUBY_T_STRING;
use rb_sys::{VALUE, macros};
use sbloomfilter_core::filter::BATCH;
use sbloomfilter_core::machine::prefetch;

use super::Result;

/// A batch of long keys ends early, so that interrupts stay prompt.
const BATCH_BYTES: usize = 1 << 20;

/// How many Strings ahead to fetch: a shuffled Array's objects are all over the heap.
const OBJECTS_AHEAD: usize = 16;

/// The bytes of a String.
///
/// # Safety
/// `key` must be a live object. The bytes are valid only until any call into Ruby.
#[inline(always)]
pub(super) unsafe fn string_bytes<'a>(key: VALUE) -> Option<&'a [u8]> {
    // SAFETY: each macro is used only on the type that it is for.
    unsafe {
        (!macros::SPECIAL_CONST_P(key) && macros::RB_BUILTIN_TYPE(key) == RUBY_T_STRING).then(
            || {
                let len = macros::RSTRING_LEN(key) as usize;
                std::slice::from_raw_parts(macros::RSTRING_PTR(key).cast(), len)
            },
        )
    }
}

/// The bytes of a plain key.
///
/// # Safety
/// As for [`string_bytes`].
#[inline(always)]
pub(super) unsafe fn plain_bytes(key: VALUE, digits: &mut itoa::Buffer) -> Option<&[u8]> {
    // SAFETY: passed on from the caller, and the macro is used only on the type that it is for.
    unsafe {
        string_bytes(key).or_else(|| {
            macros::FIXNUM_P(key).then(|| digits.format(macros::FIX2LONG(key)).as_bytes())
        })
    }
}

/// The name of a Symbol, or else the key itself. This raises nothing.
///
/// # Safety
/// `key` must be a live object, and no key's bytes may be borrowed.
#[inline(always)]
pub(super) unsafe fn unsymbolized(key: VALUE) -> VALUE {
    // SAFETY: a Symbol keeps its name as a String.
    unsafe {
        if macros::RB_SYMBOL_P(key) {
            rb_sys::rb_sym2str(key)
        } else {
            key
        }
    }
}

/// # Safety
/// `work` must not call into Ruby until it is done with the bytes.
pub(super) unsafe fn with_key<R>(plain: Value, work: impl FnOnce(&[u8]) -> R) -> R {
    let mut digits = itoa::Buffer::new();
    // SAFETY: passed on from the caller.
    work(unsafe { plain_bytes(plain.as_raw(), &mut digits) }.expect("the key is plain"))
}

fn is_plain(key: Value) -> bool {
    macros::FIXNUM_P(key.as_raw()) || RString::from_value(key).is_some()
}

/// The plain key that any key stands for. This may run Ruby code.
pub(super) fn plain(key: Value) -> Result<Value> {
    match is_plain(key) {
        true => Ok(key),
        false => Ok(key_text(key)?.as_value()),
    }
}

/// The String that any key stands for. This may run Ruby code.
pub fn key_text(key: Value) -> Result<RString> {
    let raw = key.as_raw();
    // SAFETY: each conversion gets the type that it is for, and `protect` catches its errors.
    let text = unsafe {
        Value::from_raw(protect(|| {
            if macros::FIXNUM_P(raw) {
                rb_sys::rb_fix2str(raw, 10)
            } else if macros::RB_INTEGER_TYPE_P(raw) {
                rb_sys::rb_big2str(raw, 10)
            } else {
                rb_sys::rb_check_string_type(unsymbolized(raw))
            }
        })?)
    };
    RString::from_value(text).ok_or_else(|| {
        let class = key.class().inspect();
        let message = format!("a key must be a String, Symbol or Integer, not {class}");
        Error::new(Ruby::get_with(key).exception_type_error(), message).into()
    })
}

/// A stretch of an Array of keys, and of the items that they stand for. It lives on the stack,
/// where the GC sees its objects and leaves them in place, whatever becomes of the Arrays.
pub struct KeyBatch {
    keys: [Value; BATCH],
    items: [Value; BATCH],
    len: usize,
}

impl KeyBatch {
    pub fn on_stack<R>(ruby: &Ruby, work: impl FnOnce(&mut Self) -> R) -> R {
        let nothing = [ruby.qnil().as_value(); BATCH];
        work(&mut Self {
            keys: nothing,
            items: nothing,
            len: 0,
        })
    }

    /// Takes the keys from `start` on, and tells whether there were any. `items` is needed only
    /// for `pick`.
    pub fn load(&mut self, keys: RArray, items: Option<RArray>, start: usize) -> bool {
        let end = keys.len().min(items.map_or(usize::MAX, RArray::len));
        self.len = end.saturating_sub(start).min(BATCH);
        for (copy, array) in [(&mut self.keys, Some(keys)), (&mut self.items, items)] {
            if let Some(array) = array.filter(|_| self.len > 0) {
                // SAFETY: the slice is copied before any Ruby code runs.
                copy[..self.len].copy_from_slice(&unsafe { array.as_slice() }[start..][..self.len]);
            }
        }
        self.len > 0
    }

    /// The items whose answer is `wanted`.
    pub fn pick(&mut self, answers: &[bool], wanted: bool) -> &[Value] {
        let mut count = 0;
        for (at, &answer) in answers.iter().enumerate() {
            self.items[count] = self.items[at];
            count += usize::from(answer == wanted);
        }
        &self.items[..count]
    }

    /// Makes the first key plain, and all Symbols too if it was not. Any other conversion is the
    /// user's code, which waits until the keys before it are done.
    pub(super) fn convert(
        &mut self,
        every_key: bool,
        to_plain: impl Fn(Value) -> Result<Value>,
    ) -> Result<()> {
        if every_key {
            self.len = self.len.min(1);
        }
        if let [first, rest @ ..] = &mut self.keys[..self.len]
            && (every_key || !is_plain(*first))
        {
            *first = to_plain(*first)?;
            for key in rest
                .iter_mut()
                .take_while(|it| is_plain(**it) || magnus::Symbol::from_value(**it).is_some())
            {
                // SAFETY: the GC sees the key, and nothing is borrowed.
                *key = unsafe { Value::from_raw(unsymbolized(key.as_raw())) };
            }
        }
        Ok(())
    }

    /// Gives `work` the bytes of the plain keys at the start.
    ///
    /// # Safety
    /// As for [`with_key`].
    #[inline(always)]
    pub(super) unsafe fn with_keys<R>(&self, work: impl FnOnce(&[&[u8]]) -> R) -> R {
        let objects = &self.keys[..self.len];
        let mut digits = [const { MaybeUninit::uninit() }; BATCH];
        let mut keys: [&[u8]; BATCH] = [&[]; BATCH];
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
            keys[count] = key;
            (count, bytes) = (count + 1, bytes + key.len());
        }
        work(&keys[..count])
    }
}
