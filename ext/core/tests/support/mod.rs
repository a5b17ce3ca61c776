//! Shared by the parser's property test and its fuzz target.

use sbloomfilter_core::format::{Writer, read};
use sbloomfilter_core::{Error, Filter, Repeats};

pub fn parse(mut bytes: &[u8]) -> Result<Filter, Error> {
    read(bytes.len() as u64, |into: &mut [u8]| {
        Ok(std::io::Read::read_exact(&mut bytes, into)?)
    })
}

pub fn dump(filter: &Filter) -> Vec<u8> {
    let (mut writer, mut cells) = (Writer::new(filter.plan()), Vec::new());
    for span in filter.plan().spans() {
        writer.write(filter, &span, &mut cells).unwrap();
    }
    [writer.finish().encode().unwrap(), cells].concat()
}

/// Makes both checksums pass, so that a changed header reaches the checks behind them.
pub fn forge_checksums(bytes: &mut [u8]) {
    let Some(header) = bytes
        .get(11)
        .and_then(|&tables| bytes.get(..64 + 64 * usize::from(tables)))
    else {
        return;
    };
    let mut covered = [&header[..12], &header[16..56]].concat();
    covered.extend(header[64..].chunks(64).flat_map(|record| &record[..56]));
    bytes[12..16].copy_from_slice(&crc32fast::hash(&covered).to_le_bytes());
    bytes[56..64].copy_from_slice(b"UNSEALED");
}

/// Whatever parses must be safe to use, find what it is given, and survive a round trip.
pub fn exercise(mut filter: Filter) {
    let _ = filter.advance_to(1e6);
    for key in [&b""[..], b"key", &[7; 300]] {
        let _ = filter.delete(key);
        if filter.add(key, Repeats::Count).is_ok() {
            assert!(filter.contains(key));
        }
    }
    let statistics = filter.plan().statistics(&filter.used());
    assert!((0.0..=1.0).contains(&statistics.false_positive_rate));
    // A forged capacity can make a scalable filter grow by gigabytes that are never touched.
    if filter.plan().bytes() < 1 << 20 {
        let copy = parse(&dump(&filter)).unwrap();
        assert_eq!(copy.approximate_count(), filter.approximate_count());
    }
}
