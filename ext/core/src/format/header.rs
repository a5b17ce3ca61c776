//! The header: one 64-byte record for the filter, then one for each table.

use crate::error::{Error, Result, require};
use crate::hash::{Hash, Hasher, KeyRules};
use crate::layout::{Cell, Shape};
use crate::plan::{Blueprint, Limit, Params, Plan, Promise, TableSpec};

const VERSION: u8 = 1;

pub const MAGIC: &[u8; 7] = b"\x89SBLOOM";
const HASHES: [Hash; 3] = [Hash::Xxh3, Hash::WideXxh3, Hash::Crc32];

pub const RECORD: usize = 64;
const CHECKSUM: usize = 12;
/// Each record's last word changes while a file is shared, so the header's checksum skips it.
const LAST_WORD: usize = 56;

/// Where the fields that a mapped file uses in place lie, counted in words.
pub mod word_at {
    /// The magic number, the seed, the capacity and the error rate, which never change.
    pub const CONSTANTS: [usize; 4] = [0, 2, 3, 4];
    pub const NOTE: usize = 6;
    pub const SEAL: usize = 7;
    /// The first table's cells in use.
    pub const USED: usize = 15;
}

pub const UNSEALED: &[u8; 8] = b"UNSEALED";
const SEALED: &[u8; 4] = b"DONE";

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub plan: Plan,
    /// The cells in use in each table.
    pub(crate) used: Vec<u64>,
    /// The checksum of the contents, which a file that is open for writing lacks.
    pub(crate) seal: Option<u32>,
}

impl Header {
    pub fn unsealed(plan: Plan) -> Self {
        let used = vec![0; plan.tables.len()];
        Self {
            plan,
            used,
            seal: None,
        }
    }

    pub fn is_unsealed(bytes: &[u8]) -> bool {
        bytes.get(LAST_WORD..RECORD) == Some(UNSEALED)
    }

    /// Where the cells start.
    pub fn size(&self) -> usize {
        RECORD * (1 + self.plan.tables.len())
    }

    /// The length of the header and all the cells.
    pub fn file_len(&self) -> u64 {
        self.size() as u64 + self.plan.bytes()
    }

    /// Checked before anything is allocated, so a header cannot claim more than is there.
    pub fn check_file_len(&self, actual: u64) -> Result<()> {
        let expected = self.file_len();
        require(actual == expected, Error::WrongLength { expected, actual })
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let Plan { params, tables, .. } = &self.plan;
        let hash = HASHES.iter().position(|&it| it == params.hasher.hash);
        let hash = hash.ok_or(Error::Unsupported(
            "a filter with a custom hash cannot be saved or shared, as the hash is not stored",
        ))?;
        let promise = params.promise;
        let mut bytes = Vec::with_capacity(self.size());
        bytes.extend(MAGIC);
        bytes.extend([VERSION, self.plan.kind.code, hash as u8 + 1]);
        bytes.push(promise.is_some_and(|it| it.refuses_when_full).into());
        bytes.extend([tables.len() as u8, 0, 0, 0, 0]);
        bytes.extend(params.hasher.seed.to_le_bytes());
        bytes.extend(promise.map_or(0, |it| it.capacity).to_le_bytes());
        bytes.extend(promise.map_or(0.0, |it| it.error_rate).to_le_bytes());
        bytes.extend(params.window.unwrap_or(0.0).to_le_bytes());
        bytes.extend(self.plan.note.to_le_bytes());
        match self.seal {
            Some(checksum) => bytes.extend(SEALED.iter().chain(&checksum.to_le_bytes())),
            None => bytes.extend(UNSEALED),
        }
        for (table, used) in tables.iter().zip(&self.used) {
            bytes.extend(table.shape.m().to_le_bytes());
            bytes.extend(table.shape.k().to_le_bytes());
            bytes.extend(table.shape.width().unwrap_or(0).to_le_bytes());
            bytes.extend(table.shape.segments().to_le_bytes());
            bytes.extend(table.limit.0.to_le_bytes());
            bytes.extend(table.notes.iter().flat_map(|note| note.to_le_bytes()));
            bytes.extend(used.to_le_bytes());
        }
        let checksum = checksum(&bytes).to_le_bytes();
        bytes[CHECKSUM..][..4].copy_from_slice(&checksum);
        Ok(bytes)
    }

