//! Changing the newest table. A shard has one task at a time, so its keys stay in order.
//!
//! A few keys go to a script, which always gets through. Many go by an optimistic read-modify-write.

use super::{Group, Pass, Task};
use crate::config::Limit;
use crate::error::{Result, require};
use crate::remote::key_state::KeyState;
use crate::remote::{Call, Phase, Script};
use crate::{Op, Retry};

/// An idempotency record holds this many answers.
const KEYS_PER_CALL: usize = 310;
const BLOCKS_PER_CALL: usize = 2 * KEYS_PER_CALL;

impl Pass {
    pub(super) fn queue_writes(&mut self, keys: &[usize]) {
        for group in self.groups(0, keys) {
            self.queue_write(group);
        }
    }

    pub(super) fn limit(&self) -> Limit {
        match self.settings.limited {
            true => self.view.tables[0].limit,
            false => Limit::NONE,
        }
    }

    pub(super) fn writes_nothing(&self) -> bool {
        self.settings.phase == Phase::Trial || self.predicts()
    }

    fn keys_in_call(&self, group: &Group) -> usize {
        let most = BLOCKS_PER_CALL / self.table(group).blocks_per_key();
        group.keys.len().min(most).min(KEYS_PER_CALL)
    }

    pub(super) fn change(&self, script: Script, group: &Group, request_id: &[u8]) -> Call {
        let (mut call, table) = (Call::new(script), self.table(group));
        call.keys.push(self.key(group));
        call.bytes(request_id);
        call.bytes(&table.stamp);
        call.number(table.cells_end() as f64);
        call.number(self.deadline());
        call
    }

    pub(super) fn write(&self, group: &Group, request_id: &[u8]) -> Call {
        let (mut call, target) = (
            self.change(Script::Write, group, request_id),
            self.table(group),
        );
        let (count, mut bits) = (self.keys_in_call(group), Vec::new());
        let action = match self.settings.op {
            _ if self.writes_nothing() => b'T',
            _ if self.settings.phase == Phase::UncountLosers => b'U',
            Op::Delete => b'D',
            Op::AddIfNew if target.cell_bits() > 1 => b'N',
            _ => b'A',
        };
        call.number(self.limit().0 as f64);
        call.number(count as f64);
        call.packed.extend([action, 1 << target.cell_bits()]);
        call.layout(target);
        for table in self.view.tables[1..].iter().filter(|_| self.in_one_call) {
            let digest = self.digests[group.keys[0]];
            let segment = table.shape.segment_of(digest);
            (call.keys).push(crate::remote::shard_key(
                &self.view.name,
                table.ordinal,
                segment,
            ));
            call.bytes(&table.stamp);
            call.packed.push(table.stop_if_found.into());
            call.layout(table);
            table.positions(segment)(digest, &mut bits);
            call.cells(table, &bits);
        }
        let locate = target.positions(group.segment);
        for &key in group.keys.range(..count) {
            locate(self.digests[key], &mut bits);
            call.cells(target, &bits);
        }
        call
    }

    pub(super) fn wrote(
        &mut self,
        mut group: Group,
        answers: &[u8],
        states: &mut [KeyState],
    ) -> Result<()> {
        let count = self.keys_in_call(&group);
        let is_sound = answers.len() <= count && answers.iter().all(|it| b"01".contains(it));
        require(is_sound, Retry::Stale)?;
        self.record(
            &mut group,
            count,
            answers.iter().map(|&it| it == b'1'),
            states,
        )?;
        (self.tasks).extend((!group.keys.is_empty()).then_some(Task::Write(group)));
        Ok(())
    }

    /// Fewer than `count` answers mean a full shard. A key that an older table has is not new.
    pub(super) fn record(
        &self,
        group: &mut Group,
        count: usize,
        answers: impl Iterator<Item = bool>,
        states: &mut [KeyState],
    ) -> Result<()> {
        let mut keys = group.keys.drain(..count);
        for (answer, key) in answers.zip(&mut keys) {
            states[key].advance(
                self.settings.phase,
                u8::from(answer && self.found[key] == 0),
            );
        }
        let has_room = keys.next().is_none_or(|key| self.predicts() && key > 0);
        require(has_room, Retry::NeedsRoom)
    }
}
