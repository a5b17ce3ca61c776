//! Some keys on their way to answers, which may take several passes under several views.

use std::sync::Arc;

use super::key_state::KeyState;
use super::pass::{Pass, Settings};
use super::{Call, Phase, View};
use crate::hash::{Digest, DigestSet};
use crate::machine::memory;
use crate::{Op, Result};

/// A key that two racers may both take for theirs, because the old filter of a rebuild did not
/// answer them both. The first claim that reaches the server wins.
pub struct Claim {
    pub key: usize,
    pub digest: Digest,
    /// Whether it rests on the old filter's answer, or else on the replacement's.
    pub by_old_filter: bool,
}

pub struct Batch {
    op: Op,
    states: Vec<KeyState>,
    pass: Option<Pass>,
}

impl Batch {
    pub fn new(op: Op, len: usize) -> Result<Self> {
        let mut states = Vec::new();
        memory::reserve(&mut states, len)?;
        states.resize(len, KeyState::Pending);
        Ok(Self {
            op,
            states,
            pass: None,
        })
    }

    pub fn waits_for(&self, phase: Phase) -> bool {
        self.states.iter().any(|it| it.waits_for(phase))
    }

    /// Begins a pass over the keys that wait for `phase`. Those with no digest are dropped.
    /// Unless it is `timed`, the view's deadline does not count.
    pub fn start(&mut self, view: Arc<View>, digests: Vec<Digest>, phase: Phase, timed: bool) {
        self.states.truncate(digests.len());
        match phase {
            // An answer rests on the cells of the keys before it, which no earlier pass has set.
            _ if self.op == Op::Predict => self.states.fill(KeyState::Pending),
            Phase::Trial => (self.states.iter_mut()).for_each(|it| *it = it.finished()),
            Phase::MirrorNew if view.counts => self.demote_repeats(&digests),
            _ => {}
        }
        let keys = (0..self.states.len()).filter(|&key| self.states[key].waits_for(phase));
        let mirrors = matches!(phase, Phase::MirrorNew | Phase::MirrorRest);
        let may_refuse = mirrors || matches!(phase, Phase::Only | Phase::Trial);
        let settings = Settings {
            op: match phase {
                Phase::MirrorNew | Phase::CountWinners => Op::Add,
                Phase::UncountLosers => Op::Delete,
                _ => self.op,
            },
            phase,
            limited: may_refuse && (view.grows || !mirrors),
            timed: may_refuse && timed,
        };
        self.pass = Some(Pass::new(view, digests, keys.collect(), settings));
    }

    /// A trial writes nothing, so a new key's repeat in a later read seems new too. Counting them all
    /// could take a counter to where it sticks.
    fn demote_repeats(&mut self, digests: &[Digest]) {
        let mut seen = DigestSet::default();
        for (state, digest) in self.states.iter_mut().zip(digests) {
            if let KeyState::Admitted { seemed_new } = state {
                *seemed_new &= seen.insert(*digest);
            }
        }
    }

    /// The claims to make once the `Last` phase has ended.
    ///
    /// A key that is still unanswered then has lost its old filter. It is new if it was first in
    /// the replacement, unless a racer who came second there has won in the old filter.
    pub fn claims(&self) -> Vec<Claim> {
        let digests = self.pass.iter().flat_map(|pass| &pass.digests);
        let claim = |(key, (state, &digest)): (usize, (&KeyState, &Digest))| {
            let by_old_filter = match *state {
                KeyState::Decided { mirroring, won } if won && !mirroring.first => true,
                KeyState::Mirrored(mirroring) if mirroring.seemed_new && mirroring.first => false,
                _ => return None,
            };
            Some(Claim {
                key,
                digest,
                by_old_filter,
            })
        };
        let keys = self.states.iter().zip(digests).enumerate();
        keys.filter_map(claim).collect()
    }

    /// Takes the result of each claim, in order. The other keys that were mirrored are not new.
    pub fn decide(&mut self, results: &[bool]) {
        for (claim, &won) in self.claims().iter().zip(results) {
            let state = &mut self.states[claim.key];
            if let KeyState::Mirrored(mirroring) | KeyState::Decided { mirroring, .. } = *state {
                *state = KeyState::Decided { mirroring, won };
            }
        }
        let unanswered = (self.states.iter_mut()).filter(|it| it.waits_for(Phase::Last));
        unanswered.for_each(|it| it.advance(Phase::Last, 0));
    }

    /// Returns whether the pass has more calls to make. Each earlier one must have had its reply.
    pub fn go_on(&mut self) -> bool {
        (self.pass.as_mut()).is_some_and(|pass| pass.go_on(&mut self.states))
    }

    /// The calls that can go out together now.
    pub fn calls(&mut self, request_id: &[u8]) -> Vec<Call> {
        let calls = |pass: &mut Pass| pass.calls(request_id);
        self.pass.as_mut().map(calls).unwrap_or_default()
    }

    /// Takes the reply to one of those calls, unless it has one already.
    pub fn take(&mut self, call: usize, reply: &[u8]) -> Result<()> {
        let take = |pass: &mut Pass| pass.take(call, reply, &mut self.states);
        self.pass.as_mut().map_or(Ok(()), take)
    }

    /// Why the pass has left keys without answers: a `Retry`, or a damaged shard.
    pub fn outcome(&self) -> Result<()> {
        self.pass.as_ref().map_or(Ok(()), |pass| pass.outcome)
    }

    /// Keeps only the answers.
    pub fn finish(&mut self) {
        self.pass = None;
    }

    /// For each key, its answer if it has one.
    pub fn answers(&self) -> impl Iterator<Item = Option<u8>> {
        self.states.iter().map(|it| it.answer())
    }
}
