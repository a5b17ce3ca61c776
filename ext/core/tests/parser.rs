//! Stored filters that are damaged or forged.

mod support;

use sbloomfilter_core::Op;
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::machine::Cpu;
use support::{
    Random, built, classic, dump, empty, exercise, forge_checksums, growing, header_len, parse,
    sized,
};

fn samples() -> Vec<Vec<u8>> {
    let configs = [
        classic(100, 3, Hash::Crc32),
        sized("fixed", 9_000, 0.01),
        sized("scalable", 1, 0.01),
        sized("counting", 2_000, 0.01),
        sized("expiring", 30, 0.01),
        growing("fixed", 5, 0.01),
        growing("expiring", 5, 0.01),
    ];
    let filled = configs.map(|config| {
        let mut filter = empty(&config, Cpu::detect());
        for key in 0..20_u8 {
            filter.add(&[key], Op::Add).unwrap();
        }
        dump(&filter)
    });
    [&filled[..], &[dump(&built(0..300, 0.01))]].concat()
}

#[test]
fn a_forged_layer_is_refused_or_safe_to_use() {
    let (mut random, sample) = (Random(1), dump(&built(0..70_000, 0.3)));
    let mut accepted = 0;
    for _ in 0..2_000 {
        let mut bytes = sample.clone();
        for _ in 0..=random.below(3) {
            // The first layer's word and thresholds, or the later layers.
            let at = [128 + random.below(80), bytes.len() - 1 - random.below(600)][random.below(2)];
            bytes[at] = [0, 1, 2, 255, random.below(256) as u8][random.below(5)];
        }
        forge_checksums(&mut bytes);
        if let Ok(filter) = parse(&bytes) {
            accepted += 1;
            exercise(filter);
        }
    }
    assert!(
        (500..1_990).contains(&accepted),
        "{accepted} got past the checks"
    );
}

#[test]
fn a_static_filter_has_the_golden_bytes() {
    let golden = include_bytes!("../../../spec/fixtures/format-3/static-layers.bloom");
    let filter = parse(golden).unwrap();
    let keys = (0..3000).map(|it| format!("{}{it}", "key".repeat(it % 100)));
    let keys: Vec<_> = keys.chain((1..=140_000).map(|it| it.to_string())).collect();
    assert!(
        keys.iter()
            .all(|it| filter.contains(it.as_bytes()).unwrap())
    );
    assert!(dump(&built(keys, 0.2)) == golden);
}

#[test]
fn random_damage_is_refused() {
    let mut random = Random(1);
    for sample in samples() {
        assert_eq!(dump(&parse(&sample).unwrap()), sample);
        for _ in 0..5_000 {
            let mut bytes = sample.clone();
            let start = random.below(bytes.len());
            for byte in bytes[start..].iter_mut().take(1 + random.below(40)) {
                *byte = random.below(256) as u8;
            }
            assert!(bytes == sample || parse(&bytes).is_err());
        }
    }
}

#[test]
fn a_forged_header_is_refused_or_safe_to_use() {
    let mut random = Random(1);
    let mut accepted = 0;
    for sample in samples() {
        for _ in 0..10_000 {
            let mut bytes = sample.clone();
            for _ in 0..=random.below(3) {
                let at = 8 + random.below(header_len(&sample).unwrap() - 8);
                bytes[at] = [0, 1, 2, 4, 8, 255, random.below(256) as u8][random.below(7)];
            }
            forge_checksums(&mut bytes);
            if let Ok(filter) = parse(&bytes) {
                accepted += 1;
                exercise(filter);
            }
        }
    }
    assert!(accepted > 5_000, "only {accepted} got past the checks");
}
