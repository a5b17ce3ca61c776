//! Shares the work among threads.
//!
//! Any thread cuts or prepares a parcel, or takes one through a station. Each station sees the
//! parcels one at a time and in order, so the results are the same for any number of threads.
//! The threads last for one short round. None is left when the caller forks or walks away.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::cutter::{Cut, Cutter};
use super::parcel::{Keying, Parcel};
use super::{Outcome, PARCEL};
use crate::machine::{Stop, in_parallel};

/// How long a round may keep a filter from its other users.
const ROUND: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// There is more to do.
    Working,
    /// All that has come is consumed, and there is no more for now.
    Hungry,
    /// All of a file is consumed. Another may follow.
    FileEnded,
}

/// Does its part of a parcel, and tells whether the round should take on more. Once a parcel has
/// entered the first station it passes them all.
pub(super) type Station<'a> = Box<dyn FnMut(&mut Parcel) -> bool + Send + 'a>;

/// A parcel is prepared at stage 0, and goes to station n at stage n + 1.
pub struct Slot {
    /// Taken while a thread works on it.
    pub parcel: Option<Box<Parcel>>,
    pub stage: usize,
    /// Counts the parcels before it.
    number: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct Belt {
    pub slots: VecDeque<Slot>,
    #[expect(clippy::vec_box, reason = "they move to and from the slots")]
    spare: Vec<Box<Parcel>>,
    cut: usize,
    /// Why the cutter has stopped.
    pub halt: Option<Outcome<Step>>,
    /// Whether the input has been enough to be worth more threads.
    pub is_large: bool,
}

impl Belt {
    /// Runs one round, on some threads and with parcels of some size.
    pub fn run(
        &mut self,
        cutter: &mut Cutter,
        stations: Vec<Station>,
        keying: Keying,
        (threads, size): (usize, usize),
        stop: &Stop,
    ) {
        let round = Round {
            board: Mutex::new(Board {
                belt: self,
                cutter: Some(cutter),
                stations: stations.into_iter().map(Some).collect(),
                busy: 0,
                waiting: 0,
                is_closed: false,
                has_panicked: false,
            }),
            changed: Condvar::new(),
            window: if threads > 1 { 2 + 2 * threads } else { 1 },
            size,
            keying,
            deadline: Instant::now() + ROUND,
            stop,
        };
        in_parallel(threads, &|_| round.work());
        drop(round);
        for slot in &mut self.slots {
            slot.stage = slot.stage.min(1);
        }
    }
}

struct Round<'a, 'b> {
    board: Mutex<Board<'a, 'b>>,
    changed: Condvar,
    /// How many parcels may be under way.
    window: usize,
    size: usize,
    keying: Keying,
    deadline: Instant,
    stop: &'a Stop,
}

/// A thread takes the cutter or a station from here, and puts it back when it is done.
struct Board<'a, 'b> {
    belt: &'a mut Belt,
    cutter: Option<&'a mut Cutter>,
    stations: Vec<Option<Station<'b>>>,
    busy: usize,
    waiting: usize,
    /// No more parcels may enter the first station.
    is_closed: bool,
    has_panicked: bool,
}

type Held<'r, 'a, 'b> = MutexGuard<'r, Board<'a, 'b>>;

impl<'a, 'b> Round<'a, 'b> {
    fn lock(&self) -> Held<'_, 'a, 'b> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let _alarm = PanicAlarm(self);
        let mut board = self.lock();
        while !board.has_panicked {
            board = if self.should_cut(&board) {
                self.cut(board)
            } else if let Some(index) =
                (0..board.belt.slots.len()).find(|&it| board.can_advance(it))
            {
                self.advance(board, index)
            } else if board.busy > 0 {
                board.waiting += 1;
                let mut board = self
                    .changed
                    .wait(board)
                    .unwrap_or_else(PoisonError::into_inner);
                board.waiting -= 1;
                board
            } else {
                break;
            };
        }
        self.wake(board);
    }

    fn wake(&self, board: Held) {
        let anyone = board.waiting > 0;
        drop(board);
        if anyone {
            self.changed.notify_all();
        }
    }

