//! The kinds' own code on loom's atomics, which tries every order in which racers can run.
//! Every racer has a view of the tables of its own, as a process has.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use loom::sync::Mutex;
use loom::sync::atomic::Ordering::SeqCst;
use loom::sync::atomic::{AtomicU64, fence};

use super::{PerKey, Repeats, UsesKind, shared};
use crate::config::{Config, KindDescriptor, Limit, OnFull, Target, Window};
use crate::hash::{Digest, HashedKey};
use crate::layout::{Cell, Layout, Line, Shape, Words};
use crate::machine::{Cpu, Stop};
use crate::store::atomic::{self, SharedWord};
use crate::store::{Cells, Memory, SlotValue, Store};
use crate::{Error, Result};

/// Loom gives `SeqCst` its full meaning only in fences.
impl SharedWord for AtomicU64 {
    fn read(&self) -> u64 {
        self.fetch_add(0, SeqCst)
    }

    fn or(&self, bits: u64) -> u64 {
        (self.fetch_or(bits, SeqCst), fence(SeqCst)).0
    }

    fn add(&self, amount: u64) -> u64 {
        (self.fetch_add(amount, SeqCst), fence(SeqCst)).0
    }

    fn change(&self, change: impl Fn(u64) -> u64) -> u64 {
        let before = self.fetch_update(SeqCst, SeqCst, |word| Some(change(word)));
        (before.unwrap(), fence(SeqCst)).0
    }
}

/// A state, the one claim slot that all the keys have, and tables of two words and a count.
struct File {
    slot: Mutex<u128>,
    state: AtomicU64,
    tables: [[AtomicU64; 3]; 3],
}

struct Model {
    file: Arc<File>,
    table: usize,
    state: u64,
}

impl Model {
    fn racing(&self) -> atomic::Cells<'_, AtomicU64> {
        let [count, words @ ..] = &self.file.tables[self.table];
        atomic::Cells { words, count }
    }
}

impl Words for Model {
    fn word(&self, index: u64) -> u64 {
        self.racing().words[index as usize].read()
    }

    fn line(&self, _: u64) -> Line {
        unreachable!("the layout is classic")
    }

    fn prefetch(&self, _: u64) {}
}

impl Cells for Model {
    fn has_passed(&self, _: Limit) -> bool {
        false
    }

    fn used(&self) -> u64 {
        unreachable!()
    }

    fn snapshot<'a>(&'a self, _: Range<usize>, _: &'a mut Vec<u64>) -> Result<&'a [u64]> {
        unreachable!()
    }

    fn clear(&mut self, _: &Shape) -> Result<()> {
        unreachable!()
    }

    fn unite(&mut self, _: &Shape, _: Limit, _: &Memory, _: &Stop) -> Result<bool> {
        unreachable!()
    }
}

impl Store for Model {
    const SHARED: bool = true;

    fn mark<L: Layout>(&mut self, _: Cpu, layout: &L, key: L::Key<'_>) -> bool {
        self.racing().mark(layout, key)
    }

    fn load_slot(&self, _: u8) -> SlotValue {
        SlotValue(*self.file.slot.lock().unwrap())
    }

    fn swap_slot(&self, _: u8, old: SlotValue, new: SlotValue) -> bool {
        let mut slot = self.file.slot.lock().unwrap();
        (*slot == old.0).then(|| *slot = new.0).is_some()
    }

    fn check_writable(&self) -> Result<()> {
        (self.file.state.read() == self.state)
            .then_some(())
            .ok_or(Error::Unready)
    }

    fn raise(&mut self, _: Cpu, shape: &Shape, key: Digest) -> bool {
        self.racing().raise(shape, key)
    }

    fn lower(&mut self, _: Cpu, shape: &Shape, key: Digest) -> bool {
        self.racing().lower(shape, key)
    }
}

fn shape(cell: Cell) -> Shape {
    Shape::classic(cell, 2 * cell.per_word(), 2).unwrap()
}

fn cells_of(key: Digest) -> [u64; 2] {
    [0, 1].map(|index| crate::hash::scale(key.draw(index), 128))
}

/// Two keys of one slot, with a cell in each word. They share the second.
static KEYS: LazyLock<[Digest; 2]> = LazyLock::new(|| {
    let mut keys = (0..).map(|seed| Digest::narrow(b"", seed));
    let is_spread =
        |key: &Digest| cells_of(*key).map(|it| it / 64) == [0, 1] && SlotValue::slot_of(*key) == 0;
    let first = keys.find(is_spread).unwrap();
    let overlaps =
        |[one, other]: [u64; 2]| one != cells_of(first)[0] && other == cells_of(first)[1];
    [
        first,
        keys.find(|it| is_spread(it) && overlaps(cells_of(*it)))
            .unwrap(),
    ]
});

fn stores(file: &Arc<File>, state: u64, count: u64) -> Vec<Model> {
    let store = |table| Model {
        file: file.clone(),
        table,
        state,
    };
    (0..count as usize).map(store).collect()
}

