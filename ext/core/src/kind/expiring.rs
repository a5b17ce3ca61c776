//! A filter that forgets. Each of three base tables holds one period's keys, so a key lives
//! for the rest of its period and two more. A period that outgrows its table gets layers of its
//! own, which expire with it.

use super::UsesKind;
use super::growth::{Series, growth_target};
use super::layered::Layered;
use crate::Result;
use crate::config::{
    Config, Feature, KindDescriptor, LIVE_PERIODS, Migration, NEVER, OnFull, Source, TableSpec,
    Target,
};
use crate::layout::Cell;
use crate::store::{Store, Table};

pub static DESCRIPTOR: KindDescriptor = KindDescriptor {
    name: "expiring",
    code: 4,
    has_window: true,
    base_tables: LIVE_PERIODS,
    accepts: |config| {
        let (tables, clock) = (&config.tables()[..LIVE_PERIODS], config.clock);
        let alike = tables.iter().all(|it| it.shape == tables[0].shape);
        alike && clock.offset.is_finite() && clock.boot_time.is_finite()
    },
    features: &[Feature::Add, Feature::Share, Feature::Redis],
    refusal: "expiring filters cannot be combined or compared as sets; add the keys themselves",
    on_full: &[OnFull::Raise, OnFull::Continue, OnFull::Grow],
    first_tables: |target| {
        let mut table = per_period(target).table(Cell::Bit)?;
        table.period = NEVER;
        Ok(vec![table; LIVE_PERIODS])
    },
    make_room,
    ..KindDescriptor::READ_ONLY
};

/// A whole window's keys may come in one burst, so each table has the full capacity.
fn per_period(target: Target) -> Target {
    let error_rate = target.error_rate / LIVE_PERIODS as f64;
    Target {
        error_rate,
        ..target
    }
}

/// Gives the oldest base table to a period that has just begun, or else another layer to the period.
fn make_room(config: Config) -> Result<Migration> {
    let (order, period, base) = (config.probe_order(), config.period, config.base_table());
    let mut migration = Migration::of(config).dropping(|layer| !order.is_live(layer.period));
    if migration.config.target_table().is_none() {
        migration.config.tables[base].period = period;
        migration.sources[base] = Source::Emptied(base);
        return Ok(migration.dropping(|layer| layer.period == period));
    }
    let mut layers = migration.config.tables[LIVE_PERIODS..].to_vec();
    layers.retain(|layer| layer.period == period);
    let layer = Series::beyond(per_period(growth_target(&migration.config)?)).after(&layers)?;
    Ok(migration.adding(TableSpec { period, ..layer }))
}

pub fn assemble<S: Store, U: UsesKind>(
    config: &Config,
    tables: Vec<Table<S>>,
    user: U,
) -> U::Output {
    user.take(Layered::<S, true>::new(config, tables))
}
