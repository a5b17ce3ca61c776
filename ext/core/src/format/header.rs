//! The header: one 64-byte record for the filter, then one for each table.

use crate::hash::Hash;
use crate::kinds::expiring::GENERATIONS;
use crate::params::{Kind, Params, Promise};
use crate::plan::Plan;
use crate::shape::{Cell, Shape};
use crate::table::TableSpec;
use crate::{Error, Result};

pub const VERSION: u8 = 1;

const MAGIC: &[u8; 7] = b"\x89SBLOOM";
const KINDS: [Kind; 4] = [Kind::Fixed, Kind::Scalable, Kind::Counting, Kind::Expiring];
const HASHES: [Hash; 3] = [Hash::Xxh3, Hash::WideXxh3, Hash::Crc32];
/// A scalable filter outgrows any machine long before this.
const MAX_TABLES: usize = 64;

const RECORD: usize = 64;
/// Each record's last word changes while a file is shared, so the header's checksum skips it.
const LAST_WORD: usize = 56;
const CHECKSUM: usize = 12;

pub const SEAL_AT: u64 = LAST_WORD as u64;
pub const UNSEALED: &[u8; 8] = b"UNSEALED";
const SEALED: &[u8; 4] = b"DONE";

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub plan: Plan,
    /// The cells in use in each table.
    pub(super) used: Vec<u64>,
    /// The checksum of the contents, which a file that is open for writing lacks.
    pub(super) seal: Option<u32>,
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

    pub(super) fn len(&self) -> usize {
        RECORD * (1 + self.plan.tables.len())
    }

    /// The length of the header and all the cells.
    pub fn file_len(&self) -> u64 {
        self.len() as u64 + self.plan.bytes()
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let Plan { params, tables, .. } = &self.plan;
        let hash = code_of(&HASHES, params.hash).ok_or(Error::Unsupported(
            "a filter with a custom hash cannot be saved or shared, as the hash is not stored",
        ))?;
        let promise = params.promise;
        let mut bytes = Vec::with_capacity(self.len());
        bytes.extend(MAGIC);
        bytes.extend([VERSION, code_of(&KINDS, params.kind).unwrap_or(0), hash]);
        bytes.push(promise.is_some_and(|it| it.refuses_when_full).into());
        bytes.extend([tables.len() as u8, 0, 0, 0, 0]);
        bytes.extend(params.seed.to_le_bytes());
        bytes.extend(promise.map_or(0, |it| it.capacity).to_le_bytes());
        bytes.extend(promise.map_or(0.0, |it| it.error_rate).to_le_bytes());
        bytes.extend(params.window.to_le_bytes());
        bytes.extend(self.plan.latest_period.to_le_bytes());
        match self.seal {
            Some(checksum) => bytes.extend(SEALED.iter().chain(&checksum.to_le_bytes())),
            None => bytes.extend(UNSEALED),
        }
        for (table, used) in tables.iter().zip(&self.used) {
            bytes.extend(table.shape.m.to_le_bytes());
            bytes.extend(table.shape.k.to_le_bytes());
            bytes.extend(table.shape.width.to_le_bytes());
            bytes.extend(table.shape.segments.to_le_bytes());
            bytes.extend(table.limit.to_le_bytes());
            bytes.extend(table.period.to_le_bytes());
            bytes.extend([0; 16]);
            bytes.extend(used.to_le_bytes());
        }
        let checksum = checksum(&bytes).to_le_bytes();
        bytes[CHECKSUM..][..4].copy_from_slice(&checksum);
        Ok(bytes)
    }

    /// Parses the header at the start of `bytes`.
    pub fn parse(mut bytes: &[u8]) -> Result<Self> {
        let len = bytes.len() as u64;
        Self::read(len, &mut |into| {
            Ok(std::io::Read::read_exact(&mut bytes, into)?)
        })
    }

    /// Takes the header from the start of a source of `len` bytes.
    pub(super) fn read<E: From<Error>>(
        len: u64,
        fill: &mut impl FnMut(&mut [u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        let mut bytes = vec![0; len.min(RECORD as u64) as usize];
        fill(&mut bytes)?;
        let header_len = header_len(&bytes)?;
        if len < header_len as u64 {
            return Err(short_of(header_len, len).into());
        }
        bytes.resize(header_len, 0);
        fill(&mut bytes[RECORD..])?;
        Ok(decode(&bytes)?)
    }
}

fn short_of(expected: usize, actual: u64) -> Error {
    let expected = expected as u64;
    Error::WrongLength { expected, actual }
}

fn code_of<T: PartialEq>(all: &[T], value: T) -> Option<u8> {
    all.iter()
        .position(|it| *it == value)
        .map(|at| at as u8 + 1)
}

fn from_code<T: Copy>(all: &[T], code: u8) -> Result<T> {
    let value = all.get(usize::from(code).wrapping_sub(1)).copied();
    value.ok_or(Error::Damaged("its kind or hash is unknown"))
}

fn field<const N: usize>(record: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| record[at + index])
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
        _ if first.len() < RECORD => Err(short_of(RECORD, first.len() as u64)),
        _ => Ok(RECORD * (1 + usize::from(first[11]))),
    }
}