    /// Does a task while the others take theirs.
    fn unlocked<R>(&self, mut board: Held, task: impl FnOnce() -> R) -> (Held<'_, 'a, 'b>, R) {
        board.busy += 1;
        self.wake(board);
        let result = task();
        let is_over = Instant::now() > self.deadline || self.stop.check().is_err();
        let mut board = self.lock();
        board.busy -= 1;
        board.is_closed |= is_over;
        (board, result)
    }

    /// Cutting comes first, as a decompressor should never be idle.
    fn should_cut(&self, board: &Board) -> bool {
        let slots = &board.belt.slots;
        let bytes: usize = slots.iter().map(|it| it.bytes).sum();
        let has_room = slots.len() < self.window && bytes < self.window * self.size;
        has_room && !board.is_closed && board.cutter.is_some() && board.belt.halt.is_none()
    }

    fn cut<'r>(&'r self, mut board: Held<'r, 'a, 'b>) -> Held<'r, 'a, 'b> {
        let cutter = board.cutter.take().expect("it is free");
        let mut parcel = board.belt.spare.pop().unwrap_or_default();
        let (mut board, cut) = self.unlocked(board, || cutter.cut(&mut parcel));
        board.cutter = Some(cutter);
        let belt = &mut *board.belt;
        belt.halt = match cut {
            Ok(Cut::Parcel | Cut::Working) => None,
            Ok(Cut::Hungry) => Some(Ok(Step::Hungry)),
            Ok(Cut::Ended) => Some(Ok(Step::FileEnded)),
            Err(ref fault) => Some(Err(fault.clone())),
        };
        if cut != Ok(Cut::Parcel) {
            belt.spare.push(parcel);
            return board;
        }
        let (bytes, number, parcel) = (parcel.len, belt.cut, Some(parcel));
        belt.slots.push_back(Slot {
            parcel,
            stage: 0,
            number,
            bytes,
        });
        belt.cut += 1;
        let (index, turns_large) = (belt.slots.len() - 1, !belt.is_large && bytes > PARCEL / 8);
        belt.is_large |= turns_large;
        // The next round will have all the threads.
        board.is_closed |= turns_large;
        // Its text is in this processor's cache.
        self.advance(board, index)
    }

    fn advance<'r>(&'r self, mut board: Held<'r, 'a, 'b>, index: usize) -> Held<'r, 'a, 'b> {
        let slot = &mut board.belt.slots[index];
        let (stage, number) = (slot.stage, slot.number);
        let mut parcel = slot.parcel.take().expect("it is free");
        let mut station = stage
            .checked_sub(1)
            .and_then(|it| board.stations[it].take());
        let (mut board, goes_on) = self.unlocked(board, || match &mut station {
            Some(station) => station(&mut parcel) && parcel.fault.is_none(),
            None => (parcel.prepare(self.keying), true).1,
        });
        if station.is_some() {
            board.stations[stage - 1] = station;
        }
        board.is_closed |= !goes_on;
        let has_passed_all = stage == board.stations.len();
        let belt = &mut *board.belt;
        let index = number - belt.slots[0].number;
        if has_passed_all && index == 0 && parcel.is_consumed() && parcel.fault.is_none() {
            belt.slots.pop_front();
            // One long record should not keep its memory for good.
            belt.spare
                .extend(Some(parcel).filter(|it| it.text.len() <= 4 * self.size));
        } else {
            (belt.slots[index].parcel, belt.slots[index].stage) = (Some(parcel), stage + 1);
            board.is_closed |= has_passed_all;
        }
        board
    }
}

impl Board<'_, '_> {
    fn can_advance(&self, index: usize) -> bool {
        let slots = &self.belt.slots;
        let Slot { parcel, stage, .. } = &slots[index];
        let is_its_turn = || index == 0 || slots[index - 1].stage > *stage;
        parcel.is_some()
            && match stage {
                0 | 1 if self.is_closed => false,
                0 => true,
                _ => *stage <= self.stations.len() && is_its_turn(),
            }
    }
}

/// Keeps the other threads from waiting for ever for one that has panicked.
struct PanicAlarm<'r, 'a, 'b>(&'r Round<'a, 'b>);

impl Drop for PanicAlarm<'_, '_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lock().has_panicked = true;
            self.0.changed.notify_all();
        }
    }
}