fn config(kind: &'static KindDescriptor, window: Option<Window>) -> Config {
    let target = Target {
        capacity: 1,
        error_rate: 0.5,
        on_full: OnFull::Raise,
    };
    let mut config = Config::sized(kind, target, 0, window).unwrap();
    config
        .tables
        .iter_mut()
        .for_each(|it| it.shape = shape(kind.cell));
    config
}

#[derive(Clone, Copy)]
enum Call {
    AddIfNew(usize),
    Delete(usize),
}

impl UsesKind for Call {
    type Output = Result<bool>;

    fn take<K: PerKey>(self, mut kind: K) -> Result<bool> {
        let (cpu, key) = (Cpu::PORTABLE, |index: usize| {
            HashedKey::of_digest(KEYS[index])
        });
        match self {
            Self::AddIfNew(index) => {
                shared::add(&mut kind, cpu, key(index), Repeats::Ignore.into()).map(Option::unwrap)
            }
            Self::Delete(index) => kind.delete(cpu, key(index)),
        }
    }
}

/// Makes a call as `Filter` does. `config_in` gives the config that the file has in a state.
fn call(file: &Arc<File>, config_in: impl Fn(u64) -> Config, call: Call) -> bool {
    loop {
        let state = file.state.read();
        let config = config_in(state);
        if let Ok(answer) = super::assemble(
            &config,
            stores(file, state, config.tables.len() as u64),
            call,
        ) {
            return answer;
        }
    }
}

/// Each racer moves the state on by some steps, and then adds one of the keys.
fn check_one_winner(
    racers: &'static [(u64, usize)],
    preemptions: usize,
    config_in: impl Fn(u64) -> Config + Copy + Send + Sync + 'static,
    afterwards: fn(&Arc<File>),
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let file = Arc::new(File {
            slot: Mutex::new(0),
            state: AtomicU64::new(0),
            tables: std::array::from_fn(|_| [0; 3].map(AtomicU64::new)),
        });
        let start = |&(steps, key): &(u64, usize)| {
            let file = file.clone();
            loom::thread::spawn(move || {
                file.state.add(steps);
                call(&file, config_in, Call::AddIfNew(key)).then_some(key)
            })
        };
        let threads: Vec<_> = racers.iter().map(start).collect();
        let won: Vec<_> = threads
            .into_iter()
            .filter_map(|it| it.join().unwrap())
            .collect();
        let mut keys: Vec<_> = racers.iter().map(|it| it.1).collect();
        keys.dedup();
        assert_eq!(won, keys);
        afterwards(&file);
    });
}

/// State n has n + 1 layers.
fn layered(state: u64) -> Config {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| config(&super::fixed::DESCRIPTOR, None));
    let tables = vec![CONFIG.tables[0]; state as usize + 1];
    Config { tables, ..*CONFIG }
}

fn counting(_: u64) -> Config {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| config(&super::counting::DESCRIPTOR, None));
    CONFIG.clone()
}

fn counts_are_right(file: &Arc<File>) {
    for [count, words @ ..] in &file.tables {
        let set: u32 = words.iter().map(|word| word.read().count_ones()).sum();
        assert_eq!(count.read(), u64::from(set));
    }
}

#[test]
fn one_racer_wins_in_one_table() {
    check_one_winner(&[(0, 0), (0, 0)], 4, layered, counts_are_right);
    check_one_winner(&[(0, 0), (0, 0), (0, 0)], 2, layered, counts_are_right);
}

#[test]
fn a_key_is_won_though_another_sets_its_last_bit() {
    check_one_winner(&[(0, 0), (0, 1)], 4, layered, counts_are_right);
    check_one_winner(&[(0, 0), (0, 0), (0, 1)], 2, layered, counts_are_right);
}

#[test]
fn one_racer_wins_while_a_filter_grows() {
    check_one_winner(&[(0, 0), (1, 0)], 4, layered, counts_are_right);
    check_one_winner(&[(0, 0), (1, 0), (1, 0)], 2, layered, counts_are_right);
}

#[test]
fn one_racer_wins_while_the_period_changes() {
    for renews in [true, false] {
        let window = Window {
            seconds: 1.0,
            renews,
        };
        let first = &*Box::leak(config(&super::expiring::DESCRIPTOR, Some(window)).into());
        let in_period = move |state: u64| {
            let mut config: Config = Config::clone(first);
            config.note = state as i64;
            (0..=state as usize).for_each(|period| config.tables[period].notes[0] = period as i64);
            config
        };
        check_one_winner(&[(0, 0), (1, 0)], 4, in_period, counts_are_right);
        check_one_winner(&[(0, 0), (1, 0), (1, 0)], 2, in_period, counts_are_right);
    }
}

#[test]
fn one_racer_counts_a_key_and_one_deletes_it() {
    check_one_winner(&[(0, 0), (0, 0)], 3, counting, |file| {
        let delete = |file: &Arc<File>| call(file, counting, Call::Delete(0));
        let other = file.clone();
        let other = loom::thread::spawn(move || delete(&other));
        assert!(delete(file) != other.join().unwrap());
        assert!(file.tables[0].iter().all(|word| word.read() == 0));
    });
}
