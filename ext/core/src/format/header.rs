//! All that a stored filter has besides its cells: one 64-byte record for the filter, and one for
//! each table.

use std::ops::Range;

use crate::config::{Config, KindDescriptor, OnFull, Params, StoredClock, TableSpec};
use crate::error::{Error, Result, require};
use crate::hash::Hash;

pub const MAGIC: &[u8; 7] = b"\x89SBLOOM";
pub const RECORD: usize = 64;

pub const CLAIM_SLOTS: usize = 256;

/// The unit in which disks lose data.
pub const PAGE_WORDS: usize = 512;

pub(super) const NEWEST_VERSION: u8 = 3;
pub(super) const HASHES: [Hash; 3] = [Hash::Xxh3, Hash::WideXxh3, Hash::Crc32];
pub(super) const REBUILDS: [Rebuild; 3] = [Rebuild::None, Rebuild::Filling, Rebuild::Switching];

/// The bits of the options byte, above the two of `on_full`.
pub(super) mod option {
    pub const IGNORE_CASE: u8 = 1 << 2;
    pub const TRIM: u8 = 1 << 3;
    pub const NO_RENEWAL: u8 = 1 << 4;
}

/// Where the fields that a mapped file uses in place lie in their record, counted in words.
pub mod word_at {
    /// The seed, the capacity and the error rate, which never change.
    pub const CONSTANTS: [usize; 3] = [2, 3, 4];
    /// Changes with every change of shape, and in version 3 never comes back.
    pub const STATE: usize = 7;

    /// A table's period and the two words after it can change, so the header's checksum omits them.
    pub const PERIOD: usize = 4;
    pub const USED: usize = 7;
}

/// How far a replacement for this file has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rebuild {
    #[default]
    None,
    /// New keys have to reach the replacement too.
    Filling,
    /// The replacement may have taken this file's path.
    Switching,
}

/// What the processes that share a file tell each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct State {
    /// The records that lie behind the first tables, each just before its table or the claim slots.
    pub appended: u8,
    /// The tables' records are being changed, so no one may add a key.
    pub changing: bool,
    pub rebuild: Rebuild,
    /// A count of the changes. In a sealed file with no control block, the checksum of the contents.
    pub stamp: u32,
    pub sealed: bool,
}

/// Where a table is in a file, and what its record says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub spec: TableSpec,
    /// In the first two slots of a kind with a window, half of the stored clock each.
    pub(super) clock_words: [i64; 2],
    pub used: u64,
    /// The table was dropped, and a later one of the same shape may reuse the slot.
    pub vacant: bool,
    pub record_at: u64,
    pub cells_at: u64,
}

impl Slot {
    pub fn record(&self) -> Range<u64> {
        self.record_at..self.record_at + RECORD as u64
    }

    pub fn cells(&self) -> Range<u64> {
        self.cells_at..self.cells_at + self.spec.shape.bytes()
    }
}

/// What a file gets when it is first opened for writing: a record, and then the claim slots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Control {
    pub record_at: u64,
    /// Random, but for its low half, which is the stamp that the file had before.
    pub id: u64,
    /// The checksum of the contents, if the file is sealed.
    pub seal: u32,
}

impl Control {
    pub fn claim_slots(&self) -> Range<u64> {
        let start = self.record_at + RECORD as u64;
        start..start + (CLAIM_SLOTS * size_of::<u128>()) as u64
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub version: u8,
    pub kind: &'static KindDescriptor,
    pub params: Params,
    /// The period in a kind with a window, and the bias in any other.
    pub(super) period_or_bias: i64,
    pub state: State,
    /// How many of the slots have their records at the start.
    pub(super) leading: usize,
    pub slots: Vec<Slot>,
    /// Just in version 3, and in a kind that can be shared for writing.
    pub control: Option<Control>,
}

impl Header {
    pub fn unsealed(config: Config) -> Self {
        let mut header = Self {
            version: config.kind.version,
            kind: config.kind,
            params: config.params,
            period_or_bias: 0,
            state: State::default(),
            leading: config.tables.len(),
            slots: Vec::new(),
            control: None,
        };
        config.tables.iter().for_each(|&it| _ = header.push(it));
        header.describe(&config);
        header
    }

    /// Takes all of a config but its tables.
    pub(crate) fn describe(&mut self, config: &Config) {
        (self.params, self.period_or_bias) = (config.params, config.bias);
        if self.kind.has_window {
            let clock = config.clock;
            self.period_or_bias = config.period;
            self.slots[0].clock_words = [bytemuck::cast(clock.offset), clock.inverts_guess.into()];
            self.slots[1].clock_words = [bytemuck::cast(clock.boot_time), clock.boot_id];
        }
    }

