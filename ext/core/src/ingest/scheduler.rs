//! Shares the work among threads.
//!
//! Each thread takes the next chunk, prepares it, and carries it through the stages. A thread locks
//! the next stage before it unlocks the previous one, so every stage sees the chunks in order, and the results
//! are the same for any number of threads. The threads last for one short round, so none is left
//! when the caller forks or walks away.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, mem};

use super::chunk::Chunk;
use super::keying::Keying;
use super::splitter::{Splitter, Step};
use super::{CHUNK, Outcome};
use crate::machine::{Stop, in_parallel};

/// How long a round may keep a filter from its other users.
const ROUND: Duration = Duration::from_millis(25);

/// About as long as one read of a chunk takes. Waking a thread costs the lock's holder a fifth of that.
const SPINS: u32 = 4000;

/// Does its part of a chunk, and returns whether the round should take on more. A chunk that has
/// entered the first stage passes them all.
pub(super) type Stage<'a> = Box<dyn FnMut(&mut Chunk) -> bool + Send + 'a>;

/// The input that is not consumed yet.
pub(super) struct Queue {
    /// Those that were split off in an earlier round.
    pub chunks: VecDeque<Chunk>,
    pub splitter: Splitter,
    /// Why the splitter has stopped.
    pub halt: Option<Outcome<Step>>,
    /// Whether the input has been enough to be worth more threads.
    pub is_large: bool,
    spare: Vec<Chunk>,
}

impl Queue {
    pub fn new(splitter: Splitter) -> Self {
        Self {
            chunks: VecDeque::new(),
            splitter,
            halt: None,
            is_large: false,
            spare: Vec::new(),
        }
    }

    /// Runs one round. `stages` must not be empty.
    pub fn run(&mut self, stages: Vec<Stage>, keying: Keying, threads: usize, stop: &Stop) {
        let round = Round {
            size: self.splitter.size,
            spare: Mutex::new(mem::take(&mut self.spare)),
            intake: Mutex::new((self, Arc::default())),
            stages: stages.into_iter().map(Mutex::new).collect(),
            unfinished: Mutex::default(),
            is_ending: false.into(),
            is_blocked: false.into(),
            keying,
        };
        let deadline = Instant::now() + ROUND;
        in_parallel(threads, &|_| {
            while round.carry_next() && Instant::now() < deadline && stop.check().is_ok() {}
        });
        let mut chunks = mem::take(&mut *lock(&round.unfinished));
        self.spare = mem::take(&mut *lock(&round.spare));
        chunks.append(&mut self.chunks);
        self.chunks = chunks;
    }
}

/// Locked until its chunk has reached the first stage. The next chunk's thread waits for that.
type Ticket = Arc<Mutex<()>>;

struct Round<'a, 'b> {
    /// The queue, and the ticket of the last chunk that was taken from it.
    intake: Mutex<(&'a mut Queue, Ticket)>,
    stages: Vec<Mutex<Stage<'b>>>,
    unfinished: Mutex<VecDeque<Chunk>>,
    spare: Mutex<Vec<Chunk>>,
    /// No more chunks are taken from the queue.
    is_ending: AtomicBool,
    /// No more chunks enter the stages either.
    is_blocked: AtomicBool,
    size: usize,
    keying: Keying,
}

impl Round<'_, '_> {
    /// Takes one chunk as far as it can go. Returns false once the round is over.
    fn carry_next(&self) -> bool {
        let ticket = Ticket::default();
        let held = lock(&ticket);
        let mut intake = lock(&self.intake);
        if self.is_ending.load(Relaxed) || self.is_blocked.load(Relaxed) {
            return false;
        }
        let Some(mut chunk) = self.take(intake.0) else {
            return intake.0.halt.is_none();
        };
        let previous = mem::replace(&mut intake.1, ticket.clone());
        drop(intake);

        chunk.prepare(self.keying);
        drop(lock(&previous));
        let mut stage = lock(&self.stages[0]);
        drop(held);
        let enters = !self.is_blocked.load(Relaxed);
        for index in 0..self.stages.len() {
            if index > 0 {
                stage = lock(&self.stages[index]);
            }
            if enters && !(stage(&mut chunk) && chunk.fault.is_none()) {
                self.is_blocked.store(true, Relaxed);
            }
        }
        self.finish(chunk, enters);
        true
    }

    fn take(&self, queue: &mut Queue) -> Option<Chunk> {
        if !queue.chunks.is_empty() || queue.halt.is_some() {
            return queue.chunks.pop_front();
        }
        let mut chunk = lock(&self.spare).pop().unwrap_or_default();
        match queue.splitter.split(&mut chunk).transpose() {
            None => {
                // The next round will have all the threads.
                let becomes_large = !queue.is_large && chunk.len > CHUNK / 8;
                queue.is_large |= becomes_large;
                (self.is_ending).store(becomes_large || self.is_oversized(&chunk), Relaxed);
                Some(chunk)
            }
            Some(step) => {
                queue.halt = Some(step).filter(|it| *it != Ok(Step::Working));
                lock(&self.spare).push(chunk);
                None
            }
        }
    }

    /// The caller holds the final stage, so this sees the chunks in order too.
    fn finish(&self, chunk: Chunk, has_entered: bool) {
        let mut unfinished = lock(&self.unfinished);
        if !(has_entered && unfinished.is_empty() && chunk.is_consumed() && chunk.fault.is_none()) {
            self.is_blocked.store(true, Relaxed);
            unfinished.push_back(chunk);
        } else if !self.is_oversized(&chunk) {
            lock(&self.spare).push(chunk);
        }
    }

    /// A long record's memory is neither taken by several threads at once, nor kept for later.
    fn is_oversized(&self, chunk: &Chunk) -> bool {
        chunk.text.len() > 4 * self.size
    }
}

/// A panic reaches the caller when the round ends, so the other threads need not heed it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..SPINS {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(_) => hint::spin_loop(),
        }
    }
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
