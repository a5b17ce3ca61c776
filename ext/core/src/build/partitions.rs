//! Digests in order of their first bits, in memory or else in a scratch file.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::sorter::Sorter;
use crate::Result;
use crate::hash::{Digest, scale};
use crate::machine::PrivateFile;
use crate::machine::memory::{lengthen, reserve};

pub const PARTS: usize = 512;

/// The digests that go to the disk together.
const CHUNK: usize = 2048;
const CHUNK_BYTES: u64 = (CHUNK * size_of::<Digest>()) as u64;

/// A count from this many keys is off by about 0.3%.
const SAMPLE: usize = 128 << 10;

/// A read takes in at least this many digests before it drops the repeats.
const LEAST_UNSORTED: usize = 64 << 10;

pub struct Partitions {
    parts: Vec<Part>,
    folder: PathBuf,
    /// It has no name, so it goes with the process.
    scratch: Option<PrivateFile>,
    chunks: u64,
    sorter: Sorter,
}

#[derive(Clone, Default)]
struct Part {
    buffer: Vec<Digest>,
    /// The numbers of its chunks in the scratch file.
    chunks: Vec<u64>,
}

impl Partitions {
    pub fn new(folder: &Path) -> Self {
        Self {
            parts: vec![Part::default(); PARTS],
            folder: folder.into(),
            scratch: None,
            chunks: 0,
            sorter: Sorter::default(),
        }
    }

    /// Takes all the digests, and leaves none.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.folder.clone()))
    }

    pub fn add(&mut self, digests: &[Digest]) -> Result<()> {
        for &digest in digests {
            let index = scale(digest.high, PARTS as u64) as usize;
            let buffer = &self.parts[index].buffer;
            if buffer.len() == buffer.capacity() {
                self.make_room(index)?;
            }
            self.parts[index].buffer.push(digest);
        }
        Ok(())
    }

    /// A few keys stay in memory, however often they come.
    #[cold]
    fn make_room(&mut self, index: usize) -> Result<()> {
        let part = &mut self.parts[index];
        if part.buffer.len() < CHUNK {
            return reserve(&mut part.buffer, 1);
        }
        if self.scratch.is_none() {
            self.sorter.make_distinct(&mut part.buffer, PARTS.ilog2())?;
            if part.buffer.len() <= CHUNK / 2 {
                return Ok(());
            }
            let last = part.buffer[part.buffer.len() - 1];
            part.buffer.resize(CHUNK, last);
        }
        let scratch = match &mut self.scratch {
            Some(file) => file,
            none => none.insert(PrivateFile::new(|| tempfile::tempfile_in(&self.folder))?),
        };
        let bytes = bytemuck::cast_slice(&part.buffer[..CHUNK]);
        (scratch.get()?).write_all_at(bytes, self.chunks * CHUNK_BYTES)?;
        part.chunks.push(self.chunks);
        part.buffer.drain(..CHUNK);
        self.chunks += 1;
        Ok(())
    }

    /// Fills `keys` with the distinct digests of some parts, in order. Those must be all that
    /// share their first bits. Its memory follows the `expected` number, whatever the repeats.
    pub fn read(
        &self,
        parts: Range<usize>,
        expected: usize,
        keys: &mut Vec<Digest>,
        sorter: &mut Sorter,
    ) -> Result<()> {
        let shared_bits = (PARTS / parts.len()).ilog2();
        let mut most = LEAST_UNSORTED.max(expected + expected / 4);
        let parts = &self.parts[parts];
        keys.clear();
        let len = |it: &Part| it.chunks.len() * CHUNK + it.buffer.len();
        reserve(keys, parts.iter().map(len).sum::<usize>().min(most))?;
        for part in parts {
            reserve(keys, part.buffer.len())?;
            keys.extend(&part.buffer);
            for (scratch, chunk) in self.scratch.iter().cycle().zip(&part.chunks) {
                if keys.len() + CHUNK > most {
                    sorter.make_distinct(keys, shared_bits)?;
                    most = most.max(2 * keys.len());
                }
                let start = keys.len();
                lengthen(keys, start + CHUNK)?;
                let bytes = bytemuck::cast_slice_mut(&mut keys[start..]);
                scratch.get()?.read_exact_at(bytes, chunk * CHUNK_BYTES)?;
            }
        }
        sorter.make_distinct(keys, shared_bits)
    }

    /// About how many digests are distinct. It depends on their set alone, and is exact if that is small.
    pub fn estimate(&self) -> Result<u64> {
        let (mut keys, mut sorter) = (Vec::new(), Sorter::default());
        let (mut found, mut parts) = (0, 0);
        while parts < PARTS && found < SAMPLE {
            self.read(parts..parts + 1, 0, &mut keys, &mut sorter)?;
            (found, parts) = (found + keys.len(), parts + 1);
        }
        Ok((found * PARTS / parts) as u64)
    }
}
