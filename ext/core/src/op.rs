//! What a call asks of a filter in any place, and why it may have to ask again.

/// What a call does with each of its keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Op {
    /// Answers whether the key may be present.
    #[default]
    Contains,
    /// Answers with the least of the key's counters.
    Count,
    /// Answers whether the key was new. A counting filter counts it either way.
    Add,
    /// As `Add`, but a key that is present is not counted again.
    AddIfNew,
    /// Answers as `Add` would, and adds nothing. It may stop early, after at least one key.
    Predict,
    /// Undoes one add, and answers whether the key was present.
    Delete,
}

impl Op {
    #[inline(always)]
    pub fn adds(self) -> bool {
        matches!(self, Self::Add | Self::AddIfNew)
    }

    #[inline(always)]
    pub fn is_query(self) -> bool {
        matches!(self, Self::Contains | Self::Count)
    }
}

/// Why a call stopped at a key that it has neither answered nor changed. No user sees this: the
/// caller removes the cause, and goes on from that key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    /// The caller's view of the filter is out of date, or is not ready for writing.
    Stale,
    /// The view was good only until a deadline, which has passed.
    Expired,
    /// The filter has to grow, or to start a period, before it takes the key.
    NeedsRoom,
    /// Another process or thread holds a lock.
    Busy,
    /// The caller asked for a stop, to take an interrupt.
    Interrupted,
}
