//! `Native::Remote`: what a filter in Redis needs of the core.

mod batch;
mod configs;
mod keys;

use magnus::{Error, Module, RModule, Ruby};
use sbloomfilter_core::remote::{ANY_EPOCH, COUNT_AT, STAMP_SIZE};

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    let remote = native.define_module("Remote")?;
    remote.const_set("STAMP_SIZE", STAMP_SIZE)?;
    remote.const_set("ANY_EPOCH", ANY_EPOCH)?;
    remote.const_set("COUNT_AT", COUNT_AT)?;
    configs::define(remote)?;
    batch::define(ruby, remote)
}