    /// Gives a table the next slot in the file.
    pub(crate) fn push(&mut self, spec: TableSpec) -> &mut Slot {
        let (index, end) = (self.slots.len(), self.file_len());
        let (record_at, cells_at) = match index < self.leading {
            true => ((RECORD * (1 + index)) as u64, end),
            false => (self.appended_at(), self.appended_at() + RECORD as u64),
        };
        self.slots.push(Slot {
            spec,
            clock_words: [0; 2],
            used: 0,
            vacant: false,
            record_at,
            cells_at,
        });
        &mut self.slots[index]
    }

    /// On a cache line.
    pub(super) fn appended_at(&self) -> u64 {
        self.file_len().next_multiple_of(RECORD as u64)
    }

    /// The slots of the config's tables, in its order.
    pub fn tables(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| !slot.vacant)
    }

    pub(crate) fn tables_mut(&mut self) -> impl Iterator<Item = &mut Slot> {
        self.slots.iter_mut().filter(|slot| !slot.vacant)
    }

    pub fn config(&self) -> Config {
        let mut config = Config {
            kind: self.kind,
            params: self.params,
            tables: self.tables().map(|slot| slot.spec).collect(),
            period: 0,
            clock: StoredClock::default(),
            bias: self.period_or_bias,
        };
        if let (true, [first, second, ..]) = (self.kind.has_window, &self.slots[..]) {
            let ([offset, inverts_guess], [boot_time, boot_id]) =
                (first.clock_words, second.clock_words);
            config.period = std::mem::take(&mut config.bias);
            config.clock = StoredClock {
                offset: bytemuck::cast(offset),
                inverts_guess: inverts_guess != 0,
                boot_time: bytemuck::cast(boot_time),
                boot_id,
            };
        }
        config
    }

    /// The length of the records at the start.
    pub fn size(&self) -> usize {
        RECORD * (1 + self.leading)
    }

    /// Where the last part ends, of those whose records have been read.
    pub fn file_len(&self) -> u64 {
        let tables_end = self.slots.last().map(|slot| slot.cells().end);
        let control_end = self.control.map(|it| it.claim_slots().end);
        tables_end.max(control_end).unwrap_or(self.size() as u64)
    }

    pub(super) fn is_complete(&self) -> bool {
        let records = self.slots.len() + usize::from(self.control.is_some());
        records == self.leading + usize::from(self.state.appended)
    }

    /// Says that the contents have this checksum.
    pub(super) fn seal(&mut self, checksum: u32) {
        self.state.sealed = true;
        *self
            .control
            .as_mut()
            .map_or(&mut self.state.stamp, |it| &mut it.seal) = checksum;
    }

    /// Whether writers can have made this header of an `earlier` one. If not, the file was overwritten.
    pub fn descends_from(&self, earlier: &Self) -> bool {
        let constants = |it: &Self| {
            (
                it.kind,
                it.params.hasher,
                it.params.rules,
                it.slots[0].spec.shape,
            )
        };
        let (stamp, before) = (self.state.stamp, earlier.state.stamp);
        constants(self) == constants(earlier)
            && match (self.control, earlier.control) {
                (Some(now), Some(then)) => {
                    now.id == then.id && stamp.wrapping_sub(before) as i32 >= 0
                }
                (Some(now), None) => now.id as u32 == before,
                (None, then) => then.is_none() && stamp == before,
            }
    }

    /// Checked before anything is allocated, so a header cannot claim more than is there.
    /// A writer may have begun another table at the end of an unsealed file.
    pub fn check_file_len(&self, actual: u64) -> Result<()> {
        let expected = self.file_len();
        let open_ended = self.version > 1 && !(self.state.sealed && self.is_complete());
        let suits = actual == expected || (open_ended && actual > expected);
        require(suits, Error::WrongLength { expected, actual })
    }

    /// Of the filter's record and the leading ones, less the words that a writer changes.
    pub(super) fn checksum(version: u8, records: &[u8]) -> u32 {
        let (state, per_table) = if version == 1 { (0, 56) } else { (3, 32) };
        let mut hasher = crc32fast::Hasher::new();
        for part in [0..12, 16..56, 57..57 + state] {
            hasher.update(&records[part]);
        }
        for record in records[RECORD..].chunks(RECORD) {
            hasher.update(&record[..per_table]);
        }
        hasher.finalize()
    }
}

/// By the code in the options byte. Version 1 has the first two.
pub(super) fn on_full_codes(kind: &KindDescriptor) -> [OnFull; 3] {
    [OnFull::Continue, kind.on_full[0], OnFull::Grow]
}
