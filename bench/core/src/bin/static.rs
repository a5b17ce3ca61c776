//! Builds a static filter at 1% on two threads, or xorf's binary fuse filter, from keys that it hashes
//! as they come. The arguments are `ours` or `xorf`, and the number of keys. Prints the bits a key.

use std::env;

use sbloomfilter_core::build::Builder;
use sbloomfilter_core::config::{Config, OnFull, Target};
use sbloomfilter_core::filter::BATCH;
use sbloomfilter_core::hash::Digest;
use sbloomfilter_core::kind::ribbon;
use xorf::{BinaryFuse8, Filter};

fn ours(count: u64) -> u64 {
    let target = Target {
        capacity: 1,
        error_rate: 0.01,
        on_full: OnFull::Raise,
    };
    let config = Config::sized(&ribbon::DESCRIPTOR, target, 0, None).unwrap();
    let mut builder = Builder::new(&config, &env::temp_dir(), false, 2).unwrap();
    let mut digests = Vec::new();
    for first in (0..count).step_by(BATCH) {
        let keys = (first..count).take(BATCH);
        digests.clear();
        digests.extend(keys.map(|key| config.params.hasher.digest(&key.to_le_bytes())));
        builder.add(&digests).unwrap();
    }
    while builder.step().unwrap().is_some() {}
    builder.filter().unwrap().config().m()
}

fn theirs(count: u64) -> u64 {
    let hash = |key: u64| Digest::narrow(&key.to_le_bytes(), 0).low;
    let hashes: Vec<_> = (0..count).map(hash).collect();
    BinaryFuse8::try_from(&hashes).unwrap().len() as u64 * 8
}

fn main() {
    let [_, name, count] = env::args().collect::<Vec<_>>().try_into().unwrap();
    let count = count.parse().unwrap();
    let bits = if name == "ours" {
        ours(count)
    } else {
        theirs(count)
    };
    println!("{}", bits as f64 / count as f64);
}
