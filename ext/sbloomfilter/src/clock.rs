//! Tells an expiring filter the time, by the user's clock or the default one.

use magnus::rb_sys::{AsRawId, AsRawValue};
use magnus::value::{LazyId, ReprValue};
use magnus::{Ruby, Value};
use sbloomfilter_core::{Kind, steady_unix_time};

use crate::errors::Result;
use crate::handle::{self, Handle, This};

fn has_own_clock(object: Value) -> bool {
    static CLOCK: LazyId = LazyId::new("@bloom_clock");
    let name = LazyId::get_inner_with(&CLOCK, &Ruby::get_with(object));
    // SAFETY: this reads a variable of a live object, and neither raises nor runs Ruby code.
    !rb_sys::macros::NIL_P(unsafe { rb_sys::rb_attr_get(object.as_raw(), name.as_raw()) })
}

/// Runs no Ruby code. Returns false unless the filter is open, expiring, and on the default clock.
pub fn tick_by_default(handle: &Handle, object: Value) -> bool {
    !handle.is_closed()
        && handle.peek(|filter| filter.params().kind) == Some(Kind::Expiring)
        && !has_own_clock(object)
        && handle.peek(|filter| filter.advance_to(steady_unix_time())) == Some(Ok(()))
}

/// Does nothing for the other kinds. The user's clock is Ruby code.
pub fn tick(this: This) -> Result<()> {
    if handle::params(this)?.kind == Kind::Expiring && !tick_by_default(&this, this.as_value()) {
        let seconds: f64 = this.funcall("current_time", ())?;
        handle::read(this, |filter| filter.advance_to(seconds))??;
    }
    Ok(())
}
