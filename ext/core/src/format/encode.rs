//! From a header to its bytes.

use super::header::{HASHES, REBUILDS, on_full_codes, option};
use super::{Control, Header, MAGIC, RECORD};
use crate::config::TableSpec;
use crate::error::{Error, Result};

impl Header {
    /// The records at the start.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let Self { params, .. } = self;
        let hash = HASHES.iter().position(|&it| it == params.hasher.hash);
        let hash = hash.ok_or(Error::Unsupported(
            "a filter with a custom hash cannot be saved or shared, as the hash is not stored",
        ))?;
        let leading = u8::try_from(self.leading).map_err(|_| TOO_MANY_TABLES)?;
        let mut bytes = Vec::with_capacity(self.size());
        bytes.extend(MAGIC);
        bytes.extend([self.version, self.kind.code, hash as u8 + 1]);
        bytes.extend([self.options(), leading, 0, 0, 0, 0]);
        bytes.extend(params.hasher.seed.to_le_bytes());
        bytes.extend(params.target.map_or(0, |it| it.capacity).to_le_bytes());
        bytes.extend(params.target.map_or(0.0, |it| it.error_rate).to_le_bytes());
        bytes.extend(params.window.map_or(0.0, |it| it.seconds).to_le_bytes());
        bytes.extend(self.period_or_bias.to_le_bytes());
        bytes.extend(self.state_word().to_le_bytes());
        bytes.extend((0..self.leading).flat_map(|slot| self.record(slot)));
        let checksum = Self::checksum(self.version, &bytes);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        Ok(bytes)
    }

    pub fn state_word(&self) -> u64 {
        let state = self.state;
        let start = match (self.version, state.sealed) {
            (1, false) => return u64::from_le_bytes(*b"UNSEALED"),
            (1, true) => *b"DONE",
            (_, sealed) => [
                if sealed { b'S' } else { b'U' },
                state.appended,
                state.changing.into(),
                code_in(&REBUILDS, state.rebuild),
            ],
        };
        u64::from(u32::from_le_bytes(start)) | u64::from(state.stamp) << 32
    }

    /// The record of the table in a slot.
    pub fn record(&self, index: usize) -> [u8; RECORD] {
        let slot = &self.slots[index];
        let shape = slot.spec.shape;
        let words = [
            shape.m(),
            u64::from(shape.k()) | u64::from(shape.width().unwrap_or(0)) << 32,
            shape.segments(),
            slot.spec.limit.0,
            slot.spec.period as u64,
            slot.clock_words[0] as u64,
            slot.clock_words[1] as u64 | u64::from(slot.vacant),
            slot.used,
        ];
        match index < self.leading {
            true => bytemuck::cast(words),
            false => appended_record(words),
        }
    }

    /// Gives a new table a vacant slot at the end of the file, and returns that slot's index.
    pub(crate) fn append(&mut self, spec: TableSpec) -> Result<usize> {
        self.count_appended()?;
        self.push(spec).vacant = true;
        Ok(self.slots.len() - 1)
    }

    /// Gives a header of version 2 a control block at the end of the file.
    pub(crate) fn append_control(&mut self, random: u32) -> Result<Control> {
        self.count_appended()?;
        let control = Control {
            record_at: self.appended_at(),
            id: u64::from(random) << 32 | u64::from(self.state.stamp),
            seal: 0,
        };
        (self.version, self.state.stamp) = (3, random);
        Ok(*self.control.insert(control))
    }

    fn count_appended(&mut self) -> Result<()> {
        self.state.appended = self.state.appended.checked_add(1).ok_or(TOO_MANY_TABLES)?;
        Ok(())
    }

    fn options(&self) -> u8 {
        let Self { params, .. } = self;
        code_in(&on_full_codes(self.kind), params.on_full())
            | (u8::from(params.rules.ignore_case) * option::IGNORE_CASE)
            | (u8::from(params.rules.trim) * option::TRIM)
            | (u8::from(params.window.is_some_and(|it| !it.renews)) * option::NO_RENEWAL)
    }
}

impl Control {
    /// It starts with an m of 0, which no table has.
    pub fn record(&self) -> [u8; RECORD] {
        appended_record([0, self.id, 0, 0, self.seal.into(), 0, 0, 0])
    }
}

/// The header's checksum does not cover it, so it has its own.
fn appended_record(mut words: [u64; RECORD / 8]) -> [u8; RECORD] {
    words[5] = crc32fast::hash(bytemuck::cast_slice(&words[..4])).into();
    bytemuck::cast(words)
}

const TOO_MANY_TABLES: Error = Error::Unsupported("the filter has too many tables; rebuild it");

fn code_in<T: PartialEq>(codes: &[T], value: T) -> u8 {
    let code = codes.iter().position(|it| *it == value);
    code.expect("each value has a code") as u8
}
