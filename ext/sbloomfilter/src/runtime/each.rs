//! Answering for each item of any Enumerable as it comes, from a block that is written in Rust.

use std::ffi::c_int;

use magnus::rb_sys::{AsRawValue, protect};
use magnus::{RArray, Ruby, Value};
use rb_sys::VALUE;
use rb_sys::macros::{FIX2LONG, RARRAY_CONST_PTR};

use super::direct::answer;
use super::{FilterObject, KeyMethod, Result, keys};

const COUNT: usize = 4;

/// Returns how many items get the `wanted` answer, and appends them to `picked` if that is given.
/// With no `wanted`, it appends each item's answer instead. `key_of` is nil, or a Proc that gives an item's key.
pub fn pick_each<M: KeyMethod>(
    this: FilterObject,
    wanted: Option<bool>,
    items: Value,
    key_of: Value,
    picked: Option<RArray>,
) -> Result<usize> {
    let ruby = Ruby::get_with(items);
    // An `each` may keep its block and call it later, so the block's state is the GC's to keep.
    let state = ruby.into_value((this, wanted, key_of, picked, 0)).as_raw();
    // SAFETY: Ruby calls `on_item` with this state, and `protect` catches whatever it raises.
    // Hiding the Array keeps it from all Ruby code.
    unsafe {
        protect(|| {
            let (each, state) = (
                rb_sys::rb_intern(c"each".as_ptr()),
                rb_sys::rb_obj_hide(state),
            );
            rb_sys::rb_block_call(
                items.as_raw(),
                each,
                0,
                std::ptr::null(),
                Some(on_item::<M>),
                state,
            )
        })?;
        Ok(FIX2LONG(*RARRAY_CONST_PTR(std::hint::black_box(state)).add(COUNT)) as usize)
    }
}

/// # Safety
/// Only Ruby may call this, with the state that `pick_each` made.
unsafe extern "C" fn on_item<M: KeyMethod>(
    item: VALUE,
    state: VALUE,
    count: c_int,
    values: *const VALUE,
    _: VALUE,
) -> VALUE {
    let (nil, yes): (VALUE, VALUE) = (rb_sys::Qnil.into(), rb_sys::Qtrue.into());
    // SAFETY: the state has five values, which are copied to the stack. No destructor is pending.
    unsafe {
        let [this, wanted, key_of, picked] = *RARRAY_CONST_PTR(state).cast::<[VALUE; COUNT]>();
        // Several values are one item, as they are for `to_a`.
        let item = match count {
            2.. => rb_sys::rb_ary_new_from_values(count.into(), values),
            _ => item,
        };
        let key = match key_of == nil {
            true => item,
            false => rb_sys::rb_proc_call_with_block(key_of, 1, &item, nil),
        };
        let is_yes = answer::<M>(this, key) != 0;
        if wanted == nil {
            rb_sys::rb_ary_push(picked, if is_yes { yes } else { rb_sys::Qfalse.into() });
        } else if is_yes == (wanted == yes) {
            if picked != nil {
                rb_sys::rb_ary_push(picked, item);
            }
            let count = FIX2LONG(*RARRAY_CONST_PTR(state).add(COUNT));
            rb_sys::rb_ary_store(state, COUNT as _, keys::fixnum(count + 1));
        }
    }
    nil
}
