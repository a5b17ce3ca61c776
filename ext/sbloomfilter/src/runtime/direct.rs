//! The calls for one key. Each tries a direct path that skips magnus, whose checks cost as
//! much as the probe. Whatever is unusual, and every error, takes the general path.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{RClass, Ruby, Value};
use rb_sys::{Qfalse, Qnil, Qtrue, StableApiDefinition, VALUE};
use sbloomfilter_core::kind::Repeats;

use super::handle::{Handle, flag};
use super::{FilterObject, Result, keys};

/// A method of `BloomFilter` that takes one key.
pub trait KeyMethod {
    /// How it adds the key, or `None` if it only asks for it.
    const ADDS: Option<Repeats>;
    /// What it returns when the key was not, and when it was, new or found.
    const RETURNS: [Returned; 2];

    fn general(this: FilterObject, key: Value) -> Result<bool>;
}

#[derive(Clone, Copy)]
pub enum Returned {
    False,
    True,
    Nil,
    Receiver,
}

pub fn define_key_method<M: KeyMethod>(class: RClass, name: &CStr) {
    type Method = unsafe extern "C" fn(VALUE, VALUE) -> VALUE;
    // SAFETY: Ruby takes any function as one without arguments, and calls it with `self`
    // and as many as the arity says.
    unsafe {
        let untyped = std::mem::transmute::<Method, unsafe extern "C" fn() -> VALUE>(call::<M>);
        rb_sys::rb_define_method(class.as_raw(), name.as_ptr(), Some(untyped), 1);
    }
}

/// # Safety
/// Only Ruby may call this. It may raise, and has no destructor pending when it does.
unsafe extern "C" fn call<M: KeyMethod>(this: VALUE, key: VALUE) -> VALUE {
    // SAFETY: both objects are live, and `attempt` calls nothing while it has the bytes.
    let answer = unsafe {
        plain_receiver::<M>(this, 0)
            .and_then(|handle| attempt::<M>(handle, keys::string_bytes(key)?))
            .unwrap_or_else(|| call_slowly::<M>(this, key))
    };
    match M::RETURNS[usize::from(answer)] {
        Returned::False => Qfalse.into(),
        Returned::True => Qtrue.into(),
        Returned::Nil => Qnil.into(),
        Returned::Receiver => this,
    }
}

/// Other plain keys, Symbols, key rules and the default clock need no Ruby code either, but would slow Strings.
///
/// # Safety
/// As for [`call`].
#[cold]
#[inline(never)]
unsafe fn call_slowly<M: KeyMethod>(this: VALUE, key: VALUE) -> bool {
    // SAFETY: as in `call`. An attempt that fails changes nothing, so the general path can make
    // it again, and raise.
    unsafe {
        let name = Value::from_raw(keys::unsymbolized(key));
        let allowed = flag::SYSTEM_CLOCK | flag::IGNORE_CASE | flag::TRIM;
        if let Some(handle) = plain_receiver::<M>(this, allowed) {
            if handle.has(flag::SYSTEM_CLOCK) {
                handle.filter().inspect(|filter| filter.tick());
            }
            let attempt = |bytes: &[u8]| attempt::<M>(handle, bytes);
            if let Ok(Some(answer)) = keys::with_key(name, handle.rules(), attempt) {
                return answer;
            }
        }
        let general =
            |this: FilterObject, key| this.refuse_block().and_then(|()| M::general(this, key));
        let (this, key) = (Value::from_raw(this), Value::from_raw(key));
        magnus::method::Method1::call_handle_error(general, &Ruby::get_with(this), this, key)
            .to_bool()
    }
}

/// The handle, if nothing but the `allowed` flags stands between this call and the filter.
///
/// # Safety
/// `this` must be a live object.
#[inline(always)]
unsafe fn plain_receiver<'a, M: KeyMethod>(this: VALUE, allowed: u16) -> Option<&'a Handle> {
    // SAFETY: passed on from the caller. Asking for the block and the frozen bit runs no Ruby code.
    unsafe {
        let handle = Handle::inside(this).filter(|_| rb_sys::rb_block_given_p() == 0)?;
        let (allowed, frozen) = match M::ADDS {
            Some(_) => (allowed, rb_sys::stable_api::get_default().frozen_p(this)),
            None => (allowed | flag::LENT_TO_READ | flag::JOURNALED, false),
        };
        (!frozen && !handle.has(!allowed)).then_some(handle)
    }
}

/// A panic becomes `None`, so that it cannot abort at the edge of an `extern "C"` function.
///
/// # Safety
/// `handle` must have come from [`plain_receiver`], with no call into Ruby since.
#[inline(always)]
unsafe fn attempt<M: KeyMethod>(handle: &Handle, key: &[u8]) -> Option<bool> {
    // SAFETY: the object is not lent, nor frozen if it is to change, and no Ruby code runs here.
    let answer = move || unsafe {
        let Some(repeats) = M::ADDS else {
            return handle.filter()?.try_contains(key);
        };
        let new = handle.slot().as_mut()?.try_add(key, repeats)?;
        handle.count_inserts(1);
        Some(new)
    };
    catch_unwind(AssertUnwindSafe(answer)).ok()?
}
