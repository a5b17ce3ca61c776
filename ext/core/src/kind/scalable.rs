//! A filter for a stream of unknown size: a chain of layers that keeps its rate at every size.

use super::chain::{MAX_LAYERS, Series, leave_to_grow};
pub use super::fixed::assemble;
use super::has_no_notes;
use crate::layout::Cell;
use crate::plan::{Blueprint, OnFull, Reshape};

pub static BLUEPRINT: Blueprint = Blueprint {
    name: "scalable",
    code: 2,
    cell: Cell::Bit,
    has_window: false,
    lasting: 1,
    on_full: &[OnFull::Grow],
    start: |promise| Ok((vec![Series::whole(promise).after(&[])?], 0)),
    make_room: |plan| {
        let layer = Series::whole(leave_to_grow(&plan)?).after(plan.tables())?;
        Ok(Reshape::of(plan).adding(layer))
    },
    can_adopt: |plan| {
        leave_to_grow(plan).is_ok_and(|it| Series::whole(it).can_afford(plan.tables()))
    },
    put_to_rest: |_| {},
    accepts: |plan| has_no_notes(plan) && plan.note == 0 && plan.tables().len() <= MAX_LAYERS,
};
