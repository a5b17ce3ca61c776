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
use crate::{clock, keys};

/// Runs all the Ruby code that a key needs, then gives `work` its bytes.
fn with_bytes<R>(this: This, key: Value, work: impl FnOnce(&[u8]) -> Result<R>) -> Result<R> {
    clock::tick(this)?;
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

/// Answers for a key's bytes with no Ruby code, or gives `None`.
trait Direct: Fn(&Handle, &[u8]) -> Option<bool> + Copy {}
impl<F: Fn(&Handle, &[u8]) -> Option<bool> + Copy> Direct for F {}

type General = unsafe extern "C" fn(Value, Value) -> Value;

/// Answers with `direct` where it can, and otherwise with `general`.
///
/// # Safety
/// `this` must be a `BloomFilter` and `key` a live object, as in any call from Ruby.
/// This may raise, so the caller must have no destructor pending.
#[inline(always)]
unsafe fn answer(this: VALUE, key: VALUE, direct: impl Direct, general: General) -> bool {
    // SAFETY: passed on from the caller, and `direct` runs no Ruby code.
    unsafe {
        let handle = handle_of(this);
        keys::string_bytes(key)
            .filter(|_| handle.is_direct())
            .and_then(|bytes| attempt(direct, handle, bytes))
            .unwrap_or_else(|| answer_the_rest(this, key, direct, general))
    }
}

/// Symbols, Integers and the default clock need no Ruby code either, but would slow Strings.
///
/// # Safety
/// As for [`answer`].
#[cold]
#[inline(never)]
unsafe fn answer_the_rest(this: VALUE, key: VALUE, direct: impl Direct, general: General) -> bool {
    let mut digits = itoa::Buffer::new();
    // SAFETY: passed on from the caller, and `direct` runs no Ruby code. An attempt that
    // fails changes nothing, so `general` can make it again, and raise.
    unsafe {
        let (handle, object) = (handle_of(this), Value::from_raw(this));
        if (handle.is_direct() || clock::tick_by_default(handle, object))
            && let Some(bytes) = keys::plain_bytes(key, &mut digits)
            && let Some(answer) = attempt(direct, handle, bytes)
        {
            return answer;
        }
        general(object, Value::from_raw(key)).to_bool()
    }
}

/// # Safety
/// `this` must be a live `BloomFilter`.
#[inline(always)]
unsafe fn handle_of<'a>(this: VALUE) -> &'a Handle {
    // SAFETY: every `BloomFilter` comes from our allocator, and so wraps a `Handle`.
    unsafe { &*rb_sys::macros::RTYPEDDATA_GET_DATA(this).cast() }
}

/// A panic becomes `None`, so that it cannot abort at the edge of an `extern "C"` function.
#[inline(always)]
fn attempt(direct: impl Direct, handle: &Handle, key: &[u8]) -> Option<bool> {
    catch_unwind(AssertUnwindSafe(move || direct(handle, key))).ok()?
}

/// # Safety
/// As for [`answer`].
#[inline(always)]
unsafe fn query(this: VALUE, key: VALUE) -> bool {
    let direct = |handle: &Handle, key: &[u8]| handle.peek(move |filter| filter.contains(key));
    // SAFETY: passed on from the caller.
    unsafe { answer(this, key, direct, method!(contains, 1)) }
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
    unsafe {
        answer(
            this,
            key,
            #[inline(always)]
            move |handle: &Handle, key: &[u8]| {
                if rb_sys::stable_api::get_default().frozen_p(this) {
                    return None;
                }
                let new = handle.change(move |filter| filter.add(key, repeats).ok())??;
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
