//! The native methods. The calls for one key belong to `BloomFilter`. All the rest belong to the
//! private module `BloomFilter::Native`, which the Ruby code wraps.

mod batches;
mod config;
mod filter;
mod keys;
mod lines;
mod op;
mod rebuild;
mod remote;
mod storage;

use magnus::{Error, Module, RClass, RModule, Ruby, TypedData};

use crate::runtime::FilterObject;

pub fn define(ruby: &Ruby) -> Result<(), Error> {
    let class = ruby.define_class("BloomFilter", ruby.class_object())?;
    FilterObject::define_allocator(class);
    let native = class.define_module("Native")?;
    op::define(native)?;
    keys::define(class, native)?;
    batches::define(native)?;
    lines::define(ruby, native)?;
    filter::define(native)?;
    storage::define(native)?;
    rebuild::define(ruby, native)?;
    config::define(ruby, native)?;
    remote::define(ruby, native)
}

fn define_class<T: TypedData>(ruby: &Ruby, native: RModule, name: &str) -> Result<RClass, Error> {
    native.define_class(name, ruby.class_object())?;
    // Looks the class up now, while only one Ractor runs.
    Ok(T::class(ruby))
}
