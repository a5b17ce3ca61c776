//! The steps that take one key to its answer.
//!
//! During a rebuild a key reaches the replacement first, so whoever adds it after the switch finds it
//! there. The old filter then picks the winner.

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The one step that a key takes when there is no rebuild.
    Only,
    /// Asks the old filter whether it has room, so that a refused key does not reach the replacement.
    Trial,
    /// Adds the keys that seemed new to the replacement. A counting one counts them now, so that no
    /// winner is ever without its count.
    MirrorNew,
    MirrorRest,
    /// Adds them to the old filter, even if that has been replaced meanwhile.
    Last,
    /// Takes back the replacement's count of each key that seemed new, and lost.
    UncountLosers,
    /// Counts each key that seemed old, and won because it was deleted meanwhile.
    CountWinners,
}

#[derive(Clone, Copy)]
pub(super) enum KeyState {
    Pending,
    Admitted {
        seemed_new: bool,
    },
    Mirrored(Mirroring),
    /// It has its answer, but the replacement's count of it may be off by one.
    Decided {
        mirroring: Mirroring,
        won: bool,
    },
    Answered(u8),
}

#[derive(Clone, Copy)]
pub(super) struct Mirroring {
    /// The old filter lacked the key at the trial.
    pub seemed_new: bool,
    /// The replacement lacked it. Among racers, this holds for one at most.
    pub first: bool,
}

impl KeyState {
    pub fn answer(self) -> Option<u8> {
        match self {
            Self::Decided { won, .. } => Some(won.into()),
            Self::Answered(answer) => Some(answer),
            _ => None,
        }
    }

    pub fn waits_for(self, phase: Phase) -> bool {
        match (phase, self) {
            (Phase::Only | Phase::Trial, _) => self.answer().is_none(),
            (Phase::MirrorNew, Self::Admitted { seemed_new }) => seemed_new,
            (Phase::MirrorRest, Self::Admitted { seemed_new }) => !seemed_new,
            (Phase::Last, Self::Mirrored(_)) => true,
            (Phase::UncountLosers, Self::Decided { mirroring, won }) => {
                !won && mirroring.seemed_new
            }
            (Phase::CountWinners, Self::Decided { mirroring, won }) => {
                won && !mirroring.seemed_new && !mirroring.first
            }
            _ => false,
        }
    }

    /// Takes the server's answer in a phase that the key was waiting for.
    #[inline(always)]
    pub fn advance(&mut self, phase: Phase, answer: u8) {
        let is_new = answer > 0;
        *self = match (phase, *self) {
            (Phase::Only, _) => Self::Answered(answer),
            (Phase::Trial, _) => Self::Admitted { seemed_new: is_new },
            (_, Self::Admitted { seemed_new }) => Self::Mirrored(Mirroring {
                seemed_new,
                first: is_new,
            }),
            (_, Self::Mirrored(mirroring)) => Self::Decided {
                mirroring,
                won: is_new,
            },
            (_, other) => other.finished(),
        };
    }

    /// Forgets the rebuild in which it got its answer.
    pub fn finished(self) -> Self {
        self.answer().map_or(self, Self::Answered)
    }
}
