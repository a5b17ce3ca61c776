//! Changing a shard's cells here, where that costs a fraction of what it does in Lua. They are
//! fetched, and put back if no one else has written to the shard meanwhile. If someone has, the
//! shard is a busy one, and its keys go to the script.

use super::reads::BLOCKS_PER_CALL;
use super::{DAMAGED, Group, Pass, Task};
use crate::error::{Result, require};
use crate::remote::key_state::KeyState;
use crate::remote::segment::Segment;
use crate::remote::{COUNT_AT, Call, Phase, Script, TRACE_SIZE};
use crate::{Op, Retry};

/// With fewer keys, a batch's second round trip and a shard's second call cost more than they save.
const LEAST_IN_BATCH: usize = 32;
const LEAST_IN_SHARD: usize = 8;

/// What is fetched for the first `keys` of a group.
pub(super) struct ReadSet {
    keys: usize,
    /// The numbers of their blocks, in order, or `None` for the whole shard.
    blocks: Option<Vec<usize>>,
}

impl ReadSet {
    pub fn is_whole(&self) -> bool {
        self.blocks.is_none()
    }
}

pub(super) struct Change {
    call: Option<Call>,
    keys: usize,
    answers: Vec<bool>,
}

impl Pass {
    pub(super) fn queue_write(&mut self, group: Group) {
        let is_optimistic = self.settings.op.adds() && self.digests.len() >= LEAST_IN_BATCH;
        // The script does not set one key's cells for the next unless it writes them.
        let suits_script = !self.writes_nothing() || self.digests.len() == 1;
        let task = match group.keys.len() {
            0 => return,
            _ if self.in_one_call => Task::Write(group),
            keys if (keys < LEAST_IN_SHARD || !is_optimistic) && suits_script => Task::Write(group),
            keys if self.is_dense(&group) => {
                self.queue_time_check(0, group.segment);
                Task::Read(group, ReadSet { keys, blocks: None })
            }
            _ => {
                let read_set = self.blocks_to_read(&group);
                Task::Read(group, read_set)
            }
        };
        self.tasks.push_back(task);
    }

    fn blocks_to_read(&self, group: &Group) -> ReadSet {
        let table = self.table(group);
        let keys = (group.keys.len()).min(BLOCKS_PER_CALL / table.blocks_per_key());
        let (locate, width) = (table.positions(group.segment), table.width());
        let (mut bits, mut blocks) = (Vec::new(), Vec::new());
        for &key in group.keys.range(..keys) {
            locate(self.digests[key], &mut bits);
            blocks.extend(bits.chunks(width).map(|block| block[0] / (64 * width)));
        }
        blocks.sort_unstable();
        blocks.dedup();
        let blocks = Some(blocks);
        ReadSet { keys, blocks }
    }

    pub(super) fn read(&self, group: &Group, read_set: &ReadSet) -> Call {
        let Some(blocks) = &read_set.blocks else {
            return self.fetch(group);
        };
        let (mut call, table) = (Call::new(Script::Gather), self.table(group));
        let size = table.width() * 8;
        call.keys.push(self.key(group));
        call.number(self.deadline());
        call.number((1 + blocks.len()) as f64);
        call.range(0, COUNT_AT + TRACE_SIZE);
        (blocks.iter()).for_each(|block| call.range(table.cells_at() + block * size, size));
        call
    }

    pub(super) fn modify(
        &mut self,
        mut group: Group,
        read_set: &ReadSet,
        reply: &[u8],
        states: &mut [KeyState],
    ) -> Result<()> {
        let table = self.table(&group);
        let (locate, size) = (table.positions(group.segment), table.width() * 8);
        require(reply.starts_with(&table.stamp), Retry::Stale)?;
        let cells = match &read_set.blocks {
            None => self.cells_of(&group, reply)?,
            Some(blocks) => (reply.get(COUNT_AT + TRACE_SIZE..))
                .filter(|cells| cells.len() == blocks.len() * size)
                .ok_or(DAMAGED)?,
        };
        let trace = &reply[COUNT_AT..][..TRACE_SIZE];
        let mut copy = Segment::new(cells, table.cell_bits(), trace);
        let (mut bits, limit) = (Vec::new(), self.limit());
        let apply = |&key: &usize| {
            locate(self.digests[key], &mut bits);
            (read_set.blocks.iter()).for_each(|blocks| move_into(blocks, size * 8, &mut bits));
            copy.add(&bits, self.settings.op == Op::AddIfNew, limit)
        };
        let answers: Vec<_> = group.keys.range(..read_set.keys).map_while(apply).collect();
        if self.predicts() {
            return self.record(&mut group, read_set.keys, answers.into_iter(), states);
        }
        if self.settings.phase == Phase::Trial || copy.cells == cells {
            self.record(&mut group, read_set.keys, answers.into_iter(), states)?;
            self.queue_write(group);
            return Ok(());
        }

        let mut call = Call::new(Script::Replace);
        call.bytes(trace);
        call.number(copy.used as f64);
        match &read_set.blocks {
            None => call.cells = copy.cells,
            Some(blocks) => (blocks
                .iter()
                .zip(copy.cells.chunks(size).zip(cells.chunks(size))))
            .filter(|(_, (new, old))| new != old)
            .for_each(|(block, (new, _))| call.patch(table.cells_at() + block * size, new)),
        }
        let change = Change {
            call: Some(call),
            keys: read_set.keys,
            answers,
        };
        self.tasks.push_front(Task::Replace(group, change));
        Ok(())
    }

    pub(super) fn replace(&self, group: &Group, change: &mut Change, request_id: &[u8]) -> Call {
        let mut call = self.change(Script::Replace, group, request_id);
        if let Some(rest) = change.call.take() {
            call.packed.extend(rest.packed);
            call.cells = rest.cells;
        }
        call
    }

    pub(super) fn replaced(
        &mut self,
        mut group: Group,
        change: Change,
        answer: &[u8],
        states: &mut [KeyState],
    ) -> Result<()> {
        if answer == b"0" {
            self.tasks.push_back(Task::Write(group));
            return Ok(());
        }
        require(answer == b"1", Retry::Stale)?;
        self.record(&mut group, change.keys, change.answers.into_iter(), states)?;
        self.queue_write(group);
        Ok(())
    }
}

/// From positions in a segment to positions among `blocks`, which have `size` bits each.
fn move_into(blocks: &[usize], size: usize, bits: &mut [usize]) {
    for block in bits.chunks_mut(size / 64) {
        let number = block[0] / size;
        let skipped = number - blocks.partition_point(|&it| it < number);
        block.iter_mut().for_each(|bit| *bit -= skipped * size);
    }
}
