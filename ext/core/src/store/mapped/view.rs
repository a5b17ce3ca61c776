//! A file as it was in one state, and whether it still is.
//!
//! Each change of shape changes one word of the header. A call compares that word with its view,
//! so noticing a change costs no system call.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use portable_atomic::AtomicU128;

use super::{Mapped, OpenFile};
use crate::Retry;
use crate::error::{Error, Result, require};
use crate::format::{Header, RECORD, Rebuild, State, word_at};
use crate::machine::system::FileSystem;
use crate::machine::{Mapping, disk, preemption_point};

const CANARY: u64 = 0x8f1b_bcdc_ca62_c1d6;

/// No file is ever in this state.
const NO_STATE: u64 = u64::MAX;

pub struct View {
    pub file: Arc<OpenFile>,
    pub header: Header,
    pub mapping: Mapping,
    /// Our own copy of the file's last page. On Linux, truncating a file discards such copies,
    /// so this shows that `cp` has been at work, even if it wrote an earlier copy of the same file.
    canary: Mapping,
    /// Empty unless keys may be added.
    claim_slots: Mapping,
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
                let descriptor = file.get()?;
                let canary = Mapping::canary(&descriptor, len - 8)?;
                canary.words()[0].store(CANARY, Relaxed);
                (
                    Mapping::shared(&descriptor, len, file.origin.writable)?,
                    canary,
                )
            }
        };
        let (bytes, state) = (header.encode()?, header.state_word());
        let state_if = |holds| if holds { state } else { NO_STATE };
        let is_open = allows_adds(&file, &header);
        let control = header.control.filter(|_| is_open);
        Ok(Arc::new(Self {
            claim_slots: mapping.part(control.map_or(0..0, |it| it.claim_slots())),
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
    fn state_word(&self) -> &AtomicU64 {
        preemption_point();
        &self.mapping.words()[word_at::STATE]
    }

    #[inline(always)]
    pub(super) fn claim_slot(&self, slot: u8) -> Option<&AtomicU128> {
        self.claim_slots.double_words().get(usize::from(slot))
    }

    /// How far a rebuild has come now, which may be later than the header.
    pub fn rebuild_now(&self) -> Rebuild {
        // What the caller has seen of the replacement, or of the path, must come first.
        fence(SeqCst);
        let state = Header::state_in(self.state_word().load(Relaxed));
        state.map_or(Rebuild::None, |it| it.rebuild)
    }

    /// Whether the words that were just read or written were really the filter's.
    #[inline(always)]
    pub fn check_intact(&self) -> Result<()> {
        require(self.is_intact(), Error::Overwritten)
    }

    #[inline(always)]
    pub fn check_current(&self) -> Result<()> {
        let is_current = self.is_intact() & (self.state_word().load(Relaxed) == self.readable_in);
        match is_current && self.file.lease.is_valid() {
            true => Ok(()),
            false => self.check_current_slowly(),
        }
    }

    #[inline(always)]
    pub fn check_writable(&self) -> Result<()> {
        // This has to follow the load of a claim slot. A read-only mapping allows only relaxed loads.
        let open = self.writable_in != NO_STATE;
        match open && self.is_intact() & (self.state_word().load(SeqCst) == self.writable_in) {
            true => Ok(()),
            false => Err(self.why_unwritable()),
        }
    }

    /// Whether a new view would be any different.
    pub fn is_outdated(&self) -> bool {
        let has_opened = allows_adds(&self.file, &self.header) && self.writable_in == NO_STATE;
        self.state_word().load(Relaxed) != self.state || has_opened
    }

    /// Whether the filter has moved on to other pages, so that its path has to be opened again.
    pub fn is_replaced(&self) -> Result<bool> {
        match self.rebuild_now() {
            Rebuild::Switching => Ok(!self.file.has_its_path()?),
            _ => self.is_copied_up(),
        }
    }

    /// After overlayfs has copied a file for its first writer, reads get the copy and our mapping
    /// does not.
    fn is_copied_up(&self) -> Result<bool> {
        if self.file.file_system != FileSystem::Overlay || self.file.origin.writable {
            return Ok(false);
        }
        let (mapped, mut read) = (self.state_word().load(Relaxed), [0; 8]);
        disk::read_at(&*self.file.get()?, word_at::STATE as u64 * 8, &mut read)?;
        Ok(u64::from_le_bytes(read) != mapped && self.state_word().load(Relaxed) == mapped)
    }

    /// Whether a writer's keys still reach those who open its path.
    pub fn check_linked(&self) -> Result<()> {
        let is_lost = self.file.origin.writable && self.file.is_lost()?;
        // The state comes second, as a switch is announced before it is made.
        require(
            !is_lost || self.rebuild_now() == Rebuild::Switching,
            Error::Unlinked,
        )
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
        require(current, Retry::Stale)?;
        self.file.lease.renew(|| {
            require(!self.is_copied_up()?, Retry::Stale)?;
            self.check_linked()
        })
    }

    #[cold]
    fn why_unwritable(&self) -> Error {
        match self.file.origin.writable {
            true => self
                .check_intact()
                .err()
                .unwrap_or(Error::Retry(Retry::Stale)),
            false => Error::ReadOnly,
        }
    }
}

fn allows_adds(file: &OpenFile, header: &Header) -> bool {
    let State {
        sealed, changing, ..
    } = header.state;
    file.prepared.load(Relaxed) && !sealed && !changing
}

/// The first word is the magic number, and then a version that may change.
#[inline(always)]
fn fold_constants(word: impl Fn(usize) -> u64) -> u64 {
    let words = word_at::CONSTANTS.map(&word);
    words.into_iter().fold(word(0) << 8, u64::wrapping_add)
}
