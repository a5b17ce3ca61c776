//! Stored filters that are damaged or forged.

mod support;

use sbloomfilter_core::Op;
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::machine::Cpu;
use support::{
    Random, classic, dump, empty, exercise, forge_checksums, growing, header_len, parse, sized,
};

fn samples() -> [Vec<u8>; 7] {
    let configs = [
        classic(100, 3, Hash::Crc32),
        sized("fixed", 9_000, 0.01),
        sized("scalable", 1, 0.01),
        sized("counting", 2_000, 0.01),
        sized("expiring", 30, 0.01),
        growing("fixed", 5, 0.01),
        growing("expiring", 5, 0.01),
    ];
    configs.map(|config| {
        let mut filter = empty(&config, Cpu::detect());
        for key in 0..20_u8 {
            filter.add(&[key], Op::Add).unwrap();
        }
        dump(&filter)
    })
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
