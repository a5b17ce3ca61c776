//! A file as it was in one state, and whether it still is.
//!
//! Each change of shape changes one word of the header. A call compares that word with its view,
//! so noticing a change costs no system call.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use super::{Mapped, OpenFile};
use crate::error::{Error, Result, require};
use crate::format::{Header, RECORD, Rebuild, word_at};
use crate::machine::Mapping;

const CANARY: u64 = 0x8f1b_bcdc_ca62_c1d6;

/// No file is ever in this state.
const NO_STATE: u64 = u64::MAX;

pub struct View {
    pub file: Arc<OpenFile>,
    pub header: Header,
    pub mapping: Mapping,
    /// Our own copy of the file's last page. Truncating a file discards such copies, so this
    /// shows that `cp` has been at work, even if it wrote a filter of the same size.
    canary: Mapping,
    constants: u64,
    state: u64,
    /// Each is `state` if nothing else stands in the way.
    readable_in: u64,
    writable_in: u64,
}

impl View {
    /// It takes over the pages of an `earlier` view, if the file has not grown since.
    pub fn new(file: Arc<OpenFile>, header: Header, earlier: Option<&Self>) -> Result<Arc<Self>> {
        let len = header.file_len();
        let (mapping, canary) = match earlier.filter(|it| it.header.file_len() == len) {
            Some(earlier) => (earlier.mapping.clone(), earlier.canary.clone()),
            None => {
                let canary = Mapping::private_word(&file.file, len - 8)?;
                canary.words()[0].store(CANARY, Relaxed);
                (
                    Mapping::shared(&file.file, len, file.origin.writable)?,
                    canary,
                )
            }
        };
        let (bytes, state) = (header.encode()?, header.state_word());
        let state_if = |holds| if holds { state } else { NO_STATE };
        let is_open = file.unsealed.load(Relaxed) && !header.state.changing;
        Ok(Arc::new(Self {
            constants: fold_constants(|at| bytemuck::pod_read_unaligned(&bytes[at * 8..][..8])),
            readable_in: state_if(header.state.rebuild != Rebuild::Switching),
            writable_in: state_if(is_open),
            state,
            file,
            header,
            mapping,
            canary,
        }))
    }

    pub fn tables(self: &Arc<Self>) -> Vec<Mapped> {
        let table = |slot| Mapped::new(self.clone(), slot);
        self.header.tables().map(table).collect()
    }

    #[inline(always)]
    pub fn state_word(&self) -> &AtomicU64 {
        &self.mapping.words()[word_at::STATE]
    }

    /// Whether the words that were just read or written were really the filter's.
    #[inline(always)]
    pub fn check_intact(&self) -> Result<()> {
        require(self.is_intact(), Error::Overwritten)
    }

    #[inline(always)]
    pub fn check_current(&self) -> Result<()> {
        match self.is_intact() & (self.state_word().load(Relaxed) == self.readable_in) {
            true => Ok(()),
            false => self.check_current_slowly(),
        }
    }

    #[inline(always)]
    pub fn check_writable(&self) -> Result<()> {
        // The order is that of `race`. A read-only mapping allows only relaxed loads.
        let open = self.writable_in != NO_STATE;
        match open && self.is_intact() & (self.state_word().load(SeqCst) == self.writable_in) {
            true => Ok(()),
            false => Err(self.why_unwritable()),
        }
    }

    /// Whether a new view would be any different.
    pub fn is_outdated(&self) -> bool {
        let opened = self.file.unsealed.load(Relaxed) && !self.header.state.changing;
        self.state_word().load(Relaxed) != self.state || (opened && self.writable_in == NO_STATE)
    }

    /// Whether a successor has taken the file's place. Only a switch under way costs a look.
    pub fn is_replaced(&self) -> Result<bool> {
        let switching = self.header.state.rebuild == Rebuild::Switching;
        Ok(switching && !self.file.has_its_path()?)
    }

    #[inline(always)]
    fn is_intact(&self) -> bool {
        // The reads that this vouches for must come first.
        fence(Acquire);
        let header = &self.mapping.words()[..RECORD / 8];
        let constants = fold_constants(|at| header[at].load(Relaxed));
        (constants == self.constants) & (self.canary.words()[0].load(Relaxed) == CANARY)
    }

    #[cold]
    fn check_current_slowly(&self) -> Result<()> {
        self.check_intact()?;
        let current = !self.is_replaced()? && self.state_word().load(Relaxed) == self.state;
        require(current, Error::Unready)
    }

    #[cold]
    fn why_unwritable(&self) -> Error {
        match self.file.origin.writable {
            true => self.check_intact().err().unwrap_or(Error::Unready),
            false => Error::ReadOnly,
        }
    }
}

/// The first word is the magic number, and then a version that may change.
#[inline(always)]
fn fold_constants(word: impl Fn(usize) -> u64) -> u64 {
    let words = word_at::CONSTANTS.map(&word);
    words.into_iter().fold(word(0) << 8, u64::wrapping_add)
}
