//! All that is known of a filter but its cells. A plan costs no memory.

use crate::hash::Hash;
use crate::key::Positions;
use crate::kinds::{expiring, scalable};
use crate::params::{Kind, Params, Promise};
use crate::shape::{Cell, Shape};
use crate::sizing::{self, MAX_SEGMENT_BYTES};
use crate::table::TableSpec;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub params: Params,
    pub(crate) tables: Vec<TableSpec>,
    /// In an expiring filter, the latest period that its clock has shown. Otherwise 0.
    pub(crate) latest_period: i64,
}

impl Plan {
    /// Exactly `m` bits in the classic layout, with no promise.
    pub fn classic(m: u64, k: u32, seed: u64, hash: Hash) -> Result<Self> {
        if hash == Hash::Crc32 && m > 1 << 32 {
            return Err(Error::Argument(
                "m must be at most 2**32 with hash: :crc32, which reaches no further",
            ));
        }
        let hash = match hash {
            // At its best size, a filter's rate is 2^-k.
            Hash::Xxh3 => Hash::xxh3_for(0.5_f64.powf(k.into())),
            other => other,
        };
        let table = TableSpec {
            shape: Shape::classic(m, k)?,
            limit: u64::MAX,
            period: 0,
        };
        Ok(Self {
            params: Params {
                kind: Kind::Fixed,
                hash,
                seed,
                promise: None,
                window: 0.0,
            },
            tables: vec![table],
            latest_period: 0,
        })
    }

    /// Sized to keep `promise`. `window` is 0 for all kinds but the expiring one.
    pub fn sized(kind: Kind, promise: Promise, seed: u64, window: f64) -> Result<Self> {
        let params = Params {
            kind,
            hash: Hash::xxh3_for(promise.error_rate),
            seed,
            promise: Some(promise),
            window,
        };
        params.check()?;
        let tables = match kind {
            Kind::Fixed => vec![promise.table(Cell::Bit)?],
            Kind::Counting => vec![promise.table(Cell::Counter)?],
            Kind::Scalable => vec![scalable::layer(promise, 0)?],
            Kind::Expiring => expiring::generations(promise)?,
        };
        Ok(Self {
            params,
            latest_period: tables[0].period,
            tables,
        })
    }

    /// The cells in all the tables.
    pub fn m(&self) -> u64 {
        self.tables.iter().map(|table| table.shape.m).sum()
    }

    /// The cells that a new key sets.
    pub fn k(&self) -> u32 {
        self.newest().shape.k
    }

    pub fn bytes(&self) -> u64 {
        self.tables.iter().map(|table| table.shape.bytes()).sum()
    }

    fn newest(&self) -> &TableSpec {
        &self.tables[self.tables.len() - 1]
    }

    /// How many equal parts the bits split into, with each key in exactly one.
    pub fn segments(&self) -> Result<u64> {
        let Params { kind, promise, .. } = self.params;
        let shape = &self.newest().shape;
        let small = shape.bytes() / shape.segments <= MAX_SEGMENT_BYTES;
        (kind == Kind::Fixed && promise.is_some() && small)
            .then_some(shape.segments)
            .ok_or(Error::Unsupported(
                "only a fixed filter made with capacity: can be split into shards",
            ))
    }

    /// With more bits than this set in one segment, that segment takes no new key.
    pub fn segment_limit(&self) -> u64 {
        self.newest().limit / self.newest().shape.segments
    }

    /// Returns a key's segment, and visits the key's bits, counted from that segment's start.
    pub fn locate(&self, key: &[u8], mut visit: impl FnMut(u64)) -> u64 {
        let shape = &self.newest().shape;
        let digest = self.params.digest(key);
        let segment = shape.segment(digest);
        let start = segment * (shape.m / shape.segments);
        digest.each(shape, |position| visit(position - start));
        segment
    }

    /// The error for a new key that a full filter refuses.
    pub fn full(&self) -> Error {
        self.params.full()
    }
}

impl Promise {
    pub(crate) fn table(self, cell: Cell) -> Result<TableSpec> {
        let shape = sizing::shape_for(cell, self.capacity, self.error_rate)?;
        let limit = if self.refuses_when_full {
            sizing::limit_at(&shape, sizing::full_rate(self.error_rate))
        } else {
            u64::MAX
        };
        Ok(TableSpec {
            shape,
            limit,
            period: 0,
        })
    }
}
