//! Each kind and layout against an exact model, in every form of the code that can run here.

mod support;

use std::collections::{BTreeSet, HashMap, HashSet};

use sbloomfilter_core::Error;
use sbloomfilter_core::Op;
use sbloomfilter_core::config::Config;
use sbloomfilter_core::filter::{BATCH, Filter, Keys};
use sbloomfilter_core::hash::Hash;
use sbloomfilter_core::machine::{Cpu, Stop};
use support::{
    Random, WINDOW, approximate_count, block_width, classic, dump, empty, kind_names, parse, rate,
    set_time, sized,
};

/// Capacities and rates that between them reach each layout, and both widths of the hash.
const TARGETS: [(u64, f64); 7] = [
    (40, 0.01),
    (300, 1e-9),
    (10_000, 0.3),
    (10_000, 0.1),
    (10_000, 0.03),
    (10_000, 0.01),
    (10_000, 1e-9),
];

struct Case {
    config: Config,
    capacity: usize,
    error_rate: f64,
}

fn cases_of(kind: &str) -> Vec<Case> {
    let case = |(capacity, error_rate)| Case {
        config: sized(kind, capacity, error_rate),
        capacity: capacity as usize,
        error_rate,
    };
    TARGETS.map(case).into()
}

fn all_cases() -> Vec<Case> {
    let unsized_ = [(5, Hash::Xxh3), (20, Hash::Xxh3), (4, Hash::Crc32)].map(|(k, hash)| Case {
        config: classic(100_003, k, hash),
        capacity: 2_000,
        error_rate: 0.02,
    });
    kind_names().flat_map(cases_of).chain(unsized_).collect()
}

/// Runs `test` on an empty filter for each case and `Cpu`. All must end with the same bytes.
fn check(cases: Vec<Case>, test: impl Fn(&Case, &mut Filter, Cpu)) {
    for case in cases {
        let run = |cpu| {
            println!("{cpu:?} {} {:?}", case.config.kind.name, case.config.params);
            let mut filter = empty(&case.config, cpu);
            test(&case, &mut filter, cpu);
            dump(&filter)
        };
        let endings: HashSet<_> = Cpu::available().into_iter().map(run).collect();
        assert_eq!(endings.len(), 1, "the bytes depend on the processor");
    }
}

/// Its length reaches each of the hash's paths. CRC32 confuses keys whose first bytes differ.
fn key(number: usize) -> Vec<u8> {
    let padding = [0, 0, 0, 5, 12, 70, 200, 300][number % 8];
    format!("k{number}{:padding$}", "").into_bytes()
}

fn add(filter: &mut Filter, number: usize) -> bool {
    filter.add(&key(number), Op::Add).unwrap()
}

fn has(filter: &Filter, number: usize) -> bool {
    filter.contains(&key(number)).unwrap()
}

fn add_all(filter: &mut Filter, numbers: std::ops::Range<usize>) {
    for number in numbers {
        add(filter, number);
    }
}

/// Allows for four standard errors.
fn assert_rate_at_most(filter: &Filter, limit: f64) {
    const PROBES: usize = 20_000;
    let found = (0..PROBES).filter(|it| has(filter, it + 1_000_000)).count() as f64;
    let expected = limit * PROBES as f64;
    assert!(found <= expected + 4.0 * expected.sqrt(), "found {found}");
}

#[test]
fn the_cases_reach_every_layout() {
    let width = |case: Case| block_width(&dump(&empty(&case.config, Cpu::PORTABLE)));
    let widths: BTreeSet<_> = cases_of("fixed").into_iter().map(width).collect();
    assert!(
        widths.contains(&0) && widths.contains(&8) && widths.len() > 2,
        "{widths:?}"
    );
}

#[test]
fn a_key_is_new_just_when_it_was_absent_and_is_never_lost() {
    check(all_cases(), |case, filter, _| {
        let (mut random, mut model) = (Random(1), HashSet::new());
        for _ in 0..case.capacity * 2 {
            let number = random.below(case.capacity);
            let found = has(filter, number);
            assert!(model.insert(number) || found);
            assert_eq!(add(filter, number), !found);
        }
        assert!(model.iter().all(|&number| has(filter, number)));
    });
}

#[test]
fn a_batch_answers_as_single_calls_do() {
    for op in [Op::Add, Op::AddIfNew] {
        check(all_cases(), |case, batched, cpu| {
            let (mut random, mut single) = (Random(2), empty(&case.config, cpu));
            for len in [0, 1, 2, 31, 32, 33, 64, BATCH - 1, BATCH, BATCH + 1, 3_000] {
                let keys: Vec<_> = (0..len).map(|_| key(random.below(case.capacity))).collect();
                let keys: Vec<_> = keys.iter().map(Vec::as_slice).collect();
                let mut answers = vec![false; len];

                let progress = batched.contains_each(Keys::Bytes(&keys), &mut answers);
                assert_eq!((progress.done, progress.outcome), (len, Ok(())));
                let found = keys.iter().map(|key| single.contains(key).unwrap());
                assert_eq!(answers, found.collect::<Vec<_>>());

                let progress = batched.add_each(Keys::Bytes(&keys), op, &mut answers);
                assert_eq!((progress.done, progress.outcome), (len, Ok(())));
                let new = keys.iter().map(|key| single.add(key, op).unwrap());
                assert_eq!(answers, new.collect::<Vec<_>>());
            }
            assert!(dump(batched) == dump(&single));
        });
    }
}

#[test]
fn at_its_capacity_it_keeps_its_rate_and_knows_its_count() {
    check(all_cases(), |case, filter, _| {
        add_all(filter, 0..case.capacity);
        assert_rate_at_most(filter, case.error_rate);
        let (count, keys) = (approximate_count(filter), case.capacity as f64);
        assert!((count - keys).abs() < 0.05 * keys + 5.0, "counted {count}");
    });
}

