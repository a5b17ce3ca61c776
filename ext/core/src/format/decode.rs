//! From bytes to a header that has been checked.

use super::header::{HASHES, NEWEST_VERSION, REBUILDS, on_full_codes, option};
use super::{Control, Header, MAGIC, RECORD, State};
use crate::config::{Feature, KindDescriptor, Limit, Params, TableSpec, Target, Window};
use crate::error::{Error, Result, require};
use crate::hash::{Hasher, KeyRules};
use crate::layout::Shape;

/// Fills its buffer from an offset on, and returns the number of bytes. That is short only at
/// the end.
pub trait ReadAt<E>: FnMut(u64, &mut [u8]) -> std::result::Result<usize, E> {}

impl<E, F: FnMut(u64, &mut [u8]) -> std::result::Result<usize, E>> ReadAt<E> for F {}

/// Reads a stream at offsets that never go back. `fill` takes the next bytes.
pub fn forwards<E>(
    mut fill: impl FnMut(&mut [u8]) -> std::result::Result<usize, E>,
) -> impl ReadAt<E> {
    let mut position = 0;
    move |offset: u64, into: &mut [u8]| {
        while position < offset {
            let mut skipped = [0; 16 << 10];
            let len = (offset - position).min(skipped.len() as u64);
            match fill(&mut skipped[..len as usize])? {
                0 => return Ok(0),
                filled => position += filled as u64,
            }
        }
        fill(into).inspect(|&filled| position += filled as u64)
    }
}

const BAD_CHECKSUM: Error = Error::Damaged("the header fails its checksum");
const UNKNOWN: Error = Error::Damaged("its kind, hash or options are unknown");

impl Header {
    /// The state in a file's word for it, if that is readable.
    pub fn state_in(word: u64) -> Option<State> {
        let word = word.to_le_bytes();
        decode_state(2, word).or_else(|| decode_state(1, word))
    }

