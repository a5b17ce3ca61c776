//! Loom runs filters on real files, and tries the orders in which racers can pass their preemption
//! points. Every racer opens the file for itself, as a process does.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use loom::sync::Mutex;
use loom::sync::atomic::AtomicUsize;
use loom::thread::{Builder, JoinHandle};

use super::Filter;
use crate::config::{Config, KindDescriptor, Limit, Migration, OnFull, TableSpec, Target, Window};
use crate::file::{self, ReplacementFile};
use crate::hash::scale;
use crate::kind::{counting, expiring, fixed};
use crate::layout::Shape;
use crate::machine::Stop;
use crate::machine::preemption::SCHEDULER;
use crate::store::SlotValue;
use crate::{Error, Op};

const CELLS: u64 = 128;

/// Its tables give a key two cells, so that there are few orders to try.
fn config(kind: &'static KindDescriptor, renews: bool) -> Config {
    let target = Target {
        capacity: 9,
        error_rate: 0.1,
        on_full: OnFull::Raise,
    };
    let seconds = 2.0;
    let window = kind.has_window.then_some(Window { seconds, renews });
    let mut config = Config::sized(kind, target, 0, window).unwrap();
    for table in &mut config.tables {
        (table.shape, table.limit) = (Shape::classic(kind.cell, CELLS, 2).unwrap(), Limit(9));
    }
    config
}

/// Two keys of the first claim slot, which share their second cell.
static KEYS: LazyLock<[[u8; 4]; 2]> = LazyLock::new(|| {
    let hasher = config(&fixed::DESCRIPTOR, false).params.hasher;
    let cells = |key: &[u8; 4]| [0, 1].map(|it| scale(hasher.digest(key).draw(it), CELLS));
    let mut keys = (0..).map(u32::to_le_bytes).filter(|key| {
        SlotValue::slot_of(hasher.digest(key)) == 0 && cells(key)[0] != cells(key)[1]
    });
    let first = keys.next().unwrap();
    let overlaps = |[own, shared]: [u64; 2]| own != cells(&first)[0] && shared == cells(&first)[1];
    [first, keys.find(|it| overlaps(cells(it))).unwrap()]
});

#[derive(Clone, Copy)]
enum Step {
    Add(usize),
    Delete(usize),
    Grow,
    NextPeriod,
    StartRebuild,
    FinishRebuild,
}
use Step::*;

struct Racer {
    filter: Filter,
    path: PathBuf,
    replacement: Option<ReplacementFile>,
    /// The real migration lock fails where this one waits, and loom cannot bound a busy wait.
    lock: Arc<Mutex<()>>,
}

impl Racer {
    fn open(path: &Path, lock: &Arc<Mutex<()>>) -> Self {
        let mut filter = Filter::open(path, true, true, &Stop::default()).unwrap();
        filter.timeline().inspect(|it| it.set_time(0.0).unwrap());
        filter.prepare_for_write(&Stop::default()).unwrap();
        Self {
            filter,
            path: path.into(),
            replacement: None,
            lock: lock.clone(),
        }
    }

    fn maintaining(&mut self, call: impl Fn(&mut Filter) -> crate::Result<bool>) -> bool {
        loop {
            match call(&mut self.filter) {
                Err(Error::Retry(reason)) => {
                    let _lock = self.lock.lock().unwrap();
                    self.filter.maintain(reason, &Stop::default()).unwrap();
                }
                outcome => return outcome.unwrap(),
            }
        }
    }

    /// Returns the key that the step has won or deleted.
    fn take(&mut self, step: Step) -> Option<usize> {
        let (stop, lock) = (Stop::default(), self.lock.clone());
        let _lock = matches!(step, Grow | StartRebuild | FinishRebuild).then(|| lock.lock());
        match step {
            Add(key) => {
                return (self.maintaining(|it| it.add(&KEYS[key], Op::AddIfNew))).then_some(key);
            }
            Delete(key) => return self.maintaining(|it| it.delete(&KEYS[key])).then_some(key),
            Grow => self.filter.migrate(|filter| {
                let layer: TableSpec = filter.config.tables[0];
                Ok(Migration::of(filter.config()).adding(layer))
            }),
            NextPeriod => self.filter.timeline().unwrap().set_time(1.0),
            StartRebuild => {
                self.replacement = ReplacementFile::new(&self.path, &self.filter.config).unwrap();
                self.filter.begin_rebuild(&stop)
            }
            FinishRebuild => {
                let replacement = self.replacement.take().unwrap();
                (self.filter).finish_rebuild(&replacement, OnFull::Raise, &stop)
            }
        }
        .unwrap();
        None
    }
}

