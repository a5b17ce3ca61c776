//! A filter's file in memory: its header's live words, and whether it is still that file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use crate::error::{Error, Result, require};
use crate::format::{Header, RECORD, UNSEALED, word_at};
use crate::machine::locks::Turn;
use crate::machine::{Mapping, disk};
use crate::plan::Plan;

const CANARY: u64 = 0x8f1b_bcdc_ca62_c1d6;

pub struct MappedFile {
    mapping: Mapping,
    /// Our own copy of the file's last page. Truncating a file discards such copies, so this
    /// shows that `cp` has been at work, even if it wrote a filter of the same size.
    canary: Mapping,
    constants: u64,
    /// False until the seal is lifted, and so for ever in a read-only process.
    unsealed: AtomicBool,
    plan: Plan,
    /// The file and its path, if it was opened for writing.
    written: Option<(File, PathBuf)>,
}

impl MappedFile {
    /// It is writable, once `lift_seal` is done, if a path is given.
    pub fn new(file: File, header: &Header, path: Option<PathBuf>) -> Result<Self> {
        let len = header.file_len();
        let canary = Mapping::private_word(&file, len - 8)?;
        canary.words()[0].store(CANARY, Relaxed);
        let bytes = header.encode()?;
        let word = |at: usize| bytemuck::pod_read_unaligned(&bytes[at * 8..][..8]);
        Ok(Self {
            mapping: Mapping::shared(&file, len, path.is_some())?,
            canary,
            constants: fold_constants(word),
            unsealed: false.into(),
            plan: header.plan.clone(),
            written: path.map(|path| (file, path)),
        })
    }

    /// The header and then the cells.
    #[inline(always)]
    pub(super) fn words(&self) -> &[AtomicU64] {
        self.mapping.words()
    }

    #[inline(always)]
    pub fn check_intact(&self) -> Result<()> {
        // The reads that this vouches for must come first.
        fence(Acquire);
        let header = &self.words()[..RECORD / 8];
        let constants = fold_constants(|at| header[at].load(Relaxed));
        let canary = self.canary.words()[0].load(Relaxed);
        let intact = (constants == self.constants) & (canary == CANARY);
        require(intact, Error::Overwritten)
    }

    #[inline(always)]
    pub fn check_writable(&self) -> Result<()> {
        require(self.unsealed.load(Relaxed), Error::ReadOnly)?;
        self.check_intact()
    }

    pub fn written(&self) -> Result<&(File, PathBuf)> {
        self.written.as_ref().ok_or(Error::ReadOnly)
    }

    /// Marks the file, on the disk, as one that is being written. No bit changes before that, so
    /// whenever this stops, the file has either its true checksum or none.
    pub fn lift_seal(&self) -> Result<()> {
        let (file, _) = self.written()?;
        self.check_intact()?;
        // A copy of a filter may be sparse.
        disk::reserve(file)?;
        file.write_all_at(UNSEALED, word_at::SEAL as u64 * 8)?;
        self.mapping.sync_start(RECORD)?;
        self.unsealed.store(true, Relaxed);
        Ok(())
    }

    /// Keeps out the other processes' work on the whole table. Adds go on.
    pub(super) fn take_turn(&self) -> Result<Turn> {
        self.check_writable()?;
        let (file, path) = self.written()?;
        Turn::take(file, path)
    }

    /// The note and the header's checksum go in one write, which a kill cannot cut.
    pub(super) fn write_note(&self, note: i64) -> Result<()> {
        self.check_writable()?;
        let plan = Plan {
            note,
            ..self.plan.clone()
        };
        let header = Header::unsealed(plan).encode()?;
        Ok(self.written()?.0.write_all_at(&header[..RECORD], 0)?)
    }
}

#[inline(always)]
fn fold_constants(word: impl Fn(usize) -> u64) -> u64 {
    let words = word_at::CONSTANTS.map(word);
    words.into_iter().fold(0, u64::wrapping_add)
}