#[test]
fn a_full_filter_refuses_new_keys_before_its_rate_doubles() {
    let bounded = ["fixed", "counting", "expiring"].into_iter();
    check(bounded.flat_map(cases_of).collect(), |case, filter, cpu| {
        let keys: Vec<_> = (0..case.capacity * 4).map(key).collect();
        let keys: Vec<_> = keys.iter().map(Vec::as_slice).collect();
        let progress = filter.add_each(Keys::Bytes(&keys), Op::Add, &mut vec![false; keys.len()]);
        assert!(matches!(progress.outcome, Err(Error::Full { .. })));
        assert!(progress.done > case.capacity);
        assert!(rate(filter) <= 2.0 * case.error_rate);
        assert_rate_at_most(filter, 2.0 * case.error_rate);

        let mut single = empty(&case.config, cpu);
        add_all(&mut single, 0..progress.done);
        assert_eq!(
            single.add(keys[progress.done], Op::Add).map(drop),
            progress.outcome
        );
        assert_eq!(single.add(keys[0], Op::AddIfNew), Ok(false));
        assert!(dump(&single) == dump(filter));
    });
}

#[test]
fn a_copy_and_a_round_trip_go_on_as_the_original_does() {
    check(all_cases(), |case, filter, _| {
        add_all(filter, 0..case.capacity / 2);
        let mut copies = [parse(&dump(filter)), filter.copy(&Stop::default())].map(Result::unwrap);
        add_all(filter, 0..case.capacity);
        for copy in &mut copies {
            assert_eq!(copy.is_equal(filter, &Stop::default()), Ok(false));
            add_all(copy, 0..case.capacity);
            // The copy's cells in use were counted from its bits, and the original's key by key.
            assert_eq!(copy.used(), filter.used());
            assert!(dump(copy) == dump(filter));
        }
    });
}

#[test]
fn a_cleared_filter_is_as_new() {
    check(all_cases(), |case, filter, cpu| {
        add_all(filter, 0..case.capacity);
        filter.clear(&Stop::default()).unwrap();
        set_time(filter, 0.0);
        assert!(dump(filter) == dump(&empty(&case.config, cpu)));
    });
}

#[test]
fn a_union_has_the_bits_of_all_keys_and_an_intersection_keeps_the_common_ones() {
    check(cases_of("fixed"), |case, whole, cpu| {
        let (third, stop) = (case.capacity / 3, Stop::default());
        let [mut left, mut right] = [(); 2].map(|()| empty(&case.config, cpu));
        add_all(whole, 0..third * 3);
        add_all(&mut left, 0..third * 2);
        add_all(&mut right, third..third * 3);

        let mut both = left.copy(&stop).unwrap();
        both.intersect(&right, &stop).unwrap();
        assert!((third..third * 2).all(|number| has(&both, number)));
        assert_eq!(both.is_subset(&right, &stop), Ok(true));
        assert_eq!(left.is_subset(&right, &stop), Ok(false));

        left.unite(&right, &stop).unwrap();
        assert!(dump(&left) == dump(whole));
    });
}

#[test]
fn a_scalable_filter_keeps_its_keys_and_its_rate_as_it_grows() {
    check(cases_of("scalable"), |case, filter, _| {
        for end in [1, 2, 3, 6].map(|times| times * case.capacity) {
            add_all(filter, end / 3..end);
            assert!(rate(filter) <= case.error_rate);
        }
        assert!(filter.config().bytes() > case.config.bytes());
        assert!((case.capacity / 3..case.capacity * 6).all(|number| has(filter, number)));
        assert_rate_at_most(filter, case.error_rate);
    });
}

#[test]
fn a_counting_filter_never_counts_too_few_and_empties_again() {
    check(cases_of("counting"), |case, filter, _| {
        let (mut random, mut model) = (Random(3), vec![0; case.capacity / 4]);
        for _ in 0..case.capacity * 2 {
            let number = random.below(model.len());
            // Counters that reach their maximum would stick.
            if model[number] > random.below(2) as u64 {
                assert_eq!(filter.delete(&key(number)), Ok(true));
                model[number] -= 1;
            } else {
                add(filter, number);
                model[number] += 1;
            }
            let other = random.below(model.len());
            assert!(filter.count(&key(other)).unwrap() >= model[other]);
        }
        for (number, &count) in model.iter().enumerate() {
            (0..count).for_each(|_| assert_eq!(filter.delete(&key(number)), Ok(true)));
        }
        assert_eq!(filter.used(), Ok(vec![0]));
    });
}

#[test]
fn an_expiring_filter_keeps_a_key_for_a_window_and_not_for_one_and_a_half() {
    check(cases_of("expiring"), |case, filter, _| {
        let (mut random, mut added, mut now) = (Random(4), HashMap::new(), 0.0);
        let (mut expired, mut lingering) = (0, 0);
        for _ in 0..10_000 {
            let longest_step = if random.below(500) == 0 { 2_000 } else { 20 };
            now += random.below(longest_step) as f64 / 8.0;
            set_time(filter, now);
            let number = random.below(case.capacity.min(100));
            add(filter, number);
            added.insert(number, now);

            let other = random.below(100);
            let age = added.get(&other).map_or(f64::INFINITY, |then| now - then);
            assert!(age > WINDOW || has(filter, other));
            expired += u32::from(age >= 1.5 * WINDOW);
            lingering += u32::from(age >= 1.5 * WINDOW && has(filter, other));
        }
        assert!(expired > 1_000);
        assert!(f64::from(lingering) <= f64::from(expired) * case.error_rate.min(0.01));
    });
}
