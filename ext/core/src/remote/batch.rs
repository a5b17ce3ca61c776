//! Some keys on their way to answers, which may take several passes under several views.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::pass::{Pass, Setback, Terms};
use super::{Call, View};
use crate::Result;
use crate::hash::Digest;
use crate::machine::memory;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Answers with the least of the key's cells.
    Count,
    Add,
    AddIfNew,
    Delete,
}

/// During a rebuild a key takes four steps in place of one. It reaches the successor first, so
/// whoever adds it after the switch finds it there, and the old filter alone picks the winner.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Only,
    /// Asks the old filter whether it has room, so that a refused key does not reach the successor.
    Trial,
    /// Adds the keys that seemed new to the successor. A counting one must count them.
    MirrorNew,
    MirrorRest,
    /// Adds them to the old filter, even if that has been replaced meanwhile.
    Last,
}

/// A key's mark is its answer, or else one of these plus the answer of the last stage.
const PENDING: u8 = 16;
const ADMITTED: u8 = 18;
const MIRRORED: u8 = 20;

impl Stage {
    /// The marks of the keys that it takes, and the one that it gives them.
    fn marks(self) -> (RangeInclusive<u8>, u8) {
        match self {
            Self::Only => (PENDING..=u8::MAX, 0),
            Self::Trial => (PENDING..=u8::MAX, ADMITTED),
            Self::MirrorNew => (ADMITTED + 1..=ADMITTED + 1, MIRRORED),
            Self::MirrorRest => (ADMITTED..=ADMITTED, MIRRORED),
            Self::Last => (MIRRORED..=MIRRORED + 1, 0),
        }
    }
}

pub struct Batch {
    action: Action,
    marks: Vec<u8>,
    pass: Option<Pass>,
}

impl Batch {
    pub fn new(action: Action, len: usize) -> Result<Self> {
        let mut marks = Vec::new();
        memory::reserve(&mut marks, len)?;
        marks.resize(len, PENDING);
        Ok(Self {
            action,
            marks,
            pass: None,
        })
    }

    /// Begins a pass over the keys that wait for `stage`. Those with no digest are dropped.
    /// Unless it is `timed`, the view's deadline does not count.
    pub fn start(&mut self, view: Arc<View>, digests: Vec<Digest>, stage: Stage, timed: bool) {
        self.marks.truncate(digests.len());
        let (taken, mark) = stage.marks();
        let keys = (0..self.marks.len()).filter(|&key| taken.contains(&self.marks[key]));
        let mirrors = matches!(stage, Stage::MirrorNew | Stage::MirrorRest);
        let terms = Terms {
            action: match stage {
                Stage::MirrorNew => Action::Add,
                _ => self.action,
            },
            mark,
            dry: stage == Stage::Trial,
            limited: stage != Stage::Last && (view.grows || !mirrors),
            timed: timed && stage != Stage::Last,
        };
        self.pass = Some(Pass::new(view, digests, keys.collect(), terms));
    }

    /// Tells whether the pass has more calls to make. Each earlier one must have had its reply.
    pub fn go_on(&mut self) -> bool {
        (self.pass.as_mut()).is_some_and(|pass| pass.go_on(&mut self.marks))
    }

    /// The calls that can go out together now.
    pub fn calls(&mut self, token: &[u8]) -> Vec<Call> {
        let calls = |pass: &mut Pass| pass.calls(token);
        self.pass.as_mut().map(calls).unwrap_or_default()
    }

    /// Takes the reply to one of those calls, unless it has one already.
    pub fn take(&mut self, call: usize, reply: &[u8]) -> Result<()> {
        let take = |pass: &mut Pass| pass.take(call, reply, &mut self.marks);
        self.pass.as_mut().map_or(Ok(()), take)
    }

    pub fn setback(&self) -> Option<Setback> {
        self.pass.as_ref()?.setback
    }

    /// Keeps only the answers.
    pub fn finish(&mut self) {
        self.pass = None;
    }

    /// For each key, its answer if it has one.
    pub fn answers(&self) -> impl Iterator<Item = Option<u8>> {
        (self.marks.iter()).map(|&mark| (mark < PENDING).then_some(mark))
    }
}
