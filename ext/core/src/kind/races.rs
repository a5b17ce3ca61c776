//! The kinds' own code on loom's atomics, which tries every order in which racers can run.
//! Every racer adds the same key, and has a view of the tables of its own, as a process has.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use loom::sync::atomic::Ordering::SeqCst;
use loom::sync::atomic::{AtomicU64, fence};

use super::chain::Chain;
use super::{Kind, PerKey, Repeats, UsesKind};
use crate::hash::{Digest, HashedKey};
use crate::layout::{Cell, Layout, Line, Shape, Words};
use crate::machine::{Cpu, Stop};
use crate::plan::{Blueprint, Limit, OnFull, Plan, Promise, Window};
use crate::store::race::{self, SharedWord};
use crate::store::{Cells, Memory, Store, Table};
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

/// A state, and tables of two words and a count.
struct File {
    state: AtomicU64,
    tables: [[AtomicU64; 3]; 3],
}

struct Model {
    file: Arc<File>,
    table: usize,
    state: u64,
}

impl Model {
    fn racing(&self) -> race::Cells<'_, AtomicU64> {
        let [count, words @ ..] = &self.file.tables[self.table];
        race::Cells { words, count }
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

    fn mark_in_time(&mut self, _: Cpu, shape: &Shape, key: Digest) -> Result<bool> {
        let is_in_time = || self.file.state.read() == self.state;
        (self.racing().mark_in_time(shape, key, is_in_time)).ok_or(Error::Unready)
    }

    fn has_for_good(&self, cpu: Cpu, shape: &Shape, _: Limit, key: Digest) -> bool {
        match self.racing().is_anyone_deciding() {
            true => self.racing().has_or_take(shape, key),
            false => shape.check(cpu, self, key),
        }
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

/// It has one cell in each word.
fn key() -> Digest {
    let is_spread = |key: &Digest| key.draw(0) >> 63 != key.draw(1) >> 63;
    (0..)
        .map(|seed| Digest::narrow(b"", seed))
        .find(is_spread)
        .unwrap()
}

fn stores(file: &Arc<File>, state: u64, count: u64) -> Vec<Model> {
    let store = |table| Model {
        file: file.clone(),
        table,
        state,
    };
    (0..count as usize).map(store).collect()
}

fn plan(kind: &'static Blueprint, window: Option<Window>) -> Plan {
    let promise = Promise {
        capacity: 1,
        error_rate: 0.5,
        on_full: OnFull::Raise,
    };
    let mut plan = Plan::sized(kind, promise, 0, window).unwrap();
    plan.tables
        .iter_mut()
        .for_each(|it| it.shape = shape(kind.cell));
    plan
}

enum Call {
    AddIfNew,
    Delete,
}

impl UsesKind for Call {
    type Output = Result<bool>;

    fn take<K: PerKey>(self, mut kind: K) -> Result<bool> {
        let key = HashedKey::of_digest(key());
        match self {
            Self::AddIfNew => kind
                .add(Cpu::PORTABLE, key, Repeats::Ignore.into())
                .map(Option::unwrap),
            Self::Delete => kind.delete(Cpu::PORTABLE, key),
        }
    }
}

/// Runs a racer for each of `changes`, which first moves the state on by that much.
fn check_one_winner(
    changes: &'static [u64],
    preemptions: usize,
    racer: impl Fn(&Arc<File>) -> bool + Copy + Send + Sync + 'static,
    afterwards: fn(&Arc<File>),
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let file = Arc::new(File {
            state: AtomicU64::new(0),
            tables: std::array::from_fn(|_| [0; 3].map(AtomicU64::new)),
        });
        let start = |&change: &u64| {
            let file = file.clone();
            loom::thread::spawn(move || (file.state.add(change), racer(&file)).1)
        };
        let racers: Vec<_> = changes.iter().map(start).collect();
        let winners = racers
            .into_iter()
            .filter_map(|it| it.join().unwrap().then_some(()));
        assert_eq!(winners.count(), 1);
        afterwards(&file);
    });
}

/// As `Filter::add` does it. State n has n + 1 layers.
fn add_to_chain(file: &Arc<File>) -> bool {
    let chain = |state| {
        let (shape, limit, period) = (shape(Cell::Bit), Limit::NONE, 0);
        let layer = |store| Table {
            shape,
            limit,
            period,
            store,
        };
        let layers = stores(file, state, state + 1).into_iter().map(layer);
        Chain {
            layers: layers.collect(),
        }
    };
    let mut state = file.state.read();
    let mut won = Call::AddIfNew.take(chain(state)).unwrap();
    while let Some(newer) = Some(file.state.read()).filter(|&it| won && it != state) {
        won = chain(newer).confirm(key(), state as usize + 1);
        state = newer;
    }
    won
}

/// State n is period n.
fn add_to_expiring(file: &Arc<File>, plan: &Plan) -> bool {
    loop {
        let (state, mut plan) = (file.state.read(), plan.clone());
        plan.note = state as i64;
        (0..=state as usize).for_each(|period| plan.tables[period].notes[0] = period as i64);
        if let Ok(won) = super::assemble(&plan, stores(file, state, 3), Call::AddIfNew) {
            return won;
        }
    }
}

fn call_counting(file: &Arc<File>, call: Call) -> bool {
    static PLAN: LazyLock<Plan> = LazyLock::new(|| plan(&super::counting::BLUEPRINT, None));
    super::assemble(&PLAN, stores(file, 0, 1), call).unwrap()
}

fn counts_are_right(file: &Arc<File>) {
    for [count, words @ ..] in &file.tables {
        let set: u32 = words.iter().map(|word| word.read().count_ones()).sum();
        assert_eq!(count.read(), u64::from(set));
    }
}

#[test]
fn one_racer_wins_in_one_table() {
    check_one_winner(&[0, 0], 4, add_to_chain, counts_are_right);
    check_one_winner(&[0, 0, 0], 2, add_to_chain, counts_are_right);
}

#[test]
fn one_racer_wins_while_a_filter_grows() {
    check_one_winner(&[0, 1], 4, add_to_chain, counts_are_right);
    check_one_winner(&[0, 1, 1], 2, add_to_chain, counts_are_right);
}

#[test]
fn one_racer_wins_while_the_period_changes() {
    for renews in [true, false] {
        let window = Window {
            seconds: 1.0,
            renews,
        };
        let plan = &*Box::leak(plan(&super::expiring::BLUEPRINT, Some(window)).into());
        let add = move |file: &Arc<File>| add_to_expiring(file, plan);
        check_one_winner(&[0, 1], 4, add, counts_are_right);
        check_one_winner(&[0, 1, 1], 2, add, counts_are_right);
    }
}

#[test]
fn one_racer_counts_a_key_and_one_deletes_it() {
    check_one_winner(
        &[0, 0],
        3,
        |file| call_counting(file, Call::AddIfNew),
        |file| {
            let other = file.clone();
            let other = loom::thread::spawn(move || call_counting(&other, Call::Delete));
            assert!(call_counting(file, Call::Delete) != other.join().unwrap());
            assert!(file.tables[0].iter().all(|word| word.read() == 0));
        },
    );
}
