mod support;

use sbloomfilter_core::{Filter, Hash, Kind, Plan, Promise, Repeats};
use support::{dump, exercise, forge_checksums, parse};
use xxhash_rust::xxh3::xxh3_64;

fn samples() -> Vec<Vec<u8>> {
    let sized = |kind, capacity, window| {
        let promise = Promise {
            capacity,
            error_rate: 0.01,
            refuses_when_full: true,
        };
        Plan::sized(kind, promise, 1, window)
    };
    let plans = [
        Plan::classic(100, 3, 0, Hash::Crc32),
        sized(Kind::Fixed, 9_000, 0.0),
        sized(Kind::Scalable, 1, 0.0),
        sized(Kind::Counting, 2_000, 0.0),
        sized(Kind::Expiring, 30, 60.0),
    ];
    let fill = |plan: Plan| {
        let mut filter = Filter::empty(&plan).unwrap();
        for key in 0..20_u8 {
            filter.add(&[key], Repeats::Count).unwrap();
        }
        dump(&filter)
    };
    plans.into_iter().map(Result::unwrap).map(fill).collect()
}

fn seeded_random() -> impl FnMut(usize) -> usize {
    let mut state = 0_u64;
    move |below| {
        state += 1;
        xxh3_64(&state.to_le_bytes()) as usize % below
    }
}

#[test]
fn random_damage_is_refused() {
    let mut random = seeded_random();
    for sample in samples() {
        assert_eq!(dump(&parse(&sample).unwrap()), sample);
        for _ in 0..5_000 {
            let mut bytes = sample.clone();
            let start = random(bytes.len());
            for byte in bytes[start..].iter_mut().take(1 + random(40)) {
                *byte = random(256) as u8;
            }
            assert!(bytes == sample || parse(&bytes).is_err());
        }
    }
}

#[test]
fn a_forged_header_is_refused_or_safe_to_use() {
    let mut random = seeded_random();
    let mut accepted = 0;
    for sample in samples() {
        for _ in 0..10_000 {
            let mut bytes = sample.clone();
            for _ in 0..=random(3) {
                let at = 8 + random(56 + 64 * usize::from(sample[11]));
                bytes[at] = [0, 1, 2, 4, 8, 255, random(256) as u8][random(7)];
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
