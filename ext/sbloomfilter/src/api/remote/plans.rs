//! Plans as they are stored on a server, and their changes.

use magnus::{Error, Object, RModule, RString, Ruby, Symbol, function};
use sbloomfilter_core::format::Header;
use sbloomfilter_core::kind::expiring::is_live;
use sbloomfilter_core::plan::{Reshape, Source, TableSpec};
use sbloomfilter_core::remote;

use crate::api::plan::{Plan, on_full_named};
use crate::runtime::{Result, with_bytes};

/// The new plan, and for each of its tables the earlier one that it keeps, or nil for an empty one.
type Change = (Plan, Vec<Option<usize>>);

fn change(Reshape { plan, sources }: Reshape) -> Change {
    let kept = |source| match source {
        Source::Kept(table) => Some(table),
        _ => None,
    };
    (Plan(plan), sources.into_iter().map(kept).collect())
}

fn grown(plan: &Plan) -> Result<Change> {
    Ok(change(plan.0.clone().make_room()?))
}

fn shrunk(plan: &Plan) -> Change {
    change(remote::shrunk(&plan.0))
}

fn advanced(plan: &Plan, seconds: f64) -> Result<Option<Change>> {
    Ok(remote::advanced(&plan.0, seconds)?.map(change))
}

fn cleared(plan: &Plan) -> Change {
    change(remote::cleared(&plan.0))
}

fn with_on_full(plan: &Plan, choice: Symbol) -> Result<Change> {
    let unchanged = Reshape::of(plan.0.clone());
    Ok(change(unchanged.with_on_full(on_full_named(choice)?)?))
}

fn shifted(plan: &Plan, seconds: f64) -> Plan {
    Plan(remote::shifted(&plan.0, seconds))
}

fn period_end(plan: &Plan) -> f64 {
    remote::period_end(&plan.0)
}

fn check_same_sort(plan: &Plan, other: &Plan) -> Result<()> {
    Ok(plan.0.check_same_sort(&other.0)?)
}

fn check_not_overfull(plan: &Plan, used: Vec<u64>) -> Result<()> {
    let way_out = "rebuild it with a larger capacity";
    match plan.0.is_overfull(&used) {
        true => Err(plan.0.params.full(way_out).into()),
        false => Ok(()),
    }
}

fn header(ruby: &Ruby, plan: &Plan) -> Result<RString> {
    let header = Header::unsealed(remote::storable(&plan.0)?);
    Ok(ruby.str_from_slice(&header.encode()?))
}

/// For each table, its segments, the bytes in one, whether its keys still count, and its period.
fn tables(plan: &Plan) -> Vec<(u64, u64, bool, i64)> {
    let facts = |table: &TableSpec| {
        let (segments, live) = (
            table.shape.segments(),
            is_live(table.period(), plan.0.period()),
        );
        (
            segments,
            table.shape.bytes() / segments,
            live,
            table.period(),
        )
    };
    plan.0.tables().iter().map(facts).collect()
}

fn shard_key(name: String, place: u32, segment: u64) -> String {
    remote::shard_key(&name, place, segment)
}

fn count_united(plan: &Plan, joined: RString, len: usize) -> u64 {
    let cell = plan.0.kind.cell;
    with_bytes(joined, |it| remote::count_united(it, cell, len))
}

pub fn define(remote: RModule) -> std::result::Result<(), Error> {
    remote.define_singleton_method("grown", function!(grown, 1))?;
    remote.define_singleton_method("shrunk", function!(shrunk, 1))?;
    remote.define_singleton_method("advanced", function!(advanced, 2))?;
    remote.define_singleton_method("cleared", function!(cleared, 1))?;
    remote.define_singleton_method("with_on_full", function!(with_on_full, 2))?;
    remote.define_singleton_method("shifted", function!(shifted, 2))?;
    remote.define_singleton_method("period_end", function!(period_end, 1))?;
    remote.define_singleton_method("check_not_overfull", function!(check_not_overfull, 2))?;
    remote.define_singleton_method("check_same_sort", function!(check_same_sort, 2))?;
    remote.define_singleton_method("header", function!(header, 1))?;
    remote.define_singleton_method("tables", function!(tables, 1))?;
    remote.define_singleton_method("shard_key", function!(shard_key, 3))?;
    remote.define_singleton_method("count_united", function!(count_united, 3))
}
