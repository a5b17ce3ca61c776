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
    handle::tick(this)?;
    let custom_hash = handle::params(this)?.hash == Hash::Given;
    let mut digits = itoa::Buffer::new();
    // SAFETY: each `work` only passes the bytes to a borrow, which runs no Ruby code.
    let plain = unsafe { keys::plain_bytes(key.as_raw(), &mut digits) };
    if let Some(bytes) = plain.filter(|_| !custom_hash) {
        return work(bytes);
    }
    let mut text = keys::text(key)?;
    if custom_hash {
        text = this.funcall::<_, _, RString>("custom_positions", (text,))?;
    }
    // SAFETY: as above.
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
    Ok(with_bytes(this, key, |key| {
        handle::read(this, |it| it.count(key))
    })??)
}

fn delete(this: This, key: Value) -> Result<bool> {
    Ok(with_bytes(this, key, |key| {
        handle::write(this, |it| it.delete(key))
    })??)
}

fn add_counting_repeats(this: This, key: Value) -> Result<bool> {
    add(this, key, Repeats::Count)
}

fn add_ignoring_repeats(this: This, key: Value) -> Result<bool> {
    add(this, key, Repeats::Ignore)
}

type General = unsafe extern "C" fn(Value, Value) -> Value;

/// The filter and the bytes, if the key is a String and the filter needs no Ruby code.
///
/// # Safety
/// `this` must be a `BloomFilter` and `key` a live object, as in any call from Ruby.
/// The results are valid only until Ruby code runs.
#[inline(always)]
unsafe fn direct<'a>(this: VALUE, key: VALUE) -> Option<(&'a Handle, &'a [u8])> {
    // SAFETY: every `BloomFilter` comes from our allocator, and so wraps a `Handle`.
    unsafe {
        let handle = &*rb_sys::macros::RTYPEDDATA_GET_DATA(this).cast::<Handle>();
        Some((
            handle,
            keys::string_bytes(key).filter(|_| handle.is_direct())?,
        ))
    }
}

/// A panic becomes `None`, so that it cannot abort at the edge of an `extern "C"` function.
#[inline(always)]
fn caught(work: impl FnOnce() -> Option<bool>) -> Option<bool> {
    catch_unwind(AssertUnwindSafe(work)).ok()?
}

/// # Safety
/// As for [`direct`]. It may raise, so the caller must have no destructor pending.
#[cold]
#[inline(never)]
unsafe fn call(general: General, this: VALUE, key: VALUE) -> bool {
    // SAFETY: passed on from the caller.
    unsafe { general(Value::from_raw(this), Value::from_raw(key)) }.to_bool()
}

/// # Safety
/// As for [`call`].
#[inline(always)]
unsafe fn query(this: VALUE, key: VALUE) -> bool {
    // SAFETY: passed on from the caller, and no Ruby code runs while the bytes are in use.
    unsafe {
        direct(this, key)
            .and_then(|(handle, key)| caught(move || handle.peek(move |it| it.contains(key))))
            .unwrap_or_else(|| call(method!(contains, 1), this, key))
    }
}

/// # Safety
/// As for [`call`].
#[inline(always)]
unsafe fn store(this: VALUE, key: VALUE, repeats: Repeats) -> bool {
    let general: General = match repeats {
        Repeats::Count => method!(add_counting_repeats, 1),
        Repeats::Ignore => method!(add_ignoring_repeats, 1),
    };
    // SAFETY: as in `query`, and `change` is reached only if `this` is not frozen.
    unsafe {
        if !rb_sys::stable_api::get_default().frozen_p(this)
            && let Some((handle, key)) = direct(this, key)
            && let Some(new) = caught(move || handle.change(move |it| it.add(key, repeats).ok())?)
        {
            handle.count_inserts(1);
            return new;
        }
        // An add that fails changes nothing, so this can try it again, and raise.
        call(general, this, key)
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