/// The first racer takes the steps of `before` alone. Then each key that the racers name must be
/// won or deleted just once, and the counts of cells must be true. `after` gets a new racer.
fn check(
    config: Config,
    before: &'static [Step],
    racers: &'static [&[Step]],
    preemptions: usize,
    after: fn(&Filter),
) {
    let memory = Some(Path::new("/dev/shm")).filter(|it| it.is_dir());
    let folder = memory.map_or_else(tempfile::tempdir, tempfile::tempdir_in);
    let folder = folder.unwrap();
    let path = folder.path().canonicalize().unwrap().join("filter");
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let (path, config) = (path.clone(), config.clone());
        spawn(move || race(&path, &config, before, racers, after))
            .join()
            .unwrap();
    });
}

fn race(
    path: &Path,
    config: &Config,
    before: &[Step],
    racers: &'static [&[Step]],
    after: fn(&Filter),
) {
    file::create(path, config).unwrap();
    let lock = Arc::default();
    let mut opened: Vec<_> = racers.iter().map(|_| Racer::open(path, &lock)).collect();
    before.iter().for_each(|&step| _ = opened[0].take(step));

    SCHEDULER.set(Some(Rc::new(AtomicUsize::new(0))));
    let start = |(mut racer, steps): (Racer, &'static &[Step])| {
        spawn(move || {
            (
                Vec::from_iter(steps.iter().filter_map(|&it| racer.take(it))),
                racer,
            )
        })
    };
    let threads: Vec<_> = opened.into_iter().zip(racers).map(start).collect();
    let (won, _open): (Vec<_>, Vec<_>) = threads.into_iter().map(|it| it.join().unwrap()).unzip();
    SCHEDULER.set(None);

    let (mut won, mut named) = (won.concat(), Vec::new());
    for step in racers.concat() {
        match step {
            Add(key) | Delete(key) if !named.contains(&key) => named.push(key),
            _ => {}
        }
    }
    won.sort();
    assert_eq!(won, named);
    let last = Filter::open(path, false, false, &Stop::default()).unwrap();
    assert_eq!(last.used(), last.copy(&Stop::default()).unwrap().used());
    after(&last);
    // A writer whose file is gone does not stay to seal it.
    std::fs::remove_file(path).unwrap();
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    Builder::new().stack_size(1 << 15).spawn(work).unwrap()
}

fn has_the_key(filter: &Filter) {
    assert_eq!(filter.contains(&KEYS[0]), Ok(true));
}

fn counts_the_key_once(filter: &Filter) {
    assert_eq!(filter.count(&KEYS[0]), Ok(1));
}

fn plain() -> Config {
    config(&fixed::DESCRIPTOR, false)
}

fn counters() -> Config {
    config(&counting::DESCRIPTOR, false)
}

#[test]
fn one_racer_wins_in_one_table() {
    check(plain(), &[], &[&[Add(0)], &[Add(0)]], 3, has_the_key);
    check(
        plain(),
        &[],
        &[&[Add(0)], &[Add(0)], &[Add(0)]],
        2,
        has_the_key,
    );
}

#[test]
fn a_key_is_won_though_another_sets_its_last_bit() {
    check(plain(), &[], &[&[Add(0)], &[Add(1)]], 3, has_the_key);
    check(
        plain(),
        &[],
        &[&[Add(0)], &[Add(0)], &[Add(1)]],
        2,
        has_the_key,
    );
}

#[test]
fn one_racer_wins_while_a_filter_grows() {
    check(plain(), &[], &[&[Add(0)], &[Grow, Add(0)]], 3, has_the_key);
}

#[test]
fn one_racer_wins_while_the_period_changes() {
    for renews in [true, false] {
        let config = config(&expiring::DESCRIPTOR, renews);
        check(
            config,
            &[],
            &[&[Add(0)], &[NextPeriod, Add(0)]],
            2,
            has_the_key,
        );
    }
}

#[test]
fn one_racer_counts_a_key_and_one_deletes_it() {
    check(
        counters(),
        &[],
        &[&[Add(0)], &[Add(0)]],
        3,
        counts_the_key_once,
    );
    let is_empty = |filter: &Filter| assert_eq!(filter.used(), Ok(vec![0]));
    check(
        counters(),
        &[Add(0)],
        &[&[Delete(0)], &[Delete(0)]],
        3,
        is_empty,
    );
}

#[test]
fn one_racer_wins_as_a_rebuild_starts() {
    check(
        plain(),
        &[],
        &[&[StartRebuild, Add(0)], &[Add(0)]],
        2,
        has_the_key,
    );
}

#[test]
fn one_racer_wins_across_the_switch_and_its_key_is_kept() {
    let racers: &[&[Step]] = &[&[FinishRebuild, Add(0)], &[Add(0)]];
    check(plain(), &[StartRebuild], racers, 2, has_the_key);
    check(counters(), &[StartRebuild], racers, 2, counts_the_key_once);
    check(
        plain(),
        &[StartRebuild],
        &[&[FinishRebuild], &[Add(0)], &[Add(0)]],
        1,
        has_the_key,
    );
}
