//! The paths for large filters in memory are taken, and leave the same bits as single adds.

mod support;

use sbloomfilter_core::Op;
use sbloomfilter_core::filter::{Delayed, Filter};
use sbloomfilter_core::machine::Cpu;

fn large() -> Filter {
    support::empty(&support::sized("fixed", 5_000_000, 0.01), Cpu::detect())
}

/// Each comes twice.
fn keys() -> Vec<[u8; 4]> {
    (0..10_000_u32).map(|it| (it / 2).to_le_bytes()).collect()
}

fn added_singly() -> (Vec<u8>, Vec<bool>) {
    let mut filter = large();
    let add = |key: &[u8; 4]| filter.add(key, Op::Add).unwrap();
    let answers = keys().iter().map(add).collect();
    (support::dump(&filter), answers)
}

#[test]
fn adds_are_delayed() {
    let (mut filter, mut delayed) = (large(), Delayed::default());
    assert!(keys().iter().all(|key| delayed.add(&mut filter, key, true)));
    assert_eq!(filter.contains(keys().last().unwrap()), Ok(false));
    delayed.finish(&mut filter);
    assert_eq!(delayed.take_tally(), keys().len() / 2);
    assert!(support::dump(&filter) == added_singly().0);
}

#[test]
fn each_lane_adds_some_of_the_keys() {
    let mut filter = large();
    let hasher = filter.params().hasher;
    let digests: Vec<_> = keys().iter().map(|key| hasher.digest(key)).collect();
    let mut answers = vec![false; digests.len()];
    let new_so_far = filter.with_lanes(hasher, 2, 0, |lanes, _| {
        let counts = lanes.iter_mut().map(|lane| {
            lane.add(&digests, &mut answers);
            answers.iter().filter(|&&new| new).count()
        });
        counts.collect::<Vec<_>>()
    });
    assert!(matches!(new_so_far.as_deref(), Some(&[first, both]) if 0 < first && first < both));
    assert!((support::dump(&filter), answers) == added_singly());
}
