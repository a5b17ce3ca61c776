//! A filter for a stream of unknown size: a chain of layers that keeps its rate at every size.

use super::chain::{MAX_LAYERS, Series, leave_to_grow};
pub use super::fixed::assemble;
use super::has_no_notes;
use crate::config::{KindDescriptor, Migration, OnFull};
use crate::layout::Cell;

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "scalable",
    code: 2,
    cell: Cell::Bit,
    has_window: false,
    base_tables: 1,
    on_full: &[OnFull::Grow],
    start: |target| Ok((vec![Series::whole(target).after(&[])?], 0)),
    make_room: |config| {
        let layer = Series::whole(leave_to_grow(&config)?).after(config.tables())?;
        Ok(Migration::of(config).adding(layer))
    },
    can_adopt: |config| {
        leave_to_grow(config).is_ok_and(|it| Series::whole(it).can_afford(config.tables()))
    },
    put_to_rest: |_| {},
    accepts: |config| {
        has_no_notes(config) && config.note == 0 && config.tables().len() <= MAX_LAYERS
    },
};
