//! Answers keys as adding them would, and adds none, so that their records can be written first.
//!
//! A key that is absent is new, unless the keys before it in the batch set all the cells that it
//! lacks. Where that may be so, the batch ends, and the filter itself answers that key in the next.
//! So the answers are those of single adds, wherever the batches end.

use super::chunk::Chunk;
use super::pipeline::Pipeline;
use super::rounds::look_up;
use crate::Result;
use crate::config::{Config, Span};
use crate::filter::{BATCH, Filter};
use crate::hash::{Digest, DigestSet, Hash, HashedKey, Hasher};
use crate::layout::{Blocked, Cell, ClassicCrc32, Layout, Line, Shape, set_bits};
use crate::machine::Cpu;
use crate::machine::memory::{lengthen, out_of_memory};

const LINE_BITS: u64 = 512;

/// The largest overlay stays in the L2 cache.
const MOST_OVERLAY_BITS: u64 = 1 << 21;

impl Pipeline {
    /// Answers up to `count` keys of the front chunk, and at least one if `count` allows. It fails
    /// as an add would if the filter has no room for the first.
    pub fn predict(&mut self, filter: &Filter, count: usize) -> Result<()> {
        let (hasher, mut overlay) = (self.keying().hasher, std::mem::take(&mut self.overlay));
        let predicted = self.front().map_or(Ok(()), |chunk| {
            Cpu::detect().run(
                #[inline(always)]
                |cpu| predict(cpu, filter, chunk, hasher, count, &mut overlay),
            )
        });
        self.overlay = overlay;
        predicted
    }
}

#[inline(always)]
fn predict(
    cpu: Cpu,
    filter: &Filter,
    chunk: &mut Chunk,
    hasher: Hasher,
    count: usize,
    overlay: &mut Vec<Line>,
) -> Result<()> {
    filter.tick();
    let config = filter.config();
    let renews = config.probe_order().renews;
    let mut table = Simulation::new(filter, &config, count, overlay)?;
    // The filter may have been rebuilt since the chunk's digests were made.
    let new_hasher = Some(config.params.hasher).filter(|&it| it != hasher);
    // An attempt that failed may have left answers.
    chunk.answered = chunk.next.key;
    let (start, mut repeats) = (chunk.answered, Repeats::from(chunk.answered));
    let end = start + count.min(chunk.unanswered().len());
    for index in start..end {
        if index == chunk.answered {
            look_up(filter, chunk, hasher, BATCH.min(end - index))?;
        }
        let is_absent = !chunk.answers[index];
        chunk.answers[index] = is_absent;
        if !is_absent && !renews {
            continue;
        }
        let key = Key::of(chunk, index, new_hasher);
        if (is_absent || table.room == 0) && table.contains(cpu, key, is_absent) {
            if !is_absent || repeats.has(chunk, index)? {
                chunk.answers[index] = false;
                continue;
            }
        } else if table.room > 0 {
            table.add(cpu, key);
            continue;
        }
        // Only the first key of a batch has the filter as it is.
        chunk.answered = index;
        if index == start {
            if filter.needs_room(chunk.key(index)) {
                filter.migration_for_room()?;
            }
            chunk.answered += 1;
        }
        break;
    }
    table.outcome
}

#[derive(Clone, Copy)]
struct Key<'a> {
    chunk: &'a Chunk,
    index: usize,
    digest: Digest,
}

impl<'a> Key<'a> {
    #[inline(always)]
    fn of(chunk: &'a Chunk, index: usize, new_hasher: Option<Hasher>) -> Self {
        let digest = match new_hasher {
            Some(hasher) => hasher.digest(chunk.key(index)),
            None => chunk.digests[index],
        };
        Self {
            chunk,
            index,
            digest,
        }
    }
}

/// The table that takes new keys, as it would be after some adds. It errs only by having cells
/// that the adds would not set.
struct Simulation<'a> {
    filter: &'a Filter,
    /// None until the period's first key is given an empty table.
    index: Option<usize>,
    shape: Shape,
    /// Its layout, if each block is a cache line of bits, which is probed as one vector.
    lines: Option<Blocked>,
    /// How many more keys surely fit.
    room: usize,
    /// A bit for each cell that the adds set, modulo its size, which is a power of two.
    overlay: &'a mut [Line],
    scratch: Vec<u64>,
    /// The error of a read that failed.
    outcome: Result<()>,
}

