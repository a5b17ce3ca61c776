//! A filter for a stream of unknown size. It has only layers, and keeps its rate at every size.

pub use super::fixed::assemble;
use super::growth::{MAX_LAYERS, Series, growth_target};
use crate::config::{Feature, KindDescriptor, Migration, OnFull};

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "scalable",
    code: 2,
    accepts: |config| config.bias == 0 && config.tables().len() <= MAX_LAYERS,
    features: Feature::ALL,
    on_full: &[OnFull::Grow],
    first_tables: |target| Ok(vec![Series::whole(target).after(&[])?]),
    make_room: |config| {
        let layer = Series::whole(growth_target(&config)?).after(config.tables())?;
        Ok(Migration::of(config).adding(layer))
    },
    can_adopt: |config| {
        growth_target(config).is_ok_and(|it| Series::whole(it).can_afford(config.tables()))
    },
    ..KindDescriptor::READ_ONLY
};
