//! What lasts from one round to the next: the input, and the chunks that are under way.

use std::fs::File;

use super::Outcome;
use super::chunk::Chunk;
use super::keying::Keying;
use super::records::Reading;
use super::scheduler::{Queue, Stage};
use super::source::Feed;
use super::splitter::{Checkpoint, Splitter, Step};
use crate::Result;
use crate::hash::KeyRules;
use crate::layout::Line;
use crate::machine::Stop;
use crate::machine::memory::append;

pub struct Pipeline {
    queue: Queue,
    threads: usize,
    keying: Keying,
    /// Memory that one prediction leaves for the next.
    pub(super) overlay: Vec<Line>,
}

impl Pipeline {
    /// A chunk has about `size` bytes.
    pub fn new(reading: Reading, size: usize) -> Self {
        Self {
            queue: Queue::new(Splitter::new(reading.into(), size)),
            threads: 1,
            keying: Keying::any(KeyRules::NONE),
            overlay: Vec::new(),
        }
    }

    /// Starts, or goes on for another filter. The keys that are not consumed will be asked again.
    pub fn start(&mut self, threads: usize, keying: Keying) {
        (self.threads, self.keying) = (threads, keying);
        (self.queue.chunks.iter_mut()).for_each(|chunk| chunk.is_prepared = false);
    }

    /// Takes the header of an earlier pipeline as printed, and prints records to fit under it.
    pub fn continue_after(&mut self, earlier: &Self) {
        self.queue
            .splitter
            .first
            .clone_from(&earlier.queue.splitter.first);
    }

    pub fn keying(&self) -> Keying {
        self.keying
    }

    fn feed(&mut self) -> &mut Feed {
        self.queue.splitter.source.feed()
    }

    pub fn supply(&mut self, bytes: &[u8]) -> Result<()> {
        self.feed().supply(bytes)
    }

    /// Supplies what one read of a file gives, and returns its last byte. The caller has waited
    /// until the file was ready.
    pub fn read_once(&mut self, file: &File, len: usize) -> Result<Option<u8>> {
        self.feed().read_once(file, len)
    }

    /// Has the pipeline read a file or a pipe by itself, after what was supplied.
    pub fn attach(&mut self, file: Option<File>) {
        self.feed().file = file;
    }

    /// Says that a stream has paused, so that its first rows need not wait for more.
    pub fn note_idle(&mut self) {
        self.queue.splitter.is_idle = true;
    }

    pub fn end_file(&mut self) {
        self.feed().ended = true;
    }

    pub fn bytes_read(&mut self) -> u64 {
        self.feed().bytes_read
    }

    /// Zero unless a regular file is attached.
    pub(super) fn file_size(&mut self) -> u64 {
        let facts = self.feed().file.as_ref().and_then(|it| it.metadata().ok());
        facts.map_or(0, |it| it.len())
    }

    /// Whether the text was in another encoding, and so is now UTF-8.
    pub fn is_transcoded(&self) -> bool {
        self.queue.splitter.source.is_transcoded()
    }

    /// The bytes after the last consumed record, unless only this pipeline can go on with them.
    pub fn unread(&self) -> Result<Option<Vec<u8>>> {
        let split: Option<Vec<_>> = self.queue.chunks.iter().map(Chunk::unread).collect();
        let (Some(split), Some(unsplit), mut bytes) =
            (split, self.queue.splitter.unread(), Vec::new())
        else {
            return Ok(None);
        };
        (split.into_iter().chain(unsplit)).try_for_each(|part| append(&mut bytes, part))?;
        Ok(Some(bytes))
    }

    /// Just before the first record that is not consumed.
    pub fn checkpoint(&self) -> Checkpoint {
        let mut checkpoint = self.queue.splitter.checkpoint();
        if let Some(front) = self.queue.chunks.front() {
            checkpoint.lines_used = front.lines_before(front.resume_at());
        }
        checkpoint
    }

    /// Goes on where an earlier pipeline has left its input.
    pub fn resume_at(&mut self, checkpoint: Checkpoint) {
        self.queue.splitter.resume_at(checkpoint);
    }

    /// Frees all but what `continue_after` needs.
    pub fn close(&mut self) {
        self.overlay = Vec::new();
        self.queue = Queue::new(self.queue.splitter.for_next_file());
    }

    /// The first chunk that is not consumed, if it is prepared.
    pub fn front(&mut self) -> Option<&mut Chunk> {
        self.queue.chunks.front_mut().filter(|it| it.is_prepared)
    }

    pub(super) fn threads(&self) -> usize {
        if self.queue.is_large { self.threads } else { 1 }
    }

    /// About how many keys the next round has.
    pub(super) fn keys_in_round(&self) -> usize {
        if self.queue.is_large { usize::MAX } else { 0 }
    }

    /// Runs one round.
    pub(super) fn run(&mut self, stages: Vec<Stage>, stop: &Stop) {
        self.queue.run(stages, self.keying, self.threads(), stop);
    }

    /// What follows a round. An error in the input comes once the records before it are consumed.
    pub(super) fn step(&mut self) -> Outcome<Step> {
        let consumed = self.front().filter(|it| it.is_consumed());
        if let Some(fault) = consumed.and_then(|it| it.fault.clone()) {
            return Err(fault);
        }
        let (is_empty, halt) = (self.queue.chunks.is_empty(), &mut self.queue.halt);
        match halt.take_if(|it| is_empty || *it == Ok(Step::NeedsInput)) {
            Some(Ok(Step::FileEnded)) => {
                self.queue.splitter = self.queue.splitter.for_next_file();
                Ok(Step::FileEnded)
            }
            Some(halt) if is_empty => halt,
            _ => Ok(Step::Working),
        }
    }
}