impl<'a> Simulation<'a> {
    fn new(
        filter: &'a Filter,
        config: &Config,
        keys: usize,
        overlay: &'a mut Vec<Line>,
    ) -> Result<Self> {
        let index = config.target_table();
        let (table, used) = (&config.tables()[index.unwrap_or(0)], filter.used()?);
        let k = u64::from(table.shape.k());
        // A key of many cells stays absent under a denser overlay, which takes less of the cache.
        let bits_per_key = if k > 16 { k * 4 } else { k * 32 };
        let bits = (keys as u64 * bits_per_key).min(table.shape.m());
        let bits = bits.clamp(LINE_BITS, MOST_OVERLAY_BITS).next_power_of_two();
        overlay.clear();
        lengthen(overlay, (bits / LINE_BITS) as usize)?;
        Ok(Self {
            filter,
            index,
            shape: table.shape,
            lines: match (table.shape, table.shape.width(), table.shape.cell()) {
                (Shape::Blocked(layout), Some(8), Cell::Bit) => Some(layout),
                _ => None,
            },
            room: index.map_or(0, |it| {
                config.limit_of(table).sure_room(&table.shape, used[it])
            }),
            overlay,
            scratch: Vec::new(),
            outcome: Ok(()),
        })
    }

    /// `is_absent` is what the filter itself says.
    #[inline(always)]
    fn contains(&mut self, cpu: Cpu, key: Key, is_absent: bool) -> bool {
        let (Some(table), mask) = (self.index, self.overlay.len() - 1) else {
            return false;
        };
        let Some(layout) = self.lines else {
            return self.contains_cells(table, key);
        };
        // Most keys share no cell with the adds so far, and then their lines need not be read.
        let may_skip = is_absent && layout.blocks_per_key() == 1;
        layout.all_blocks(
            key.digest,
            #[inline(always)]
            |line, pattern| {
                let mut both = self.overlay[line as usize & mask];
                if may_skip && set_bits(cpu, &mut { both }, pattern) == 8 {
                    return false;
                }
                let stored: Line = self.read(table, line as usize * 8);
                (both.iter_mut().zip(stored)).for_each(|(word, stored)| *word |= stored);
                set_bits(cpu, &mut both, pattern) == 0
            },
        )
    }

    fn contains_cells(&mut self, table: usize, key: Key) -> bool {
        let width = 64 / self.shape.cell().per_word();
        all_cells(self.filter, self.shape, key, |cell| {
            let [word] = self.read(table, (cell * width / 64) as usize);
            let overlay = self.overlay.as_flattened();
            let added = overlay[(cell / 64) as usize & (overlay.len() - 1)];
            word >> (cell * width % 64) & ((1 << width) - 1) != 0 || added >> (cell % 64) & 1 == 1
        })
    }

    #[inline(always)]
    fn read<const WORDS: usize>(&mut self, table: usize, first: usize) -> [u64; WORDS] {
        let (words, mut copy) = (first..first + WORDS, [0; WORDS]);
        match self.filter.words(&Span { table, words }, &mut self.scratch) {
            Ok(words) => copy.copy_from_slice(words),
            Err(error) => self.outcome = Err(error),
        }
        copy
    }

    #[inline(always)]
    fn add(&mut self, cpu: Cpu, key: Key) {
        self.room -= 1;
        if let Some(layout) = self.lines {
            let (mask, overlay) = (self.overlay.len() - 1, &mut *self.overlay);
            return layout.each_block(
                key.digest,
                #[inline(always)]
                |line, pattern| _ = set_bits(cpu, &mut overlay[line as usize & mask], pattern),
            );
        }
        let overlay = self.overlay.as_flattened_mut();
        all_cells(self.filter, self.shape, key, |cell| {
            overlay[(cell / 64) as usize & (overlay.len() - 1)] |= 1 << (cell % 64);
            true
        });
    }
}

#[inline(always)]
fn all_cells(filter: &Filter, shape: Shape, key: Key, visit: impl FnMut(u64) -> bool) -> bool {
    let hasher = filter.params().hasher;
    match (hasher.hash, shape) {
        (Hash::Crc32, Shape::Classic(bits)) => {
            let bytes = key.chunk.key(key.index);
            ClassicCrc32(bits).all_cells(HashedKey::of_bytes(hasher, bytes), visit)
        }
        _ => shape.all_cells(key.digest, visit),
    }
}

/// The digests of a batch's new keys. It is filled only when it is asked, which most batches of
/// distinct keys never do.
struct Repeats {
    digests: DigestSet,
    /// The first key that it has not looked at.
    next: usize,
}

impl Repeats {
    fn from(next: usize) -> Self {
        let digests = DigestSet::default();
        Self { digests, next }
    }

    /// Whether a key is the same as an earlier one that is answered as new.
    fn has(&mut self, chunk: &Chunk, index: usize) -> Result<bool> {
        let digest = |at: usize| chunk.digests[at];
        let earlier = std::mem::replace(&mut self.next, index)..index;
        let reserved = self.digests.try_reserve(earlier.len());
        reserved.map_err(|_| out_of_memory(earlier.len() * 32))?;
        (self.digests).extend(earlier.filter(|&it| chunk.answers[it]).map(digest));
        Ok(self.digests.contains(&digest(index)))
    }
}
