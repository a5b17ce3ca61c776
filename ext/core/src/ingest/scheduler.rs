//! Shares the work among threads.
//!
//! Any thread splits off or prepares a chunk, or takes one through a stage. Each stage sees the
//! chunks one at a time and in order, so the results are the same for any number of threads.
//! The threads last for one short round. None is left when the caller forks or walks away.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::chunk::{Chunk, Keying};
use super::splitter::{Split, Splitter};
use super::{CHUNK, Outcome};
use crate::machine::{Stop, in_parallel};

/// How long a round may keep a filter from its other users.
const ROUND: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// There is more to do.
    Working,
    /// All that has come is consumed, and there is no more for now.
    NeedsInput,
    /// All of a file is consumed. Another may follow.
    FileEnded,
}

/// Does its part of a chunk, and returns whether the round should take on more. Once a chunk has
/// entered the first stage it passes them all.
pub(super) type Stage<'a> = Box<dyn FnMut(&mut Chunk) -> bool + Send + 'a>;

/// A chunk is prepared at position 0, and goes to stage n at position n + 1.
pub struct Slot {
    /// Taken while a thread works on it.
    pub chunk: Option<Box<Chunk>>,
    pub position: usize,
    /// Counts the chunks before it.
    number: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct Queue {
    pub slots: VecDeque<Slot>,
    #[expect(clippy::vec_box, reason = "they move to and from the slots")]
    spare: Vec<Box<Chunk>>,
    split: usize,
    /// Why the splitter has stopped.
    pub halt: Option<Outcome<Step>>,
    /// Whether the input has been enough to be worth more threads.
    pub is_large: bool,
}

impl Queue {
    /// Runs one round, on some threads and with chunks of some size.
    pub fn run(
        &mut self,
        splitter: &mut Splitter,
        stages: Vec<Stage>,
        keying: Keying,
        (threads, size): (usize, usize),
        stop: &Stop,
    ) {
        let round = Round {
            state: Mutex::new(State {
                queue: self,
                splitter: Some(splitter),
                stages: stages.into_iter().map(Some).collect(),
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
            slot.position = slot.position.min(1);
        }
    }
}

struct Round<'a, 'b> {
    state: Mutex<State<'a, 'b>>,
    changed: Condvar,
    /// How many chunks may be under way.
    window: usize,
    size: usize,
    keying: Keying,
    deadline: Instant,
    stop: &'a Stop,
}

/// A thread takes the splitter or a stage from here, and puts it back when it is done.
struct State<'a, 'b> {
    queue: &'a mut Queue,
    splitter: Option<&'a mut Splitter>,
    stages: Vec<Option<Stage<'b>>>,
    busy: usize,
    waiting: usize,
    /// No more chunks may enter the first stage.
    is_closed: bool,
    has_panicked: bool,
}

type Held<'r, 'a, 'b> = MutexGuard<'r, State<'a, 'b>>;

impl<'a, 'b> Round<'a, 'b> {
    fn lock(&self) -> Held<'_, 'a, 'b> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let _alarm = PanicAlarm(self);
        let mut state = self.lock();
        while !state.has_panicked {
            state = if self.should_split(&state) {
                self.split(state)
            } else if let Some(index) =
                (0..state.queue.slots.len()).find(|&it| state.can_advance(it))
            {
                self.advance(state, index)
            } else if state.busy > 0 {
                state.waiting += 1;
                let mut state = self
                    .changed
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
                state.waiting -= 1;
                state
            } else {
                break;
            };
        }
        self.wake(state);
    }

    fn wake(&self, state: Held) {
        let anyone = state.waiting > 0;
        drop(state);
        if anyone {
            self.changed.notify_all();
        }
    }

    /// Does a task while the others take theirs.
    fn unlocked<R>(&self, mut state: Held, task: impl FnOnce() -> R) -> (Held<'_, 'a, 'b>, R) {
        state.busy += 1;
        self.wake(state);
        let result = task();
        let is_over = Instant::now() > self.deadline || self.stop.check().is_err();
        let mut state = self.lock();
        state.busy -= 1;
        state.is_closed |= is_over;
        (state, result)
    }

    /// Splitting comes first, as a decompressor should never be idle.
    fn should_split(&self, state: &State) -> bool {
        let slots = &state.queue.slots;
        let bytes: usize = slots.iter().map(|it| it.bytes).sum();
        let has_room = slots.len() < self.window && bytes < self.window * self.size;
        has_room && !state.is_closed && state.splitter.is_some() && state.queue.halt.is_none()
    }

    fn split<'r>(&'r self, mut state: Held<'r, 'a, 'b>) -> Held<'r, 'a, 'b> {
        let splitter = state.splitter.take().expect("it is free");
        let mut chunk = state.queue.spare.pop().unwrap_or_default();
        let (mut state, split) = self.unlocked(state, || splitter.split(&mut chunk));
        state.splitter = Some(splitter);
        let queue = &mut *state.queue;
        queue.halt = match split {
            Ok(Split::Chunk | Split::Working) => None,
            Ok(Split::NeedsInput) => Some(Ok(Step::NeedsInput)),
            Ok(Split::Ended) => Some(Ok(Step::FileEnded)),
            Err(ref fault) => Some(Err(fault.clone())),
        };
        if split != Ok(Split::Chunk) {
            queue.spare.push(chunk);
            return state;
        }
        let (bytes, number, chunk) = (chunk.len, queue.split, Some(chunk));
        queue.slots.push_back(Slot {
            chunk,
            position: 0,
            number,
            bytes,
        });
        queue.split += 1;
        let (index, becomes_large) = (queue.slots.len() - 1, !queue.is_large && bytes > CHUNK / 8);
        queue.is_large |= becomes_large;
        // The next round will have all the threads.
        state.is_closed |= becomes_large;
        // Its text is in this processor's cache.
        self.advance(state, index)
    }

    fn advance<'r>(&'r self, mut state: Held<'r, 'a, 'b>, index: usize) -> Held<'r, 'a, 'b> {
        let slot = &mut state.queue.slots[index];
        let (position, number) = (slot.position, slot.number);
        let mut chunk = slot.chunk.take().expect("it is free");
        let mut stage = position
            .checked_sub(1)
            .and_then(|it| state.stages[it].take());
        let (mut state, goes_on) = self.unlocked(state, || match &mut stage {
            Some(stage) => stage(&mut chunk) && chunk.fault.is_none(),
            None => (chunk.prepare(self.keying), true).1,
        });
        if stage.is_some() {
            state.stages[position - 1] = stage;
        }
        state.is_closed |= !goes_on;
        let has_passed_all = position == state.stages.len();
        let queue = &mut *state.queue;
        let index = number - queue.slots[0].number;
        if has_passed_all && index == 0 && chunk.is_consumed() && chunk.fault.is_none() {
            queue.slots.pop_front();
            // One long record should not keep its memory for good.
            queue
                .spare
                .extend(Some(chunk).filter(|it| it.text.len() <= 4 * self.size));
        } else {
            (queue.slots[index].chunk, queue.slots[index].position) = (Some(chunk), position + 1);
            state.is_closed |= has_passed_all;
        }
        state
    }
}

impl State<'_, '_> {
    fn can_advance(&self, index: usize) -> bool {
        let slots = &self.queue.slots;
        let Slot {
            chunk, position, ..
        } = &slots[index];
        let is_next = || index == 0 || slots[index - 1].position > *position;
        chunk.is_some()
            && match position {
                0 | 1 if self.is_closed => false,
                0 => true,
                _ => *position <= self.stages.len() && is_next(),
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
