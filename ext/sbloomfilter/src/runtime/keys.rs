//! From a Ruby key to its bytes, in two steps. The first may run Ruby code, and gives a plain
//! key: a String, a small Integer, or an Array of plain keys. The second borrows plain keys'
//! bytes, and calls nothing.
//!
//! A Symbol is not plain. Looking up its name can let another Ractor compact the heap.

use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::value::ReprValue;
use magnus::{Error, RArray, RString, Ruby, Value};
use rb_sys::ruby_value_type::RUBY_T_STRING;
use rb_sys::{VALUE, macros};
use sbloomfilter_core::hash::{KeyRules, write_parts};
use sbloomfilter_core::{self as core, Error as Core};

use super::Result;

/// An Array that holds itself has no end.
const DEEPEST: u32 = 16;

pub(super) const NOT_PLAIN: Core = Core::Argument("a key changed while it was being read");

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

/// The bytes of a String or a small Integer.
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

/// `number` must be within 2^62 of zero.
#[inline(always)]
pub(super) fn fixnum(number: i64) -> VALUE {
    (number << 1 | 1) as VALUE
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

/// Appends the bytes of a plain key under `rules`. Any other key is `NOT_PLAIN`.
///
/// # Safety
/// `key` must be a live object.
pub(super) unsafe fn write_key(key: Value, rules: KeyRules, out: &mut Vec<u8>) -> core::Result<()> {
    fn write(key: Value, rules: KeyRules, out: &mut Vec<u8>, depth: u32) -> core::Result<()> {
        let mut digits = itoa::Buffer::new();
        // SAFETY: the caller's key keeps its parts alive, and nothing here calls into Ruby.
        if let Some(bytes) = unsafe { plain_bytes(key.as_raw(), &mut digits) } {
            return rules.write(bytes, out);
        }
        let array = RArray::from_value(key)
            .filter(|_| depth < DEEPEST)
            .ok_or(NOT_PLAIN)?;
        // SAFETY: as above.
        let parts = unsafe { array.as_slice() };
        write_parts(parts.len(), out, |at, out| {
            write(parts[at], rules, out, depth + 1)
        })
    }
    write(key, rules, out, 0)
}

/// Gives `work` the bytes of a plain key. Any other key is `NOT_PLAIN`.
///
/// # Safety
/// `key` must be a live object, and `work` must not call into Ruby until it is done with the bytes.
#[inline(always)]
pub(super) unsafe fn with_key<R>(
    key: Value,
    rules: KeyRules,
    work: impl FnOnce(&[u8]) -> R,
) -> core::Result<R> {
    let (mut digits, mut written) = (itoa::Buffer::new(), Vec::new());
    // SAFETY: passed on from the caller.
    let bytes = unsafe {
        match plain_bytes(key.as_raw(), &mut digits) {
            Some(bytes) if !rules.ignore_case => rules.trimmed(bytes),
            _ => write_key(key, rules, &mut written).map(|()| &written[..])?,
        }
    };
    Ok(work(bytes))
}

/// Gives `work` the bytes that any key stands for. Ruby code may run before that.
pub fn with_key_bytes<R>(
    key: Value,
    rules: KeyRules,
    work: impl FnOnce(&[u8]) -> R + Send,
) -> Result<R> {
    // SAFETY: `work` cannot run Ruby code.
    Ok(unsafe { with_key(plain(key)?, rules, work) }?)
}

/// Whether `holds` for a key, or for each part of an Array.
pub(super) fn all_parts(key: Value, holds: impl Fn(Value) -> bool + Copy) -> bool {
    fn all(key: Value, holds: impl Fn(Value) -> bool + Copy, depth: u32) -> bool {
        let Some(array) = RArray::from_value(key) else {
            return holds(key);
        };
        // SAFETY: `holds` only looks at types.
        depth < DEEPEST
            && unsafe { array.as_slice() }
                .iter()
                .all(|&it| all(it, holds, depth + 1))
    }
    all(key, holds, 0)
}

pub(super) fn is_plain_part(key: Value) -> bool {
    macros::FIXNUM_P(key.as_raw()) || RString::from_value(key).is_some()
}

/// The plain key that any key stands for. This may run Ruby code.
#[inline]
pub(super) fn plain(key: Value) -> Result<Value> {
    match all_parts(key, is_plain_part) {
        true => Ok(key),
        false => frozen_key(key),
    }
}

/// As `plain`, and no later change to the key reaches it.
pub fn frozen_key(key: Value) -> Result<Value> {
    fn freeze(key: Value, depth: u32) -> Result<Value> {
        let Some(array) = RArray::from_value(key) else {
            let is_small = macros::FIXNUM_P(key.as_raw());
            return Ok(if is_small {
                key
            } else {
                RString::new_frozen(key_text(key)?).as_value()
            });
        };
        if depth == DEEPEST {
            return Err(Core::Argument("a key's Arrays can be nested at most 16 deep").into());
        }
        let parts = Ruby::get_with(key).ary_new();
        for at in 0..array.len() {
            parts.push(freeze(array.entry(at as isize)?, depth + 1)?)?;
        }
        Ok(parts.as_value())
    }
    freeze(key, 0)
}

fn key_text(key: Value) -> Result<RString> {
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
        let message =
            format!("a key must be a String, Symbol, Integer or an Array of those, not {class}");
        Error::new(Ruby::get_with(key).exception_type_error(), message).into()
    })
}
