//! A filter's tables as shards, at one moment.

use super::{STAMP_SIZE, cells_at};
use crate::config::{Config, Limit, OnFull};
use crate::hash::{Digest, Hasher, KeyRules};
use crate::layout::{Cell, Layout, Shape};

/// One segment of every table shares a cluster slot. Ordinal 0 is for a table of format 1.
pub fn shard_key(name: &str, ordinal: u32, segment: u64) -> String {
    match ordinal {
        0 => format!("sbloomfilter:{name}:{segment}"),
        _ => format!("sbloomfilter:{{{name}:{segment}}}:{ordinal}"),
    }
}

/// Where a stamp names its shard's table and says that it is ready, and where it has the epoch.
const IDENTITY: std::ops::Range<usize> = 5..16;
const VERSION_AT: usize = 4;
const EPOCH_AT: usize = 16;

/// In a view for queries alone, this epoch matches every other.
pub const ANY_EPOCH: u64 = u64::MAX;

pub struct View {
    pub hasher: Hasher,
    pub rules: KeyRules,
    pub(super) name: String,
    /// The live ones, newest first. The first is the target of adds.
    pub(super) tables: Vec<Table>,
    pub(super) grows: bool,
    pub(super) counts: bool,
    /// When the view ends by itself, in milliseconds on the server's clock.
    pub(super) deadline: f64,
    /// Whether one script may use shards of different slots.
    pub(super) one_server: bool,
}

pub(super) struct Table {
    pub shape: Shape,
    /// Of each segment.
    pub limit: Limit,
    pub ordinal: u32,
    pub stamp: [u8; STAMP_SIZE],
    /// Whether a key that is found here is left as it is, and not renewed.
    pub stop_if_found: bool,
}

impl View {
    /// `ordinals` has the ordinal and the stamp of each of the config's tables. A view for queries
    /// alone has `None` for a table that is not made yet, and so may have no tables at all.
    pub fn new(
        config: &Config,
        name: String,
        ordinals: &[Option<(u32, [u8; STAMP_SIZE])>],
        deadline: f64,
        one_server: bool,
    ) -> Self {
        let (order, params) = (config.probe_order(), config.params);
        let table = |index: usize| {
            let (spec, (ordinal, stamp)) = (&config.tables()[index], (*ordinals.get(index)?)?);
            order.is_live(spec.period).then(|| Table {
                shape: spec.shape,
                limit: config.limit_of(spec).per_segment(&spec.shape),
                ordinal,
                stamp,
                stop_if_found: order.stops_if_found(spec.period),
            })
        };
        Self {
            hasher: params.hasher,
            rules: params.rules,
            name,
            tables: config
                .newest_first()
                .into_iter()
                .filter_map(table)
                .collect(),
            grows: params.on_full() == OnFull::Grow,
            counts: config.kind.cell != Cell::Bit,
            deadline,
            one_server,
        }
    }

    /// Enough keys that it pays to exchange whole shards, if there are not too many of those.
    pub fn slice_size(&self) -> usize {
        let keys = |target: &Table| target.shape.bytes() as usize / 64 / target.blocks_per_key();
        self.tables.first().map_or(0, keys).clamp(4096, 1 << 20)
    }

    /// Whether one script can reach all the shards of a key.
    pub(super) fn reaches_all_of(&self, digest: Digest) -> bool {
        let slot = |table: &Table| table.slot(table.shape.segment_of(digest));
        let target = slot(&self.tables[0]);
        self.one_server || self.tables.iter().all(|table| slot(table) == target)
    }
}

impl Table {
    /// Whether a shard that starts with `head` may answer a query.
    pub fn is_readable(&self, head: &[u8]) -> bool {
        head.starts_with(&self.stamp)
            || self.stamp[EPOCH_AT..] == ANY_EPOCH.to_be_bytes()
                && head.get(IDENTITY) == self.stamp.get(IDENTITY)
    }

    pub fn slot(&self, segment: u64) -> (u64, bool) {
        (segment, self.ordinal == 0)
    }

    pub fn segment_bytes(&self) -> usize {
        (self.shape.bytes() / self.shape.segments()) as usize
    }

    pub fn cells_at(&self) -> usize {
        cells_at(self.stamp[VERSION_AT])
    }

    pub fn cells_end(&self) -> usize {
        self.cells_at() + self.segment_bytes()
    }

    pub fn cell_bits(&self) -> usize {
        64 / self.shape.cell().per_word() as usize
    }

    /// A block's words, which hold one of the key's cells each.
    pub fn width(&self) -> usize {
        self.shape.width().unwrap_or(1) as usize
    }

    pub fn blocks_per_key(&self) -> usize {
        self.shape.k() as usize / self.width()
    }

    /// Gives the first bit of each of a key's cells, counted from the start of its segment.
    #[inline(always)]
    pub fn positions(&self, segment: u64) -> impl Fn(Digest, &mut Vec<usize>) + use<> {
        let (shape, cell_bits) = (self.shape, self.cell_bits());
        let start = segment * (shape.m() / shape.segments());
        move |digest, bits| {
            bits.clear();
            shape.each_cell(digest, |cell| {
                bits.push((cell - start) as usize * cell_bits);
            });
        }
    }
}
