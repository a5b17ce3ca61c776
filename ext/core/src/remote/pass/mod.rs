//! One operation on some keys under one view: first the reads, and then the writes.

mod optimistic;
mod reads;
mod writes;

use std::collections::VecDeque;
use std::sync::Arc;

use super::key_state::KeyState;
use super::view::Table;
use super::{Call, Phase, Script, View, shard_key};
use crate::error::{Error, Result, require};
use crate::hash::Digest;
use crate::{Op, Retry};

/// What goes out in one pipeline, at most.
const ROUND_CALLS: usize = 128;
const ROUND_BYTES: usize = 3 << 20;

/// A script takes about as long to gather one block as the network takes for this many bytes.
const BYTES_PER_BLOCK: usize = 512;

const UNEXPECTED: Error = Error::Unsupported(
    "unexpected reply from Redis. A filter cannot be used in a transaction or a pipeline",
);

const DAMAGED: Error = Error::Damaged("a shard is cut short");

pub(super) struct Settings {
    pub op: Op,
    pub phase: Phase,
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
    settings: Settings,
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
    pub outcome: Result<()>,
}

const FINAL: u8 = 0x80;

impl Pass {
    pub fn new(
        view: Arc<View>,
        digests: Vec<Digest>,
        keys: Vec<usize>,
        settings: Settings,
    ) -> Self {
        let writes = !settings.op.is_query();
        let mut pass = Self {
            in_one_call: writes && matches!(keys[..], [key] if view.reaches_all_of(digests[key])),
            found: vec![0; digests.len()],
            view,
            settings,
            digests,
            waiting: keys,
            asks_time: false,
            tasks: VecDeque::new(),
            sent: Vec::new(),
            outcome: Ok(()),
        };
        if !pass.in_one_call {
            pass.queue_reads(usize::from(writes));
        }
        pass
    }

    pub fn go_on(&mut self, states: &mut [KeyState]) -> bool {
        if self.outcome.is_ok() && self.tasks.is_empty() {
            self.end_reads(states);
        }
        self.outcome.is_ok() && !self.tasks.is_empty()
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

    /// Once the pass has stopped, only replies to writes are still taken.
    pub fn take(&mut self, call: usize, reply: &[u8], states: &mut [KeyState]) -> Result<()> {
        let Some(task) = self.sent.get_mut(call).and_then(Option::take) else {
            return Ok(());
        };
        let taken = self.take_for(task, reply, states);
        require(taken != Err(UNEXPECTED), UNEXPECTED)?;
        self.outcome = self.outcome.and(taken);
        Ok(())
    }

    fn take_for(&mut self, task: Task, reply: &[u8], states: &mut [KeyState]) -> Result<()> {
        match task {
            Task::Write(group) => self.wrote(group, answer(reply)?, states),
            Task::Replace(group, change) => self.replaced(group, change, answer(reply)?, states),
            _ if self.outcome.is_err() => Ok(()),
            Task::Gather(groups, blocks) => self.gathered(groups, blocks, answer(reply)?),
            Task::Fetch(group) => self.fetched(&group, reply),
            Task::Read(group, read_set) if read_set.is_whole() => {
                self.modify(group, &read_set, reply, states)
            }
            Task::Read(group, read_set) => self.modify(group, &read_set, answer(reply)?, states),
        }
    }

    fn end_reads(&mut self, states: &mut [KeyState]) {
        let mut keys = std::mem::take(&mut self.waiting);
        keys.retain(|&key| {
            let answer = match (self.settings.op, self.found[key]) {
                (op, found) if op.is_query() => found & !FINAL,
                (_, FINAL..) => 0,
                _ => return true,
            };
            states[key].advance(self.settings.phase, answer);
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
        self.settings.op == Op::Predict
    }

    fn table(&self, group: &Group) -> &Table {
        &self.view.tables[group.table]
    }

    fn key(&self, group: &Group) -> String {
        shard_key(&self.view.name, self.table(group).ordinal, group.segment)
    }

    fn deadline(&self) -> f64 {
        match self.settings.timed {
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

fn answer(reply: &[u8]) -> Result<&[u8]> {
    match reply {
        [b'+', answer @ ..] => Ok(answer),
        b"S" => Err(Retry::Stale.into()),
        b"L" => Err(Retry::Expired.into()),
        b"D" => Err(DAMAGED),
        _ => Err(UNEXPECTED),
    }
}
