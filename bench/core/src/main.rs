//! The core's batch calls against the fastbloom crate with foldhash, the fastest hasher that
//! fastbloom's own benchmarks use. Prints a line for each: name, add ns, query ns, bits a key
//! and the measured rate.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use sbloomfilter_core::Op;
use sbloomfilter_core::config::{Config, OnFull, Target};
use sbloomfilter_core::filter::{BATCH, Filter, Keys, Lane};
use sbloomfilter_core::hash::Digest;
use sbloomfilter_core::kind::fixed;

type Key = [u8; 16];
type Fastbloom = fastbloom::BloomFilter<foldhash::fast::FixedState>;

/// The second argument, after the number of keys.
fn error_rate() -> f64 {
    let given = std::env::args().nth(2);
    given.map_or(0.01, |it| it.parse().expect("an error rate"))
}

trait Subject {
    const NAME: &str;
    fn with_capacity(capacity: usize) -> Self;
    fn add(&mut self, keys: &[Key]);
    fn count_included(&self, keys: &[Key]) -> usize;
    fn bits(&self) -> u64;
}

/// Making the slices is on the clock, as it is for any caller.
fn in_batches(keys: &[Key], mut work: impl FnMut(&[&[u8]], &mut [bool])) {
    let (mut slices, mut answers) = (Vec::with_capacity(BATCH), [false; BATCH]);
    for batch in keys.chunks(BATCH) {
        slices.clear();
        slices.extend(batch.iter().map(|key| &key[..]));
        work(&slices, &mut answers[..batch.len()]);
    }
}

impl Subject for Filter {
    const NAME: &str = "core";

    fn with_capacity(capacity: usize) -> Self {
        let target = Target {
            capacity: capacity as u64,
            error_rate: error_rate(),
            on_full: OnFull::Raise,
        };
        Filter::empty(&Config::sized(&fixed::DESCRIPTOR, target, 0, None).unwrap()).unwrap()
    }

    fn add(&mut self, keys: &[Key]) {
        in_batches(keys, |keys, answers| {
            let progress = self.add_each(Keys::Bytes(keys), Op::Add, answers);
            progress.outcome.unwrap();
        });
    }

    fn count_included(&self, keys: &[Key]) -> usize {
        let mut count = 0;
        in_batches(keys, |keys, answers| {
            self.contains_each(Keys::Bytes(keys), answers)
                .outcome
                .unwrap();
            count += answers.iter().filter(|&&found| found).count();
        });
        count
    }

    fn bits(&self) -> u64 {
        self.config().m()
    }
}

/// The core on two threads, as the calls on lines use it.
struct Threaded(Filter);

impl Subject for Threaded {
    const NAME: &str = "core/2-threads";

    fn with_capacity(capacity: usize) -> Self {
        Self(Filter::with_capacity(capacity))
    }

    /// Each lane hashes every key, and adds those of its own segments.
    fn add(&mut self, keys: &[Key]) {
        let hasher = self.0.params().hasher;
        let add_by = |lane: &mut Lane| {
            let mut digests = [Digest::default(); BATCH];
            in_batches(keys, |keys, answers| {
                (digests.iter_mut().zip(keys)).for_each(|(it, key)| *it = hasher.digest(key));
                lane.add(&digests[..keys.len()], answers);
            });
        };
        let by_lanes = self
            .0
            .with_lanes(hasher, 2, size_of_val(keys) as u64, |lanes, _| {
                // The filter was sized for these keys, so it has room for them.
                thread::scope(|scope| {
                    lanes
                        .iter_mut()
                        .for_each(|it| drop(scope.spawn(|| add_by(it))))
                });
            });
        by_lanes.unwrap_or_else(|| Subject::add(&mut self.0, keys));
    }

    fn count_included(&self, keys: &[Key]) -> usize {
        let (first, second) = keys.split_at(keys.len() / 2);
        thread::scope(|scope| {
            let first = scope.spawn(|| self.0.count_included(first));
            self.0.count_included(second) + first.join().unwrap()
        })
    }

    fn bits(&self) -> u64 {
        self.0.bits()
    }
}

impl Subject for Fastbloom {
    const NAME: &str = "fastbloom";

    fn with_capacity(capacity: usize) -> Self {
        fastbloom::BloomFilter::with_false_pos(error_rate())
            .hasher(foldhash::fast::FixedState::default())
            .expected_items(capacity)
    }

    fn add(&mut self, keys: &[Key]) {
        for key in keys {
            self.insert(&key[..]);
        }
    }

    fn count_included(&self, keys: &[Key]) -> usize {
        keys.iter().filter(|key| self.contains(&key[..])).count()
    }

    fn bits(&self) -> u64 {
        self.num_bits() as u64
    }
}

fn nanoseconds_per_key(keys: usize, work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e9 / keys as f64
}

fn measure<S: Subject>(present: &[Key], probes: &[Key], absent: &[Key]) {
    let (mut add, mut query) = (f64::MAX, f64::MAX);
    let mut filter = S::with_capacity(1);
    for _ in 0..(30_000_000 / present.len()).max(2) {
        filter = S::with_capacity(present.len());
        add = add.min(nanoseconds_per_key(present.len(), || filter.add(present)));
        query = query.min(nanoseconds_per_key(probes.len(), || {
            black_box(filter.count_included(probes));
        }));
    }
    let bits = filter.bits() as f64 / present.len() as f64;
    let rate = filter.count_included(absent) as f64 / absent.len() as f64;
    println!("{} {add} {query} {bits} {rate}", S::NAME);
}

fn key(index: u64) -> Key {
    u128::from(index)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
        .to_le_bytes()
}

fn main() {
    let count: u64 = std::env::args()
        .nth(1)
        .and_then(|it| it.parse().ok())
        .expect("a key count");
    let present: Vec<_> = (0..count).map(key).collect();
    let absent: Vec<_> = (count..count + 1_000_000).map(key).collect();
    // Half are present, in no pattern that a branch predictor can learn.
    let mixed = |index: u64| {
        key((index * index)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(32)
            % (2 * count))
    };
    let probes: Vec<_> = (0..count.min(10_000_000)).map(mixed).collect();
    measure::<Filter>(&present, &probes, &absent);
    measure::<Threaded>(&present, &probes, &absent);
    measure::<Fastbloom>(&present, &probes, &absent);
}
