//! The changes to a plan that only a filter on a server needs.

use crate::error::{Error, Result, require};
use crate::layout::Shape;
use crate::layout::sizing::MAX_SEGMENT_BYTES;
use crate::plan::{NEVER, Plan, Reshape, Source};

/// The plan to store, where nothing would keep a count of phantom keys true.
pub fn storable(plan: &Plan) -> Result<Plan> {
    let is_small = |it: &Shape| it.bytes() / it.segments() <= MAX_SEGMENT_BYTES;
    require(
        plan.params.promise.is_some() && plan.shapes().all(is_small),
        Error::Unsupported("only a filter made with capacity: can be split into shards"),
    )?;
    Ok(Reshape::of(plan.clone()).with_note(plan.period()).plan)
}

/// The seconds in a period, and those by which the filter's time is ahead of its clock.
fn timing(plan: &Plan) -> Option<(f64, f64)> {
    let lead = bytemuck::cast(plan.tables[0].notes[1]);
    plan.params.window.map(|it| (it.seconds / 2.0, lead))
}

/// The same plan under a clock that is behind the present one by `seconds`.
pub fn shifted(plan: &Plan, seconds: f64) -> Plan {
    let mut plan = plan.clone();
    if let Some((_, lead)) = timing(&plan) {
        plan.tables[0].notes[1] = bytemuck::cast(lead + seconds);
    }
    plan
}

/// When the present period ends, in seconds on the clock.
pub fn period_end(plan: &Plan) -> f64 {
    let end = |(length, lead)| (plan.period() as f64 + 1.0) * length - lead;
    timing(plan).map_or(f64::INFINITY, end)
}

/// The change that gives the period of `seconds` a table, if it has none. Time never goes back.
pub fn advanced(plan: &Plan, seconds: f64) -> Result<Option<Reshape>> {
    let Some((length, lead)) = timing(plan) else {
        return Ok(None);
    };
    let now = (((seconds + lead) / length).floor() as i64).max(plan.period());
    let lasting = &plan.tables[..plan.kind.lasting];
    let is_open = now == plan.period() && lasting.iter().any(|it| it.period() == now);
    let open = || Reshape::of(plan.clone()).with_note(now).plan.make_room();
    (!is_open).then(open).transpose()
}

/// With no keys left, the time can start afresh.
pub fn cleared(plan: &Plan) -> Reshape {
    let note = if plan.kind.has_window { NEVER } else { 0 };
    let mut change = Reshape::of(plan.clone()).cleared().with_note(note);
    change.sources.fill(Source::New);
    change
}

/// The plan as it was before its last growth.
pub fn shrunk(plan: &Plan) -> Reshape {
    let mut plan = plan.clone();
    plan.tables
        .truncate(plan.kind.lasting.max(plan.tables.len() - 1));
    Reshape::of(plan)
}
