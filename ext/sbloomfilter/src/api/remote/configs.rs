//! Configs as they are stored on a server, and their changes.

use magnus::{Error, Object, RModule, RString, Ruby, Symbol, function};
use sbloomfilter_core::config::{Migration, Source, TableSpec};
use sbloomfilter_core::format::Header;
use sbloomfilter_core::remote;

use crate::api::config::{Config, on_full_named};
use crate::runtime::{Result, with_bytes};

/// The new config, and for each of its tables the earlier one that it keeps, or nil for an empty one.
type Change = (Config, Vec<Option<usize>>);

fn change(Migration { config, sources }: Migration) -> Change {
    let kept = |source| match source {
        Source::Kept(table) => Some(table),
        _ => None,
    };
    (Config(config), sources.into_iter().map(kept).collect())
}

fn grown(config: &Config) -> Result<Change> {
    Ok(change(config.0.clone().make_room()?))
}

fn shrunk(config: &Config) -> Change {
    change(remote::shrunk(&config.0))
}

fn advanced(config: &Config, seconds: f64) -> Result<Option<Change>> {
    Ok(remote::advanced(&config.0, seconds)?.map(change))
}

fn cleared(config: &Config) -> Change {
    change(remote::cleared(&config.0))
}

fn with_on_full(config: &Config, choice: Symbol) -> Result<Change> {
    let unchanged = Migration::of(config.0.clone());
    Ok(change(unchanged.with_on_full(on_full_named(choice)?)?))
}

fn shifted(config: &Config, seconds: f64) -> Config {
    Config(remote::shifted(&config.0, seconds))
}

fn period_end(config: &Config) -> f64 {
    remote::period_end(&config.0)
}

fn check_same_kind_and_rules(config: &Config, other: &Config) -> Result<()> {
    Ok(config.0.check_same_kind_and_rules(&other.0)?)
}

fn check_not_overfull(config: &Config, used: Vec<u64>) -> Result<()> {
    let way_out = "rebuild it with a larger capacity";
    match config.0.is_overfull(&used) {
        true => Err(config.0.params.full(way_out).into()),
        false => Ok(()),
    }
}

fn header(ruby: &Ruby, config: &Config) -> Result<RString> {
    let header = Header::unsealed(remote::storable(&config.0)?);
    Ok(ruby.str_from_slice(&header.encode()?))
}

/// For each table, its segments, the bytes in one, whether its keys still count, and its period.
fn tables(config: &Config) -> Vec<(u64, u64, bool, i64)> {
    let facts = |table: &TableSpec| {
        let segments = table.shape.segments();
        let is_live = config.0.probe_order().is_live(table.period);
        (
            segments,
            table.shape.bytes() / segments,
            is_live,
            table.period,
        )
    };
    config.0.tables().iter().map(facts).collect()
}

fn table_ends(config: &Config) -> Vec<f64> {
    let tables = config.0.tables().iter();
    tables.map(|it| remote::table_end(&config.0, it)).collect()
}

fn united(ruby: &Ruby, config: &Config, ours: RString, theirs: RString) -> RString {
    let (cell, ours) = (config.0.kind.cell, with_bytes(ours, <[u8]>::to_vec));
    ruby.str_from_slice(&with_bytes(theirs, |it| remote::united(cell, &ours, it)))
}

fn shard_key(name: String, ordinal: u32, segment: u64) -> String {
    remote::shard_key(&name, ordinal, segment)
}

fn count_united(config: &Config, joined: RString, len: usize) -> u64 {
    let cell = config.0.kind.cell;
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
    remote.define_singleton_method(
        "check_same_kind_and_rules",
        function!(check_same_kind_and_rules, 2),
    )?;
    remote.define_singleton_method("header", function!(header, 1))?;
    remote.define_singleton_method("tables", function!(tables, 1))?;
    remote.define_singleton_method("table_ends", function!(table_ends, 1))?;
    remote.define_singleton_method("cells_at", function!(remote::cells_at, 1))?;
    remote.define_singleton_method("united", function!(united, 3))?;
    remote.define_singleton_method("shard_key", function!(shard_key, 3))?;
    remote.define_singleton_method("count_united", function!(count_united, 3))
}
