//! The calls on whole filters.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use magnus::{Error, Object, RModule, Symbol, function};
use sbloomfilter_core::filter::Filter;
use sbloomfilter_core::machine::{Stop, fork};

use super::config::{Config, on_full_named};
use crate::runtime::{FilterObject, Result};

fn create(this: FilterObject, config: &Config) -> Result<()> {
    this.install(Filter::empty(&config.0)?)
}

fn copy(this: FilterObject, original: FilterObject) -> Result<()> {
    original.read_own_clock()?;
    this.install(original.scan(Filter::copy)?)
}

fn config(this: FilterObject) -> Result<Config> {
    this.read(|filter| Ok(Config(filter.config())))
}

/// The config and the cells in use in each of its tables, at one moment.
fn usage(this: FilterObject) -> Result<(Config, Vec<u64>)> {
    this.read_own_clock()?;
    this.read(|filter| Ok((Config(filter.config()), filter.used()?)))
}

fn approximate_count(this: FilterObject) -> Result<f64> {
    this.read_own_clock()?;
    match this.read(|filter| Ok(filter.counts_by_scanning()))? {
        true => this.scan(Filter::approximate_count),
        false => this.read(|filter| filter.approximate_count(&Stop::default())),
    }
}

fn clear(this: FilterObject) -> Result<()> {
    this.change(None, |filter, _, stop| filter.clear(stop))?;
    this.forget_inserts();
    Ok(())
}

fn set_on_full(this: FilterObject, name: Symbol) -> Result<()> {
    let on_full = on_full_named(name)?;
    this.read_own_clock()?;
    this.change(None, |filter, _, stop| filter.set_on_full(on_full, stop))
}

fn check_compatible(this: FilterObject, other: FilterObject) -> Result<()> {
    Ok(config(this)?.0.check_unites_with(&config(other)?.0)?)
}

static UNIONS: AtomicU32 = AtomicU32::new(0);

/// Changes whenever a filter may have got keys that its `num_set` leaves out.
fn forks_and_unions() -> u32 {
    fork::children().wrapping_add(UNIONS.load(Relaxed))
}

fn unite(this: FilterObject, other: FilterObject) -> Result<()> {
    UNIONS.fetch_add(1, Relaxed);
    let other = Some(other).filter(|&other| !this.is(other));
    this.change(other, |ours, theirs, stop| match theirs {
        Some(theirs) => ours.unite(theirs, stop),
        None => ours.unite(&ours.copy(stop)?, stop),
    })
}

fn intersect(this: FilterObject, other: FilterObject) -> Result<()> {
    let other = Some(other).filter(|&other| !this.is(other));
    this.change(other, |ours, theirs, stop| {
        theirs.map_or(Ok(()), |it| ours.intersect(it, stop))
    })
}

/// Checks a file that is open for writing and lifts its seal, unless that is done.
pub fn verify(this: FilterObject) -> Result<()> {
    this.change(None, |filter, _, stop| filter.prepare_for_write(stop))
}

fn is_rebuilding(this: FilterObject) -> Result<bool> {
    this.read(|filter| Ok(filter.is_rebuilding()))
}

fn is_subset(this: FilterObject, other: FilterObject) -> Result<bool> {
    this.scan_with(other, Filter::is_subset)
}

fn is_equal(this: FilterObject, other: FilterObject) -> Result<bool> {
    this.read_own_clock()?;
    other.read_own_clock()?;
    this.scan_with(other, Filter::is_equal)
}

fn check_needs_no_clock(this: FilterObject) -> Result<()> {
    this.read(|filter| {
        filter
            .timeline()
            .map_or(Ok(()), |it| it.check_needs_no_clock())
    })
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("create", function!(create, 2))?;
    native.define_singleton_method("copy", function!(copy, 2))?;
    native.define_singleton_method("config", function!(config, 1))?;
    native.define_singleton_method("usage", function!(usage, 1))?;
    native.define_singleton_method("approximate_count", function!(approximate_count, 1))?;
    native.define_singleton_method("clear", function!(clear, 1))?;
    native.define_singleton_method("set_on_full", function!(set_on_full, 2))?;
    native.define_singleton_method("check_compatible", function!(check_compatible, 2))?;
    native.define_singleton_method("unite", function!(unite, 2))?;
    native.define_singleton_method("forks_and_unions", function!(forks_and_unions, 0))?;
    native.define_singleton_method("intersect", function!(intersect, 2))?;
    native.define_singleton_method("rebuilding?", function!(is_rebuilding, 1))?;
    native.define_singleton_method("subset?", function!(is_subset, 2))?;
    native.define_singleton_method("equal_cells?", function!(is_equal, 2))?;
    native.define_singleton_method("check_needs_no_clock", function!(check_needs_no_clock, 1))?;
    native.define_singleton_method("inserts", function!(FilterObject::inserts, 1))?;
    native.define_singleton_method("initialized?", function!(FilterObject::is_initialized, 1))?;
    native.define_singleton_method("closed?", function!(FilterObject::is_closed, 1))?;
    native.define_singleton_method("verify", function!(verify, 1))?;
    native.define_singleton_method("flush", function!(FilterObject::flush, 1))?;
    native.define_singleton_method("close", function!(FilterObject::close, 1))
}