    /// Parses the records at the start of `bytes`.
    pub fn parse(kinds: &[&'static KindDescriptor], mut bytes: &[u8]) -> Result<Self> {
        let fill = |into: &mut [u8]| Ok(std::io::Read::read(&mut bytes, into)?);
        Self::read_start(kinds, &mut forwards(fill))
    }

    /// Reads the records at the start. `read_appended` gives the others.
    pub fn read_start<E: From<Error>>(
        kinds: &[&'static KindDescriptor],
        read_at: &mut impl ReadAt<E>,
    ) -> std::result::Result<Self, E> {
        let mut bytes = vec![0; RECORD];
        let mut len = read_at(0, &mut bytes)?;
        bytes.resize(leading_len(&bytes[..len])?, 0);
        len += read_at(RECORD as u64, &mut bytes[RECORD..])?;
        require(len == bytes.len(), short_of(bytes.len() as u64, len as u64))?;
        Ok(decode(kinds, &bytes).map_err(as_damage)?)
    }

    /// Reads one more record, and returns whether there was one.
    pub fn read_appended<E: From<Error>>(
        &mut self,
        read_at: &mut impl ReadAt<E>,
    ) -> std::result::Result<bool, E> {
        if self.is_complete() {
            let mismatch = Error::Damaged("its records do not suit its version");
            let has_control = self.version > 2 && self.kind.has(Feature::Share);
            require(self.control.is_some() == has_control, mismatch)?;
            return Ok(false);
        }
        let (mut record, at) = ([0; RECORD], self.appended_at());
        let len = read_at(at, &mut record)?;
        require(len == RECORD, short_of(at + RECORD as u64, at + len as u64))?;
        let checksum = crc32fast::hash(&record[..32]).into();
        require(field::<u64>(&record, 40) == checksum, BAD_CHECKSUM)?;
        if field::<u64>(&record, 0) == 0 && self.control.is_none() {
            let (record_at, id, seal) = (at, field(&record, 8), field(&record, 32));
            self.control = Some(Control {
                record_at,
                id,
                seal,
            });
            return Ok(true);
        }
        record[40..48].fill(0);
        let checked = self
            .take_table(&record)
            .and_then(|()| self.config().check());
        Ok(checked.map(|()| true).map_err(as_damage)?)
    }

    fn take_table(&mut self, record: &[u8]) -> Result<()> {
        let (cell, m, k) = (self.kind.cell, field(record, 0), field(record, 8));
        let shape = match (field(record, 12), field(record, 16)) {
            (0, 1) => Shape::classic(cell, m, k)?,
            (width, segments) => Shape::blocked(cell, m, k, width, segments)?,
        };
        let (limit, period) = (Limit(field(record, 24)), field(record, 32));
        let mut clock_words: [i64; 2] = field(record, 40);
        let is_base_table = self.slots.len() < self.kind.base_tables;
        let vacant = self.version > 1 && !is_base_table && clock_words[1] == 1;
        clock_words[1] -= i64::from(vacant);
        require(
            clock_words == [0; 2] || (is_base_table && self.kind.has_window),
            Error::Damaged("a table's record does not suit its kind"),
        )?;
        let slot = self.push(TableSpec {
            shape,
            limit,
            period,
        });
        (slot.clock_words, slot.vacant, slot.used) = (clock_words, vacant, field(record, 56));
        Ok(())
    }
}

fn as_damage(error: Error) -> Error {
    match error {
        Error::Argument(rule) => Error::Damaged(rule),
        other => other,
    }
}

fn short_of(expected: u64, actual: u64) -> Error {
    Error::WrongLength { expected, actual }
}

fn field<T: bytemuck::Pod>(record: &[u8], at: usize) -> T {
    bytemuck::pod_read_unaligned(&record[at..at + size_of::<T>()])
}

fn leading_len(first: &[u8]) -> Result<usize> {
    if !first.iter().zip(MAGIC).all(|(found, magic)| found == magic) {
        return Err(Error::NotAFilter);
    }
    match first.get(MAGIC.len()) {
        Some(&version) if version > NEWEST_VERSION => Err(Error::NewerVersion(version)),
        _ if first.len() < RECORD => Err(short_of(RECORD as u64, first.len() as u64)),
        _ => Ok(RECORD * (1 + usize::from(first[11]))),
    }
}

fn decode(kinds: &[&'static KindDescriptor], bytes: &[u8]) -> Result<Header> {
    let version = bytes[MAGIC.len()];
    let is_intact = field::<u32>(bytes, 12) == Header::checksum(version, bytes);
    require(version > 0 && is_intact, BAD_CHECKSUM)?;
    let kind = *kinds.iter().find(|it| it.code == bytes[8]).ok_or(UNKNOWN)?;
    // Only writers leave a file without its checksum.
    let is_sealed = bytes[56] == b'S' && version >= kind.version;
    require(is_sealed || kind.has(Feature::Share), UNKNOWN)?;
    let mut header = Header {
        version,
        kind,
        params: decode_params(kind, bytes).ok_or(UNKNOWN)?,
        period_or_bias: field(bytes, 48),
        state: decode_state(version, field(bytes, 56))
            .ok_or(Error::Damaged("the header's seal is unreadable"))?,
        leading: bytes[11].into(),
        slots: Vec::new(),
        control: None,
    };
    for record in bytes[RECORD..].chunks(RECORD) {
        header.take_table(record)?;
    }
    header.config().check().map(|()| header)
}

fn decode_params(kind: &KindDescriptor, bytes: &[u8]) -> Option<Params> {
    let options = Some(bytes[10]).filter(|&it| it < option::NO_RENEWAL << 1)?;
    let target = Target {
        capacity: field(bytes, 24),
        error_rate: field(bytes, 32),
        on_full: *on_full_codes(kind).get(usize::from(options & 3))?,
    };
    let window = Window {
        seconds: field(bytes, 40),
        renews: options & option::NO_RENEWAL == 0,
    };
    Some(Params {
        hasher: Hasher {
            hash: *HASHES.get(usize::from(bytes[9]).wrapping_sub(1))?,
            seed: field(bytes, 16),
        },
        rules: KeyRules {
            ignore_case: options & option::IGNORE_CASE != 0,
            trim: options & option::TRIM != 0,
        },
        target: (target.capacity > 0).then_some(target),
        window: (window.seconds != 0.0).then_some(window),
    })
}

fn decode_state(version: u8, word: [u8; 8]) -> Option<State> {
    let stamp = field(&word, 4);
    match (version, &word) {
        (1, b"UNSEALED") => Some(State::default()),
        (1, [b'D', b'O', b'N', b'E', ..]) => Some(State {
            stamp,
            sealed: true,
            ..State::default()
        }),
        (
            2..,
            &[
                seal @ (b'S' | b'U'),
                appended,
                changing @ (0 | 1),
                rebuild,
                ..,
            ],
        ) => Some(State {
            appended,
            changing: changing == 1,
            rebuild: *REBUILDS.get(usize::from(rebuild))?,
            stamp,
            sealed: seal == b'S',
        }),
        _ => None,
    }
}
