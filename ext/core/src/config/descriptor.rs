//! What the layers below `kind` know of a kind of filter.

use super::{Config, Migration, OnFull, TableSpec, Target};
use crate::error::{Error, Result};
use crate::hash::Hash;
use crate::layout::Cell;

/// What a kind can opt in to. Every kind can be queried, copied, saved, loaded and mapped read-only.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    /// Adding keys, and every other change: `clear`, `on_full=` and rebuilds.
    Add,
    /// Unions, intersections and subsets.
    Merge,
    /// Opening its file for writing.
    Share,
    Redis,
}

impl Feature {
    pub const ALL: &[Self] = &[Self::Add, Self::Merge, Self::Share, Self::Redis];
}

#[derive(Debug)]
pub struct KindDescriptor {
    pub name: &'static str,
    /// Stands for the kind in a stored filter.
    pub code: u8,
    /// The format version in which it is saved.
    pub version: u8,
    /// The hash for an error rate.
    pub hash_for: fn(f64) -> Hash,
    pub cell: Cell,
    pub has_window: bool,
    /// How many tables it has from the start, and never drops. They share the error rate.
    pub base_tables: usize,
    /// Whether the kind can work with a config that was read from outside.
    pub accepts: fn(&Config) -> bool,

    pub features: &'static [Feature],
    /// The message for a call that needs any other feature.
    pub refusal: &'static str,

    /// What it can do when it is full. The first is the default.
    pub on_full: &'static [OnFull],
    /// The tables of an empty filter.
    pub first_tables: fn(Target) -> Result<Vec<TableSpec>>,
    /// The migration that lets a new key in, or the error of a full filter.
    pub make_room: fn(Config) -> Result<Migration>,
    /// Whether a config still meets its target, once a union has given it more tables.
    pub can_adopt: fn(&Config) -> bool,
}

impl KindDescriptor {
    /// One table of bits, and no feature. Each kind overrides the fields in which it differs.
    pub const READ_ONLY: Self = Self {
        name: "",
        code: 0,
        version: 2,
        hash_for: Hash::xxh3_for,
        cell: Cell::Bit,
        has_window: false,
        base_tables: 1,
        accepts: |config| config.tables.len() == 1 && config.bias == 0,
        features: &[],
        refusal: "this kind of filter cannot change; build it again, or use another kind",
        on_full: &[OnFull::Raise],
        first_tables: |target| Ok(vec![target.table(Cell::Bit)?]),
        make_room: |config| Err(Error::Unsupported(config.kind.refusal)),
        can_adopt: |_| false,
    };

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn require(&self, feature: Feature) -> Result<()> {
        match feature {
            _ if self.has(feature) => Ok(()),
            Feature::Merge => Err(Error::Incompatible(self.refusal)),
            _ => Err(Error::Unsupported(self.refusal)),
        }
    }

    pub fn always_grows(&self) -> bool {
        self.on_full == [OnFull::Grow]
    }
}

impl PartialEq for KindDescriptor {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}
