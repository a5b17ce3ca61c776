//! The calls for one key. Each tries a direct path that skips magnus, whose checks cost as
//! much as the probe. Whatever is unusual, and every error, takes the general path.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{Error, Object, RClass, RModule, RString, Value, function, method};
use rb_sys::{Qfalse, Qnil, Qtrue, StableApiDefinition, VALUE};
use sbloomfilter_core::{Hash, Repeats};

use crate::errors::Result;
use crate::handle::{self, Handle, This};
use crate::keys;

/// Runs all the Ruby code that a key needs, then gives `work` its bytes.
fn with_bytes<R>(this: This, key: Value, work: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    let mut text = keys::text(key)?;
    if handle::params(this)?.hash == Hash::Given {
        text = this.funcall::<_, _, RString>("custom_positions", (text,))?;
    }
    handle::tick(this)?;
    // SAFETY: each `work` only passes the bytes to a borrow, which runs no Ruby code.
    work(unsafe { text.as_slice() })
}

pub fn contains(this: This, key: Value) -> Result<bool> {
    with_bytes(this, key, |key| handle::read(this, |it| it.contains(key)))
}

/// Returns whether the key was new.
pub fn add(this: This, key: Value, repeats: Repeats) -> Result<bool> {
    with_bytes(this, key, |key| add_bytes(this, key, repeats))
}

pub fn add_bytes(this: This, key: &[u8], repeats: Repeats) -> Result<bool> {
    let new = handle::write(this, |filter| filter.add(key, repeats))??;
    this.count_inserts(1);
    Ok(new)
}

fn count(this: This, key: Value) -> Result<u64> {
    Ok(with_bytes(this, key, |key| handle::read(this, |it| it.count(key)))??)
}

fn delete(this: This, key: Value) -> Result<bool> {
    Ok(with_bytes(this, key, |key| handle::write(this, |it| it.delete(key)))??)
}

fn add_counting_repeats(this: This, key: Value) -> Result<bool> {
    add(this, key, Repeats::Count)
}

fn add_ignoring_repeats(this: This, key: Value) -> Result<bool> {
    add(this, key, Repeats::Ignore)
}

type General = unsafe extern "C" fn(Value, Value) -> Value;

/// Answers with `direct` if it can, and otherwise with `general`, which may raise.
///
/// # Safety
/// `this` must be a `BloomFilter` and `key` a live object, as in any call from Ruby.
#[inline(always)]
unsafe fn answer(
    this: VALUE,
    key: VALUE,
    direct: impl FnOnce(&Handle, &[u8]) -> Option<bool>,
    general: General,
) -> bool {
    let mut digits = itoa::Buffer::new();
    // SAFETY: every `BloomFilter` comes from our allocator, and so wraps a `Handle`. No Ruby
    // code runs while the bytes are in use. A raise skips no destructor, as none is pending.
    unsafe {
        let handle = &*rb_sys::macros::RTYPEDDATA_GET_DATA(this).cast::<Handle>();
        if handle.is_direct()
            && let Some(bytes) = keys::plain_bytes(key, &mut digits)
            && let Some(answer) = catch_unwind(AssertUnwindSafe(|| direct(handle, bytes)))
                .ok()
                .flatten()
        {
            return answer;
        }
        general(Value::from_raw(this), Value::from_raw(key)).to_bool()
    }
}

/// # Safety
/// As for [`answer`].
#[inline(always)]
unsafe fn query(this: VALUE, key: VALUE) -> bool {
    // SAFETY: passed on from the caller.
    unsafe {
        answer(
            this,
            key,
            #[inline(always)]
            |handle, key| handle.peek(|filter| filter.contains(key)),
            method!(contains, 1),
        )
    }
}

/// # Safety
/// As for [`answer`].
#[inline(always)]
unsafe fn store(this: VALUE, key: VALUE, repeats: Repeats) -> bool {
    let general: General = match repeats {
        Repeats::Count => method!(add_counting_repeats, 1),
        Repeats::Ignore => method!(add_ignoring_repeats, 1),
    };
    // SAFETY: passed on from the caller, and `change` is reached only if `this` is not frozen.
    // An add that fails changes nothing, so the general path can try it again.
    unsafe {
        answer(
            this,
            key,
            #[inline(always)]
            |handle, key| {
                if rb_sys::stable_api::get_default().frozen_p(this) {
                    return None;
                }
                let new = handle.change(|filter| filter.add(key, repeats).ok())??;
                handle.count_inserts(1);
                Some(new)
            },
            general,
        )
    }
}

fn boolean(truth: bool) -> VALUE {
    if truth { Qtrue } else { Qfalse }.into()
}

unsafe extern "C" fn include_p(this: VALUE, key: VALUE) -> VALUE {
    // SAFETY: called by Ruby.
    boolean(unsafe { query(this, key) })
}

unsafe extern "C" fn new_entry_p(this: VALUE, key: VALUE) -> VALUE {
    // SAFETY: called by Ruby.
    boolean(!unsafe { query(this, key) })
}

unsafe extern "C" fn insert(this: VALUE, key: VALUE) -> VALUE {
    // SAFETY: called by Ruby.
    unsafe { store(this, key, Repeats::Count) };
    Qnil.into()
}

unsafe extern "C" fn add_returning_self(this: VALUE, key: VALUE) -> VALUE {
    // SAFETY: called by Ruby.
    unsafe { store(this, key, Repeats::Count) };
    this
}

unsafe extern "C" fn add_p(this: VALUE, key: VALUE) -> VALUE {
    // SAFETY: called by Ruby.
    let new = unsafe { store(this, key, Repeats::Ignore) };
    if new { this } else { Qnil.into() }
}

pub fn define(class: RClass, native: RModule) -> std::result::Result<(), Error> {
    type Method = unsafe extern "C" fn(VALUE, VALUE) -> VALUE;
    let methods: [(&CStr, Method); 8] = [
        (c"include?", include_p),
        (c"member?", include_p),
        (c"===", include_p),
        (c"new_entry?", new_entry_p),
        (c"insert", insert),
        (c"add", add_returning_self),
        (c"<<", add_returning_self),
        (c"add?", add_p),
    ];
    for (name, method) in methods {
        // SAFETY: Ruby takes any function as one without arguments, and calls it with `self`
        // and as many as the arity says.
        unsafe {
            let untyped = std::mem::transmute::<Method, unsafe extern "C" fn() -> VALUE>(method);
            rb_sys::rb_define_method(class.as_raw(), name.as_ptr(), Some(untyped), 1);
        }
    }
    native.define_singleton_method("add", function!(add_counting_repeats, 2))?;
    native.define_singleton_method("count", function!(count, 2))?;
    native.define_singleton_method("delete", function!(delete, 2))?;
    native.define_singleton_method("key_text", function!(keys::text, 1))
}