    /// Parses the header at the start of `bytes`.
    pub fn parse(kinds: &[&'static Blueprint], mut bytes: &[u8]) -> Result<Self> {
        Self::read(kinds, |into| Ok(std::io::Read::read(&mut bytes, into)?))
    }

    /// Takes the header from a source. `fill` fills its buffer with the next bytes and returns
    /// their number, which is short only at the end.
    pub fn read<E: From<Error>>(
        kinds: &[&'static Blueprint],
        mut fill: impl FnMut(&mut [u8]) -> std::result::Result<usize, E>,
    ) -> std::result::Result<Self, E> {
        let mut bytes = vec![0; RECORD];
        let mut len = fill(&mut bytes)?;
        bytes.resize(header_len(&bytes[..len])?, 0);
        len += fill(&mut bytes[RECORD..])?;
        require(len == bytes.len(), short_of(bytes.len(), len))?;
        Ok(decode(kinds, &bytes)?)
    }
}

fn short_of(expected: usize, actual: usize) -> Error {
    let (expected, actual) = (expected as u64, actual as u64);
    Error::WrongLength { expected, actual }
}

fn field<T: bytemuck::Pod>(record: &[u8], at: usize) -> T {
    bytemuck::pod_read_unaligned(&record[at..at + size_of::<T>()])
}

fn checksum(header: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..CHECKSUM]);
    hasher.update(&header[CHECKSUM + 4..LAST_WORD]);
    for record in header[RECORD..].chunks(RECORD) {
        hasher.update(&record[..LAST_WORD]);
    }
    hasher.finalize()
}

fn header_len(first: &[u8]) -> Result<usize> {
    if !first.iter().zip(MAGIC).all(|(found, magic)| found == magic) {
        return Err(Error::NotAFilter);
    }
    match first.get(MAGIC.len()) {
        Some(&version) if version > VERSION => Err(Error::NewerVersion(version)),
        _ if first.len() < RECORD => Err(short_of(RECORD, first.len())),
        _ => Ok(RECORD * (1 + usize::from(first[11]))),
    }
}

fn decode(kinds: &[&'static Blueprint], bytes: &[u8]) -> Result<Header> {
    if bytes[MAGIC.len()] != VERSION || field::<u32>(bytes, CHECKSUM) != checksum(bytes) {
        return Err(Error::Damaged("the header fails its checksum"));
    }
    let seal = match &bytes[LAST_WORD..RECORD] {
        _ if Header::is_unsealed(bytes) => None,
        seal if seal.starts_with(SEALED) => Some(field(seal, 4)),
        _ => return Err(Error::Damaged("the header's seal is unreadable")),
    };
    let records = bytes[RECORD..].chunks(RECORD);
    let used = records.map(|record| field(record, LAST_WORD)).collect();
    let plan = decode_plan(kinds, bytes).map_err(|error| match error {
        Error::Argument(rule) => Error::Damaged(rule),
        other => other,
    })?;
    Ok(Header { plan, used, seal })
}

fn decode_plan(kinds: &[&'static Blueprint], bytes: &[u8]) -> Result<Plan> {
    let kind = kinds.iter().find(|kind| kind.code == bytes[8]);
    let hash = HASHES.get(usize::from(bytes[9]).wrapping_sub(1));
    let (Some(&kind), Some(&hash)) = (kind, hash) else {
        return Err(Error::Damaged("its kind or hash is unknown"));
    };
    let promise = Promise {
        capacity: field(bytes, 24),
        error_rate: field(bytes, 32),
        refuses_when_full: bytes[10] != 0,
    };
    let seed = field(bytes, 16);
    let params = Params {
        hasher: Hasher { hash, seed },
        rules: KeyRules::NONE,
        promise: (promise.capacity > 0).then_some(promise),
        window: Some(field(bytes, 40)).filter(|&window| window != 0.0),
    };
    let records = bytes[RECORD..].chunks(RECORD);
    let tables = records.map(|record| decode_table(kind.cell, record));
    let tables = tables.collect::<Result<_>>()?;
    Plan::checked(kind, params, tables, field(bytes, 48))
}

fn decode_table(cell: Cell, record: &[u8]) -> Result<TableSpec> {
    let (m, k) = (field(record, 0), field(record, 8));
    let shape = match (field(record, 12), field(record, 16)) {
        (0, 1) => Shape::classic(cell, m, k)?,
        (width, segments) => Shape::blocked(cell, m, k, width, segments)?,
    };
    Ok(TableSpec {
        shape,
        limit: Limit(field(record, 24)),
        notes: field(record, 32),
    })
}
