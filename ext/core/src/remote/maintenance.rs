//! The migrations that only a filter on a server needs.

use crate::config::{Config, Feature, LIVE_PERIODS, Migration, Source, TableSpec, Window};
use crate::error::{Error, Result, require};
use crate::layout::Shape;
use crate::layout::sizing::MAX_SEGMENT_BYTES;

/// The config to store. It has no bias, as nothing there would keep that true.
pub fn storable(config: &Config) -> Result<Config> {
    config.kind.require(Feature::Redis)?;
    let is_small = |it: &Shape| it.bytes() / it.segments() <= MAX_SEGMENT_BYTES;
    require(
        config.params.target.is_some() && config.shapes().all(is_small),
        Error::Unsupported("only a filter made with capacity: can be split into shards"),
    )?;
    Ok(Migration::of(config.clone()).with_bias(0).config)
}

/// The same config under a clock that is behind the present one by `seconds`.
pub fn shifted(config: &Config, seconds: f64) -> Config {
    let mut config = config.clone();
    config.clock.offset += seconds;
    config
}

/// When the present period ends, in seconds on the clock.
pub fn period_end(config: &Config) -> f64 {
    let end = |window: Window| window.end_of(config.period) - config.clock.offset;
    config.params.window.map_or(f64::INFINITY, end)
}

/// When a table can be deleted, in seconds on the clock. That is a period after its keys expire,
/// for calls that are under way and for clocks that differ.
pub fn table_end(config: &Config, table: &TableSpec) -> f64 {
    let last_period = table.period.saturating_add(LIVE_PERIODS as i64);
    let end = |window: Window| window.end_of(last_period) - config.clock.offset;
    config.params.window.map_or(f64::INFINITY, end)
}

/// The migration that gives the period of `seconds` a table, if it needs one. Time never goes back.
pub fn advanced(config: &Config, seconds: f64) -> Result<Option<Migration>> {
    let Some(window) = config.params.window else {
        return Ok(None);
    };
    let period = (window.period_at(seconds + config.clock.offset)).max(config.period);
    let is_due = period > config.period || config.target_table().is_none();
    (is_due.then(|| config.clone().make_room_in(period))).transpose()
}

/// With no keys left, the time can start afresh.
pub fn cleared(config: &Config) -> Migration {
    let mut migration = Migration::of(config.clone()).cleared();
    migration.config.period = migration.config.tables[0].period;
    migration.sources.fill(Source::New);
    migration
}

/// The config as it was before its last growth.
pub fn shrunk(config: &Config) -> Migration {
    let mut config = config.clone();
    config
        .tables
        .truncate(config.kind.base_tables.max(config.tables.len() - 1));
    Migration::of(config)
}
