//! The changes to a config that only a filter on a server needs.

use crate::config::{Config, Migration, NEVER, Source};
use crate::error::{Error, Result, require};
use crate::layout::Shape;
use crate::layout::sizing::MAX_SEGMENT_BYTES;

/// The config to store, where nothing would keep the estimate's bias true.
pub fn storable(config: &Config) -> Result<Config> {
    let is_small = |it: &Shape| it.bytes() / it.segments() <= MAX_SEGMENT_BYTES;
    require(
        config.params.target.is_some() && config.shapes().all(is_small),
        Error::Unsupported("only a filter made with capacity: can be split into shards"),
    )?;
    Ok(Migration::of(config.clone())
        .with_note(config.period())
        .config)
}

/// The seconds in a period, and those by which the filter's time is ahead of its clock.
fn timing(config: &Config) -> Option<(f64, f64)> {
    let clock_offset = bytemuck::cast(config.tables[0].notes[1]);
    config
        .params
        .window
        .map(|it| (it.seconds / 2.0, clock_offset))
}

/// The same config under a clock that is behind the present one by `seconds`.
pub fn shifted(config: &Config, seconds: f64) -> Config {
    let mut config = config.clone();
    if let Some((_, clock_offset)) = timing(&config) {
        config.tables[0].notes[1] = bytemuck::cast(clock_offset + seconds);
    }
    config
}

/// When the present period ends, in seconds on the clock.
pub fn period_end(config: &Config) -> f64 {
    let end = |(length, clock_offset)| (config.period() as f64 + 1.0) * length - clock_offset;
    timing(config).map_or(f64::INFINITY, end)
}

/// The change that gives the period of `seconds` a table, if it has none. Time never goes back.
pub fn advanced(config: &Config, seconds: f64) -> Result<Option<Migration>> {
    let Some((length, clock_offset)) = timing(config) else {
        return Ok(None);
    };
    let now = (((seconds + clock_offset) / length).floor() as i64).max(config.period());
    let base_tables = &config.tables[..config.kind.base_tables];
    let is_open = now == config.period() && base_tables.iter().any(|it| it.period() == now);
    let open = || {
        Migration::of(config.clone())
            .with_note(now)
            .config
            .make_room()
    };
    (!is_open).then(open).transpose()
}

/// With no keys left, the time can start afresh.
pub fn cleared(config: &Config) -> Migration {
    let note = if config.kind.has_window { NEVER } else { 0 };
    let mut change = Migration::of(config.clone()).cleared().with_note(note);
    change.sources.fill(Source::New);
    change
}

/// The config as it was before its last growth.
pub fn shrunk(config: &Config) -> Migration {
    let mut config = config.clone();
    config
        .tables
        .truncate(config.kind.base_tables.max(config.tables.len() - 1));
    Migration::of(config)
}
