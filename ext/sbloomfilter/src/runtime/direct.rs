//! The calls for one key. Each tries a direct path that skips magnus, whose checks cost as
//! much as the probe. Whatever is unusual, and every error, takes the general path.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::{RClass, Ruby, Value};
use rb_sys::{Qfalse, Qnil, Qtrue, StableApiDefinition, VALUE};
use sbloomfilter_core::Op;

use super::handle::{Handle, flag};
use super::{FilterObject, Result, keys};

/// When a call needs its answer. An add that needs none now may be delayed.
#[derive(Clone, Copy, PartialEq)]
pub enum Answering {
    Now,
    Never,
    /// If the key is new, either the answer or the handle's tally says so.
    ByTally,
}

/// A method that takes one key. Its answer is a count, or 1 for yes and 0 for no.
pub trait KeyMethod {
    const OP: Op;
    const ANSWERING: Answering;
    /// What it returns for no, and for yes.
    const RETURNS: [Returned; 2];

    fn general(this: FilterObject, key: Value) -> Result<u8>;
}

#[derive(Clone, Copy)]
pub enum Returned {
    False,
    True,
    Nil,
    Receiver,
    Number,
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
    // SAFETY: passed on from the caller.
    let answer = unsafe { answer::<M>(this, key) };
    match M::RETURNS[usize::from(answer != 0)] {
        Returned::False => Qfalse.into(),
        Returned::True => Qtrue.into(),
        Returned::Nil => Qnil.into(),
        Returned::Receiver => this,
        Returned::Number => keys::fixnum(answer.into()),
    }
}

/// # Safety
/// Both objects must be live. It may raise, so the caller must have no destructor pending.
#[inline(always)]
pub(super) unsafe fn answer<M: KeyMethod>(this: VALUE, key: VALUE) -> u8 {
    // SAFETY: `attempt` calls nothing while it has the bytes.
    unsafe {
        plain_receiver::<M>(this, 0)
            .and_then(|handle| attempt::<M>(handle, keys::string_bytes(key)?))
            .unwrap_or_else(|| answer_slowly::<M>(this, key))
    }
}

/// Other plain keys, Symbols, key rules and the default clock need no Ruby code either, but would
/// slow Strings.
///
/// # Safety
/// As for [`answer`].
#[cold]
#[inline(never)]
unsafe fn answer_slowly<M: KeyMethod>(this: VALUE, key: VALUE) -> u8 {
    // SAFETY: as in `answer`. An attempt that fails changes nothing, so the general path can make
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
        let ruby = Ruby::get_with(this);
        let answer = magnus::method::Method1::call_handle_error(general, &ruby, this, key);
        rb_sys::macros::FIX2LONG(answer.as_raw()) as u8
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
        let (allowed, frozen) = match M::OP.is_query() {
            true => (allowed | flag::BORROWED_TO_READ | flag::JOURNALED, false),
            false => (allowed, rb_sys::stable_api::get_default().frozen_p(this)),
        };
        (!frozen && !handle.has(!(allowed | flag::DELAYING))).then_some(handle)
    }
}

/// A panic becomes `None`, so that it cannot abort at the edge of an `extern "C"` function.
///
/// # Safety
/// `handle` must have come from [`plain_receiver`], with no call into Ruby since.
#[inline(always)]
unsafe fn attempt<M: KeyMethod>(handle: &Handle, key: &[u8]) -> Option<u8> {
    // SAFETY: the object is not borrowed, nor frozen if it is to change, and no Ruby code runs here.
    let answer = move || unsafe {
        let tallies = M::ANSWERING == Answering::ByTally;
        let new = match M::OP {
            Op::Contains => return handle.filter()?.try_contains(key).map(u8::from),
            Op::Count => return handle.filter()?.try_count(key),
            Op::Delete => return handle.filter_mut().as_mut()?.try_delete(key).map(u8::from),
            _ if M::ANSWERING != Answering::Now && handle.add_later(key, tallies) => false,
            op => handle.filter_mut().as_mut()?.try_add(key, op)?,
        };
        handle.count_inserts(1);
        Some(new.into())
    };
    catch_unwind(AssertUnwindSafe(answer)).ok()?
}
