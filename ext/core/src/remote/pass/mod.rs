//! One action on some keys under one view: first the reads, and then the writes.

mod optimistic;
mod reads;
mod writes;

use std::collections::VecDeque;
use std::sync::Arc;

use super::progress::Progress;
use super::view::Table;
use super::{Action, Call, Script, Stage, View, shard_key};
use crate::error::{Error, Result};
use crate::hash::Digest;

/// What goes out in one pipeline, at most.
const ROUND_CALLS: usize = 128;
const ROUND_BYTES: usize = 3 << 20;

/// A script takes about as long to gather one block as the network takes for this many bytes.
const BYTES_PER_BLOCK: usize = 512;

const UNEXPECTED: Error = Error::Unsupported(
    "unexpected reply from Redis. A filter cannot be used in a transaction or a pipeline",
);

/// Why a pass has ended with keys left over.
#[derive(Clone, Copy, PartialEq)]
pub enum RetryReason {
    /// A shard has another stamp than the view's, or is gone.
    Stale,
    /// The view's deadline has passed.
    Late,
    Full,
    Damaged,
}

pub(super) struct Terms {
    pub action: Action,
    pub stage: Stage,
    pub limited: bool,
    pub timed: bool,
}

/// The keys of one shard, in order.
struct Group {
    table: usize,
    segment: u64,
    keys: VecDeque<usize>,
}

enum Task {
    Fetch(Group),
    /// Fetches this many of each key's blocks, at most.
    Gather(Vec<Group>, usize),
    Write(Group),
    Read(Group, optimistic::ReadSet),
    Replace(Group, optimistic::Change),
}

pub(super) struct Pass {
    view: Arc<View>,
    terms: Terms,
    pub digests: Vec<Digest>,
    /// The keys that wait for the reads to end.
    waiting: Vec<usize>,
    /// For each key, what the reads have found: the least of its cells, and `FINAL`.
    found: Vec<u8>,
    /// Whether the one key's write tests the older tables itself, which saves a round trip.
    in_one_call: bool,
    asks_time: bool,
    tasks: VecDeque<Task>,
    sent: Vec<Option<Task>>,
    pub retry_reason: Option<RetryReason>,
}

const FINAL: u8 = 0x80;

impl Pass {
    pub fn new(view: Arc<View>, digests: Vec<Digest>, keys: Vec<usize>, terms: Terms) -> Self {
        let writes = terms.action != Action::Count;
        let mut pass = Self {
            in_one_call: writes && matches!(keys[..], [key] if view.reaches_all_of(digests[key])),
            found: vec![0; digests.len()],
            view,
            terms,
            digests,
            waiting: keys,
            asks_time: false,
            tasks: VecDeque::new(),
            sent: Vec::new(),
            retry_reason: None,
        };
        if !pass.in_one_call {
            pass.queue_reads(usize::from(writes));
        }
        pass
    }

    pub fn go_on(&mut self, progress: &mut [Progress]) -> bool {
        if self.retry_reason.is_none() && self.tasks.is_empty() {
            self.end_reads(progress);
        }
        self.retry_reason.is_none() && !self.tasks.is_empty()
    }

    pub fn calls(&mut self, request_id: &[u8]) -> Vec<Call> {
        let (mut calls, mut bytes) = (Vec::new(), 0);
        self.sent.clear();
        while calls.len() < ROUND_CALLS
            && bytes < ROUND_BYTES
            && let Some(mut task) = self.tasks.pop_front()
        {
            let call = match &mut task {
                Task::Fetch(group) => self.fetch(group),
                Task::Read(group, read_set) => self.read(group, read_set),
                Task::Gather(groups, blocks) => self.gather(groups, *blocks),
                Task::Write(group) => self.write(group, request_id),
                Task::Replace(group, change) => self.replace(group, change, request_id),
            };
            bytes += match call.script {
                Script::Fetch(len) => len,
                _ => call.cells.len() + call.packed.len() * 4,
            };
            calls.push(call);
            self.sent.push(Some(task));
        }
        calls
    }

