//! Adding to a private filter from several threads.
//!
//! A key's cells all lie in one segment. So lanes that each own some segments, and take their own
//! keys in order, give the same bits and answers as one thread, as long as the table has room.

use super::Filter;
use crate::hash::{Digest, Hasher, scale};
use crate::layout::{Blocked, Layout, Line, Shape, set_bits};
use crate::machine::{Cpu, prefetch};
use crate::store::Memory;

/// With room for fewer keys than this, one thread fills the table up.
const LEAST_ROOM: usize = 4096;

/// How many cache lines are prefetched together. No key has more.
const GROUP: usize = 32;

/// A lane picks out its own keys from this many at a time.
const SCANNED: usize = 2048;

pub struct Lane<'a> {
    cpu: Cpu,
    older: &'a [(Shape, &'a Memory)],
    layout: Blocked,
    segments: u64,
    /// Its own segments of the newest table, and where they start.
    own: std::ops::Range<u64>,
    lines: &'a mut [Line],
    first_line: u64,
    gained: u64,
}

impl Filter {
    /// Gives `work` up to `count` lanes, and how many keys it may add by them. `None`, with nothing
    /// done, unless the filter is large, has no other writer, and takes this hasher's digests.
    pub fn with_lanes<R>(
        &mut self,
        hasher: Hasher,
        count: usize,
        input_bytes: u64,
        work: impl FnOnce(&mut [Lane], usize) -> R,
    ) -> Option<R> {
        if self.is_rebuilding() || self.params().hasher != hasher {
            return None;
        }
        let mut tables = self.calls.kind_mut().tables_for_lanes().into_iter();
        let newest = tables.next()?;
        let (shape, segments) = (newest.shape, newest.shape.segments());
        let room = newest.limit.sure_room(&shape, newest.store.used());
        let (count, memory) = (segments.min(count as u64), newest.store.as_memory_mut()?);
        let (Shape::Blocked(layout), Some(8), 2.., LEAST_ROOM..) =
            (shape, shape.width(), count, room)
        else {
            return None;
        };
        memory
            .populate_with(count as usize, input_bytes)
            .then_some(())?;
        let older = tables.map(|it| Some((it.shape, it.store.as_memory()?)));
        let (cpu, older) = (self.cpu, &older.collect::<Option<Vec<_>>>()?);

        let mut rest = memory.words_mut().as_chunks_mut().0;
        let per_segment = rest.len() as u64 / segments;
        let lane = |index| {
            let own = segments * index / count..segments * (index + 1) / count;
            let lines = rest.split_off_mut(..((own.end - own.start) * per_segment) as usize)?;
            let (first_line, gained) = (own.start * per_segment, 0);
            Some(Lane {
                cpu,
                older,
                layout,
                segments,
                own,
                lines,
                first_line,
                gained,
            })
        };
        let mut lanes: Vec<_> = (0..count).map(lane).collect::<Option<_>>()?;
        let result = work(&mut lanes, room);
        memory.used += lanes.iter().map(|it| it.gained).sum::<u64>();
        Some(result)
    }
}

impl Lane<'_> {
    /// Adds those of the keys that are this lane's, and sets their answers to whether they were new.
    pub fn add(&mut self, digests: &[Digest], answers: &mut [bool]) {
        self.cpu.run(
            #[inline(always)]
            |cpu| {
                let mut indices = [0; SCANNED];
                for (digests, answers) in digests.chunks(SCANNED).zip(answers.chunks_mut(SCANNED)) {
                    let mut count = 0;
                    for (index, digest) in digests.iter().enumerate() {
                        indices[count % SCANNED] = index as u16;
                        let segment = scale(digest.low, self.segments).wrapping_sub(self.own.start);
                        count += usize::from(segment < self.own.end - self.own.start);
                    }
                    self.add_at(cpu, &indices[..count], digests, answers);
                }
            },
        );
    }

    #[inline(always)]
    fn add_at(&mut self, cpu: Cpu, indices: &[u16], digests: &[Digest], answers: &mut [bool]) {
        let (layout, older, first_line) = (self.layout, self.older, self.first_line);
        let (lines, per_key, mut gained) = (&mut *self.lines, layout.blocks_per_key(), 0);
        let (mut probes, mut due): (_, &[u16]) = ([[(0, 0); GROUP]; 2], &[]);
        for (step, group) in indices.chunks(GROUP / per_key).chain([&[][..]]).enumerate() {
            let (upcoming, mut count) = (&mut probes[step % 2], 0);
            for &index in group {
                let digest = digests[usize::from(index)];
                layout.each_block(
                    digest,
                    #[inline(always)]
                    |line, pattern| {
                        let line = (line - first_line) as usize;
                        prefetch(lines.as_ptr().wrapping_add(line));
                        upcoming[count % GROUP] = (line, pattern);
                        count += 1;
                    },
                );
                for (shape, words) in older {
                    shape.prefetch_first(*words, digest);
                }
            }
            let keys = std::mem::replace(&mut due, group)
                .iter()
                .map(|&it| usize::from(it));
            for (index, probes) in keys.zip(probes[(step + 1) % 2].chunks_exact(per_key)) {
                let (before, mut found) = (gained, false);
                for (shape, words) in older {
                    found = found || shape.check(cpu, *words, digests[index]);
                }
                for &(line, pattern) in if found { &[] } else { probes } {
                    gained += set_bits(cpu, &mut lines[line], pattern);
                }
                answers[index] = gained > before;
            }
        }
        self.gained += gained;
    }
}
