//! The Ruby binding: keys in, errors out, and interrupts.
//!
//! The calls for one key are methods of `BloomFilter`. All the rest are functions of the
//! private module `BloomFilter::Native`, which the Ruby code wraps.

mod arrays;
mod clock;
mod errors;
mod handle;
mod keys;
mod line_source;
mod lines;
mod plan;
mod single;
mod stored;
mod whole;

use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    // SAFETY: this only marks the methods defined from here on. `handle` says why Ractors
    // may call them in parallel.
    unsafe { rb_sys::rb_ext_ractor_safe(true) };
    let class = ruby.define_class("BloomFilter", ruby.class_object())?;
    let native = class.define_module("Native")?;
    handle::define(class, native)?;
    single::define(class, native)?;
    arrays::define(native)?;
    lines::define(native)?;
    plan::define(ruby, native)?;
    stored::define(native)?;
    whole::define(native)
}
