//! Calls on whole filters. They pause between spans, so other threads may change the filters.

use magnus::{Error, Object, RModule, Ruby, function};
use sbloomfilter_core::{Combine, Filter, Overlap, Span};

use crate::clock;
use crate::errors::{Result, pause};
use crate::handle::{self, This};
use crate::plan::Plan;

pub fn each_span(
    ruby: &Ruby,
    plan: &sbloomfilter_core::Plan,
    mut work: impl FnMut(&Span) -> Result<()>,
) -> Result<()> {
    plan.spans().try_for_each(|span| {
        pause(ruby)?;
        work(&span)
    })
}

fn plan_of(this: This) -> Result<sbloomfilter_core::Plan> {
    handle::read(this, Filter::plan)
}

fn plan(this: This) -> Result<Plan> {
    plan_of(this).map(Plan)
}

fn create(this: This, plan: &Plan) -> Result<()> {
    handle::install(this, Filter::empty(&plan.0)?, None)
}

fn copy(ruby: &Ruby, this: This, original: This) -> Result<()> {
    let plan = plan_of(original)?;
    let mut copy = Filter::empty(&plan)?;
    each_span(ruby, &plan, |span| {
        Ok(handle::read(original, |it| {
            copy.combine(Combine::Union, it, span)
        })??)
    })?;
    handle::install(this, copy, None)
}

fn check_compatible(this: This, other: This) -> Result<()> {
    Ok(plan_of(this)?.check_compatible(&plan_of(other)?)?)
}

fn overlap(ruby: &Ruby, this: This, other: This) -> Result<Overlap> {
    let mut overlap = Overlap::default();
    each_span(ruby, &plan_of(this)?, |span| {
        Ok(handle::read_both(this, other, |a, b| {
            a.compare(b, span, &mut overlap)
        })??)
    })?;
    Ok(overlap)
}

fn combine(ruby: &Ruby, this: This, other: This, how: Combine) -> Result<()> {
    each_span(ruby, &plan_of(this)?, |span| {
        let outcome = handle::write_from(this, other, |a, b| a.combine(how, b, span))?;
        Ok(outcome.unwrap_or(Ok(()))?)
    })
}

/// A union that would break the filter's promise changes nothing.
fn unite(ruby: &Ruby, this: This, other: This) -> Result<()> {
    handle::write(this, |_| ())?;
    let has_room_for = |bits| handle::read(this, |filter| filter.check_room_for(bits));
    if has_room_for(handle::read(other, |filter| filter.used()[0])?)?.is_err() {
        has_room_for(overlap(ruby, this, other)?.only_theirs)??;
    }
    combine(ruby, this, other, Combine::Union)
}

fn intersect(ruby: &Ruby, this: This, other: This) -> Result<()> {
    combine(ruby, this, other, Combine::Intersection)
}

fn is_subset(ruby: &Ruby, this: This, other: This) -> Result<bool> {
    Ok(overlap(ruby, this, other)?.only_ours == 0)
}

fn is_equal(ruby: &Ruby, this: This, other: This) -> Result<bool> {
    clock::tick(this)?;
    clock::tick(other)?;
    Ok(handle::read_both(this, other, Filter::may_equal)?
        && overlap(ruby, this, other)? == Overlap::default())
}

fn used(this: This) -> Result<Vec<u64>> {
    clock::tick(this)?;
    handle::read(this, Filter::used)
}

fn approximate_count(this: This) -> Result<u64> {
    clock::tick(this)?;
    handle::read(this, Filter::approximate_count)
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("plan", function!(plan, 1))?;
    native.define_singleton_method("create", function!(create, 2))?;
    native.define_singleton_method("copy", function!(copy, 2))?;
    native.define_singleton_method("check_compatible", function!(check_compatible, 2))?;
    native.define_singleton_method("unite", function!(unite, 2))?;
    native.define_singleton_method("intersect", function!(intersect, 2))?;
    native.define_singleton_method("subset?", function!(is_subset, 2))?;
    native.define_singleton_method("equal_cells?", function!(is_equal, 2))?;
    native.define_singleton_method("used", function!(used, 1))?;
    native.define_singleton_method("approximate_count", function!(approximate_count, 1))
}
