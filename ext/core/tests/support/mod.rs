//! The one place where the tests and the fuzz target make filters and take them apart.

// Each test uses only a part.
#![allow(dead_code)]

use std::io::Read;

use sbloomfilter_core::Error;
use sbloomfilter_core::Op;
use sbloomfilter_core::build::Builder;
use sbloomfilter_core::config::{Config, Feature, Migration, OnFull, Target, Window};
use sbloomfilter_core::filter::{Dump, Filter};
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::kind::{self, fixed, ribbon};
use sbloomfilter_core::machine::{Cpu, Stop};

pub const WINDOW: f64 = 60.0;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % limit
    }
}

/// Of those that take keys.
pub fn kind_names() -> impl Iterator<Item = &'static str> {
    let adding = kind::ALL.iter().filter(|kind| kind.has(Feature::Add));
    adding.map(|kind| kind.name)
}

pub fn sized(name: &str, capacity: u64, error_rate: f64) -> Config {
    let kind = kind::ALL.iter().find(|kind| kind.name == name).unwrap();
    let target = Target {
        capacity,
        error_rate,
        on_full: kind.on_full[0],
    };
    let window = Window {
        seconds: WINDOW,
        renews: true,
    };
    Config::sized(kind, target, 1, kind.has_window.then_some(window)).unwrap()
}

pub fn classic(m: u64, k: u32, hash: Hash) -> Config {
    fixed::classic_config(m, k, 7, hash).unwrap()
}

pub fn empty(config: &Config, cpu: Cpu) -> Filter {
    let filter = Filter::empty_for(config, cpu).unwrap();
    set_time(&filter, 0.0);
    filter
}

/// Does nothing to a kind that has no clock.
pub fn set_time(filter: &Filter, seconds: f64) {
    if let Some(timeline) = filter.timeline() {
        // A forged window can put any time out of range.
        let _ = timeline.set_time(seconds);
    }
}

pub fn rate(filter: &Filter) -> f64 {
    filter.config().false_positive_rate(&filter.used().unwrap())
}

pub fn approximate_count(filter: &Filter) -> f64 {
    filter.approximate_count(&Stop::default()).unwrap()
}

pub fn parse(mut bytes: &[u8]) -> Result<Filter, Error> {
    let len = bytes.len() as u64;
    Filter::read(Some(len), |into| Ok(bytes.read(into)?))
}

pub fn dump(filter: &Filter) -> Vec<u8> {
    let (mut dump, mut cells) = (Dump::of(filter, &Stop::default()).unwrap(), Vec::new());
    dump.take(filter, &mut cells, usize::MAX).unwrap();
    [dump.sealed().encode().unwrap(), cells].concat()
}

/// The length of the header of a stored filter.
pub fn header_len(bytes: &[u8]) -> Option<usize> {
    let len = 64 + 64 * usize::from(*bytes.get(11)?);
    (len <= bytes.len()).then_some(len)
}

/// The words in a block of a stored filter's first table, or 0 for the classic layout.
pub fn block_width(bytes: &[u8]) -> u8 {
    bytes[76]
}

/// Makes both checksums pass, so that a changed header reaches the checks behind them.
pub fn forge_checksums(bytes: &mut [u8]) {
    let Some(header) = header_len(bytes).map(|len| &bytes[..len]) else {
        return;
    };
    let (mut covered, newer) = ([&header[..12], &header[16..56]].concat(), header[7] > 1);
    covered.extend(header[57..60].iter().filter(|_| newer));
    covered.extend(
        header[64..]
            .chunks(64)
            .flat_map(|record| &record[..if newer { 32 } else { 56 }]),
    );
    bytes[12..16].copy_from_slice(&crc32fast::hash(&covered).to_le_bytes());
    let seal: &[u8] = if newer { b"U" } else { b"UNSEALED" };
    bytes[56..][..seal.len()].copy_from_slice(seal);
    if bytes[8] == ribbon::DESCRIPTOR.code && bytes.len() >= 128 {
        forge_seal(bytes);
    }
}

/// For a filter of one table, whose kind is never without a seal.
fn forge_seal(bytes: &mut [u8]) {
    let checksum = crc32fast::hash(&[&bytes[128..], &bytes[96..120]].concat());
    let used: u64 = bytes[128..]
        .iter()
        .map(|it| u64::from(it.count_ones()))
        .sum();
    bytes[56] = b'S';
    bytes[60..64].copy_from_slice(&checksum.to_le_bytes());
    bytes[120..128].copy_from_slice(&used.to_le_bytes());
}

/// Whatever parses must be safe to use, find what it is given, and survive a round trip.
pub fn exercise(mut filter: Filter) {
    set_time(&filter, 1e6);
    for key in [&b""[..], b"key", &[7; 300]] {
        let _ = filter.delete(key);
        if filter.add(key, Op::Add).is_ok() {
            assert_eq!(filter.contains(key), Ok(true));
        }
    }
    for key in 0..200_u8 {
        filter.contains(&[key]).unwrap();
    }
    assert!((0.0..=1.0).contains(&rate(&filter)));
    // A forged capacity can make a scalable filter grow by gigabytes that are never touched.
    if filter.config().bytes() < 1 << 20 {
        let copy = parse(&dump(&filter)).unwrap();
        assert_eq!(approximate_count(&copy), approximate_count(&filter));
    }
}

pub fn growing(name: &str, capacity: u64, error_rate: f64) -> Config {
    let change = Migration::of(sized(name, capacity, error_rate)).with_on_full(OnFull::Grow);
    change.unwrap().config
}

/// The static filter of these keys' texts.
pub fn built(keys: impl IntoIterator<Item = impl ToString>, error_rate: f64) -> Filter {
    let mut config = sized("static", 1, error_rate);
    config.params.hasher.seed = 0;
    let mut builder = Builder::new(&config, &std::env::temp_dir(), false, 2).unwrap();
    for key in keys {
        let digest = config.params.hasher.digest(key.to_string().as_bytes());
        builder.add(&[digest]).unwrap();
    }
    while builder.step().unwrap().is_some() {}
    builder.filter().unwrap()
}