    /// Once there is a reason to retry, only replies to writes are still taken.
    pub fn take(&mut self, call: usize, reply: &[u8], progress: &mut [Progress]) -> Result<()> {
        let taken = match self.sent.get_mut(call).and_then(Option::take) {
            Some(Task::Write(group)) => {
                answer(reply)?.and_then(|it| self.wrote(group, it, progress))
            }
            Some(Task::Replace(group, change)) => {
                answer(reply)?.and_then(|it| self.replaced(group, change, it, progress))
            }
            None => Ok(()),
            _ if self.retry_reason.is_some() => Ok(()),
            Some(Task::Gather(groups, blocks)) => {
                answer(reply)?.and_then(|it| self.gathered(groups, blocks, it))
            }
            Some(Task::Fetch(group)) => self.fetched(&group, reply),
            Some(Task::Read(group, read_set)) if read_set.is_whole() => {
                self.modify(group, &read_set, reply, progress)
            }
            Some(Task::Read(group, read_set)) => {
                answer(reply)?.and_then(|it| self.modify(group, &read_set, it, progress))
            }
        };
        self.retry_reason = self.retry_reason.or(taken.err());
        Ok(())
    }

    fn end_reads(&mut self, progress: &mut [Progress]) {
        let mut keys = std::mem::take(&mut self.waiting);
        keys.retain(|&key| {
            let answer = match (self.terms.action, self.found[key]) {
                (Action::Count, found) => found & !FINAL,
                (_, FINAL..) => 0,
                _ => return true,
            };
            progress[key].advance(self.terms.stage, answer);
            false
        });
        if !keys.is_empty() {
            self.queue_writes(&keys);
        }
    }

    fn groups(&self, table: usize, keys: &[usize]) -> Vec<Group> {
        let shape = self.view.tables[table].shape;
        let segment_of = |key: usize| shape.segment_of(self.digests[key]);
        let group = |segment, keys| Group {
            table,
            segment,
            keys,
        };
        if keys.len() <= 1 {
            let alone = |&key: &usize| group(segment_of(key), [key].into());
            return keys.iter().map(alone).collect();
        }
        let mut groups: Vec<_> = ((0..shape.segments()).map(|it| group(it, [].into()))).collect();
        for &key in keys {
            groups[segment_of(key) as usize].keys.push_back(key);
        }
        groups.retain(|group| !group.keys.is_empty());
        groups
    }

    fn predicts(&self) -> bool {
        self.terms.action == Action::Predict
    }

    fn table(&self, group: &Group) -> &Table {
        &self.view.tables[group.table]
    }

    fn key(&self, group: &Group) -> String {
        shard_key(&self.view.name, self.table(group).ordinal, group.segment)
    }

    fn deadline(&self) -> f64 {
        match self.terms.timed {
            true => self.view.deadline,
            false => f64::INFINITY,
        }
    }

    /// Whether a shard's keys are so many that its bytes come cheaper than their blocks.
    fn is_dense(&self, group: &Group) -> bool {
        let table = self.table(group);
        let blocks = group.keys.len() * table.blocks_per_key();
        group.keys.len() > 1 && blocks * BYTES_PER_BLOCK >= table.cells_end()
    }
}

type Taken<T = ()> = std::result::Result<T, RetryReason>;

fn answer(reply: &[u8]) -> Result<Taken<&[u8]>> {
    match reply {
        [b'+', answer @ ..] => Ok(Ok(answer)),
        b"S" => Ok(Err(RetryReason::Stale)),
        b"L" => Ok(Err(RetryReason::Late)),
        b"D" => Ok(Err(RetryReason::Damaged)),
        _ => Err(UNEXPECTED),
    }
}

fn retry_unless(holds: bool, retry_reason: RetryReason) -> Taken {
    holds.then_some(()).ok_or(retry_reason)
}