fn decode(bytes: &[u8]) -> Result<Header> {
    if bytes[MAGIC.len()] != VERSION || field(bytes, CHECKSUM) != checksum(bytes).to_le_bytes() {
        return Err(Error::Damaged("the header fails its checksum"));
    }
    let seal = match &bytes[LAST_WORD..RECORD] {
        seal if seal == UNSEALED => None,
        seal if seal.starts_with(SEALED) => Some(u32::from_le_bytes(field(seal, 4))),
        _ => return Err(Error::Damaged("the header's seal is unreadable")),
    };
    let records = bytes[RECORD..].chunks(RECORD);
    let used = records.map(|record| u64::from_le_bytes(field(record, LAST_WORD)));
    let plan = decode_plan(bytes).map_err(|error| match error {
        Error::Argument(rule) => Error::Damaged(rule),
        other => other,
    })?;
    Ok(Header {
        plan,
        used: used.collect(),
        seal,
    })
}

fn decode_plan(bytes: &[u8]) -> Result<Plan> {
    let promise = Promise {
        capacity: u64::from_le_bytes(field(bytes, 24)),
        error_rate: f64::from_le_bytes(field(bytes, 32)),
        refuses_when_full: bytes[10] != 0,
    };
    let params = Params {
        kind: from_code(&KINDS, bytes[8])?,
        hash: from_code(&HASHES, bytes[9])?,
        seed: u64::from_le_bytes(field(bytes, 16)),
        promise: (promise.capacity > 0).then_some(promise),
        window: f64::from_le_bytes(field(bytes, 40)),
    };
    params.check()?;
    let records = bytes[RECORD..].chunks(RECORD);
    let tables = records.map(|record| decode_table(params.kind, record));
    let plan = Plan {
        params,
        tables: tables.collect::<Result<_>>()?,
        latest_period: i64::from_le_bytes(field(bytes, 48)),
    };
    suits_its_kind(&plan)
        .then_some(plan)
        .ok_or(Error::Damaged("its tables do not suit its kind"))
}

fn decode_table(kind: Kind, record: &[u8]) -> Result<TableSpec> {
    let cell = match kind {
        Kind::Counting => Cell::Counter,
        _ => Cell::Bit,
    };
    Ok(TableSpec {
        shape: Shape::new(
            cell,
            u64::from_le_bytes(field(record, 0)),
            u32::from_le_bytes(field(record, 8)),
            u32::from_le_bytes(field(record, 12)),
            u64::from_le_bytes(field(record, 16)),
        )?,
        limit: u64::from_le_bytes(field(record, 24)),
        period: i64::from_le_bytes(field(record, 32)),
    })
}

fn suits_its_kind(plan: &Plan) -> bool {
    let tables = &plan.tables;
    let timeless = plan.latest_period == 0 && tables.iter().all(|table| table.period == 0);
    match plan.params.kind {
        Kind::Fixed | Kind::Counting => timeless && tables.len() == 1,
        Kind::Scalable => timeless && (1..=MAX_TABLES).contains(&tables.len()),
        Kind::Expiring => {
            tables.len() == GENERATIONS && tables.iter().all(|it| it.shape == tables[0].shape)
        }
    }
}
