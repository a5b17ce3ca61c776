//! Finding keys. The server only hands out bytes, which is its cheapest work.

use super::{DAMAGED, FINAL, Group, Pass, Task};
use crate::Retry;
use crate::error::{Result, require};
use crate::remote::call::within;
use crate::remote::segment::least;
use crate::remote::view::Table;
use crate::remote::{Call, STAMP_SIZE, Script};

/// This many hold the server for a millisecond or two.
pub(super) const BLOCKS_PER_CALL: usize = 1024;

/// From this many keys on, a second round trip is cheaper than blocks that are not needed.
const TWO_STEP_KEYS: usize = 64;

impl Pass {
    pub(super) fn queue_reads(&mut self, first_table: usize) {
        // The first block nearly always shows that a key is absent from a table.
        let blocks: usize = self.view.tables.iter().map(Table::blocks_per_key).sum();
        let in_two_steps = blocks > 2 && self.waiting.len() >= TWO_STEP_KEYS;
        let groups = (first_table..self.view.tables.len()).map(|it| self.groups(it, &self.waiting));
        let (dense, sparse): (Vec<_>, _) =
            (groups.flatten()).partition(|group| self.is_dense(group));
        self.queue_gathers(sparse, if in_two_steps { 1 } else { usize::MAX });
        if let Some(group) = dense.first() {
            self.queue_time_check(group.table, group.segment);
        }
        self.tasks.extend(dense.into_iter().map(Task::Fetch));
    }

    /// A plain fetch cannot tell the time, so a pass that has any asks once.
    pub(super) fn queue_time_check(&mut self, table: usize, segment: u64) {
        if self.deadline().is_finite() && !std::mem::replace(&mut self.asks_time, true) {
            let keys = [].into();
            let group = Group {
                table,
                segment,
                keys,
            };
            self.tasks.push_front(Task::Gather(vec![group], 0));
        }
    }

    fn queue_gathers(&mut self, mut groups: Vec<Group>, blocks: usize) {
        groups.sort_by_key(|group| self.table(group).slot(group.segment));
        let (mut room, mut last_slot) = (0, None);
        for mut group in groups {
            let table = self.table(&group);
            let each = table.blocks_per_key().min(blocks);
            let slot = (!self.view.one_server).then(|| table.slot(group.segment));
            while !group.keys.is_empty() {
                if room < each || slot != last_slot {
                    self.tasks.push_back(Task::Gather(Vec::new(), blocks));
                    (room, last_slot) = (BLOCKS_PER_CALL, slot);
                }
                let count = group.keys.len().min(room / each);
                room -= count * each;
                let keys = group.keys.drain(..count).collect();
                if let Some(Task::Gather(parts, _)) = self.tasks.back_mut() {
                    parts.push(Group { keys, ..group });
                }
            }
        }
    }

    pub(super) fn fetch(&self, group: &Group) -> Call {
        let mut call = Call::new(Script::Fetch(self.table(group).cells_end()));
        call.keys.push(self.key(group));
        call
    }

    pub(super) fn cells_of<'a>(&self, group: &Group, shard: &'a [u8]) -> Result<&'a [u8]> {
        let table = self.table(group);
        require(table.is_readable(shard), Retry::Stale)?;
        (shard.get(table.cells_at()..table.cells_end())).ok_or(DAMAGED)
    }

    pub(super) fn fetched(&mut self, group: &Group, shard: &[u8]) -> Result<()> {
        let (cells, table) = (self.cells_of(group, shard)?, self.table(group));
        let (locate, cell_bits) = (table.positions(group.segment), table.cell_bits());
        let mut bits = Vec::new();
        for &key in &group.keys {
            if self.found[key] < FINAL {
                locate(self.digests[key], &mut bits);
                self.note(group, key, least(cells, bits.iter().copied(), cell_bits));
            }
        }
        Ok(())
    }

    pub(super) fn gather(&self, groups: &[Group], blocks: usize) -> Call {
        let (mut call, mut bits) = (Call::new(Script::Gather), Vec::new());
        call.number(self.deadline());
        for group in groups {
            let table = self.table(group);
            let locate = table.positions(group.segment);
            call.keys.push(self.key(group));
            call.number((1 + group.keys.len() * table.blocks_per_key().min(blocks)) as f64);
            call.range(0, STAMP_SIZE);
            for &key in &group.keys {
                locate(self.digests[key], &mut bits);
                (bits.chunks(table.width()).take(blocks))
                    .for_each(|block| call.block(table, block));
            }
        }
        call
    }

    /// No answer counts before the reads have ended, so a reply that is short spoils none.
    pub(super) fn gathered(
        &mut self,
        groups: Vec<Group>,
        blocks: usize,
        reply: &[u8],
    ) -> Result<()> {
        let (view, mut rest) = (self.view.clone(), reply);
        let (mut bits, mut unsure) = (Vec::new(), Vec::new());
        for mut group in groups {
            let table = &view.tables[group.table];
            let (locate, width) = (table.positions(group.segment), table.width());
            require(table.is_readable(rest), Retry::Stale)?;
            rest.split_off(..STAMP_SIZE).ok_or(DAMAGED)?;
            for key in std::mem::take(&mut group.keys) {
                locate(self.digests[key], &mut bits);
                let mut count = u8::MAX;
                for block in bits.chunks(width).take(blocks) {
                    let cells = rest.split_off(..width * 8).ok_or(DAMAGED)?;
                    count = count.min(least(cells, within(block), table.cell_bits()));
                }
                match count > 0 && blocks < table.blocks_per_key() {
                    true => group.keys.push_back(key),
                    false => self.note(&group, key, count),
                }
            }
            unsure.extend((!group.keys.is_empty()).then_some(group));
        }
        self.queue_gathers(unsure, usize::MAX);
        Ok(())
    }

    #[inline(always)]
    fn note(&mut self, group: &Group, key: usize, count: u8) {
        let stop_if_found = count > 0 && self.table(group).stop_if_found;
        self.found[key] |= count | (u8::from(stop_if_found) * FINAL);
    }
}
