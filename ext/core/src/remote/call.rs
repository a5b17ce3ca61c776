//! The arguments of the scripts, packed for Lua's `struct`. Each script says what it reads.

use super::view::Table;

#[derive(Clone, Copy)]
pub enum Script {
    /// No script, but a plain `GETRANGE` of this many bytes, which spares Lua a large string.
    Fetch(usize),
    Gather,
    Write,
    Replace,
}

pub struct Call {
    pub script: Script,
    pub keys: Vec<String>,
    pub packed: Vec<u8>,
    /// For a `Replace` of a whole shard.
    pub cells: Vec<u8>,
}

impl Call {
    pub(super) fn new(script: Script) -> Self {
        Self {
            script,
            keys: Vec::new(),
            packed: Vec::with_capacity(128),
            cells: Vec::new(),
        }
    }

    pub(super) fn number(&mut self, number: f64) {
        self.packed.extend(number.to_le_bytes());
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.packed.push(bytes.len() as u8);
        self.packed.extend(bytes);
    }

    /// As digits, which Lua passes on as they are. A number would cost it a `printf`.
    fn offset(&mut self, offset: usize) {
        (self.packed).extend(itoa::Buffer::new().format(offset).as_bytes());
        self.packed.push(0);
    }

    pub(super) fn range(&mut self, start: usize, len: usize) {
        self.offset(start);
        self.offset(start + len - 1);
    }

    pub(super) fn patch(&mut self, start: usize, bytes: &[u8]) {
        self.offset(start);
        self.bytes(bytes);
    }

    /// The range of the block that has the cells at `bits`.
    pub(super) fn block(&mut self, table: &Table, bits: &[usize]) {
        self.range(table.cells_at() + bits[0] / 64 * 8, bits.len() * 8);
    }

    pub(super) fn layout(&mut self, table: &Table) {
        (self.packed).extend([table.blocks_per_key() as u8, table.width() as u8]);
    }

    /// Each block, and for each of its cells the number of a 32-bit word and a shift within that.
    pub(super) fn cells(&mut self, table: &Table, bits: &[usize]) {
        for block in bits.chunks(table.width()) {
            self.block(table, block);
            for bit in within(block) {
                (self.packed).extend([(bit / 32 + 1) as u8, (bit % 32) as u8]);
            }
        }
    }
}

/// A block's bits, counted from its own start.
pub(super) fn within(block: &[usize]) -> impl Iterator<Item = usize> {
    block.iter().map(|bit| bit - block[0] / 64 * 64)
}
