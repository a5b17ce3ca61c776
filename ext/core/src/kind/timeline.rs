//! The time of a filter that forgets, counted in periods of half a window.
//!
//! The filter's time is a clock's reading plus an offset. The default clock is the steady one,
//! so setting the system's clock changes nothing. A stored filter records how far its time was
//! from the system's clock, and that is how the time between a save and a load is measured. A
//! shared one also records its time at boot, by the steady clock, so that all processes agree.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crate::config::{Config, NEVER};
use crate::error::{Error, Result, require};
use crate::machine::clock::{self, correction, steady_origin, steady_time, system_time};

/// A caller's clock that is this close to the system's shows Unix time, perhaps in whole seconds.
const UNIX_TOLERANCE: f64 = 2.0;

/// September 2001. An earlier time is taken for one that is not Unix time, unless a note says so.
const EARLIEST_UNIX_TIME: f64 = 1e9;

pub struct Timeline {
    period_seconds: f64,
    /// Atomic because queries, which may run in parallel, also move time forward.
    latest: AtomicI64,
    /// The latest period by the config, and whether `latest` is past that only by a reading from
    /// before the config. Another process may have started the time afresh since that reading.
    stored: i64,
    is_inherited: AtomicBool,
    offset: f64,
    /// The offset from the steady clock that the config asks for.
    boot_time_offset: Option<f64>,
    follows_system: bool,
    /// The bits of what the caller's clock last said, which is NaN at first.
    reading: AtomicU64,
    /// The last reading was not Unix time, so the system's clock cannot take over.
    needs_own_clock: AtomicBool,
}

/// What is stored of a timeline: the config's note, and the later notes of its first two tables.
struct Notes {
    latest: i64,
    /// The filter's time less the system's, or less the caller's clock.
    clock_offset: f64,
    /// Inverts the guess that `looks_like_own_time` makes from the size of the time.
    inverts_guess: bool,
    /// The filter's time when the machine started, and which start that was, or zeros.
    boot_time: (f64, i64),
}

impl Notes {
    fn of(config: &Config) -> Self {
        let ([_, clock_offset, inverts_guess], [_, origin, boot]) =
            (config.tables[0].notes, config.tables[1].notes);
        Self {
            latest: config.note,
            clock_offset: bytemuck::cast(clock_offset),
            inverts_guess: inverts_guess != 0,
            boot_time: (bytemuck::cast(origin), boot),
        }
    }

    fn write_to(&self, config: &mut Config) {
        config.note = self.latest;
        let first = [bytemuck::cast(self.clock_offset), self.inverts_guess.into()];
        config.tables[0].notes[1..].copy_from_slice(&first);
        config.tables[1].notes[1..]
            .copy_from_slice(&[bytemuck::cast(self.boot_time.0), self.boot_time.1]);
    }

    fn boot_time_offset(&self) -> Option<f64> {
        let (origin, boot) = self.boot_time;
        (boot != 0 && boot == clock::boot_id()).then(|| origin - steady_origin())
    }

    fn looks_like_own_time(&self, period_seconds: f64) -> bool {
        let period_end = (self.latest as f64 + 1.0) * period_seconds;
        self.latest != NEVER && period_end - self.clock_offset < EARLIEST_UNIX_TIME
    }
}

pub(super) fn is_sound(config: &Config) -> bool {
    let notes = Notes::of(config);
    notes.clock_offset.is_finite() && notes.boot_time.0.is_finite()
}

/// The system's clock may have been set since the notes were written.
pub(super) fn measure_clock_offset(config: &mut Config) {
    let mut timeline = Timeline::of(config);
    if timeline.boot_time_offset.is_some() && timeline.follow_system_clock().is_ok() {
        timeline.write_notes(config, true);
    }
}

impl Timeline {
    /// It takes the caller's readings until `follow_system_clock`.
    pub(super) fn of(config: &Config) -> Self {
        let (notes, window) = (Notes::of(config), config.params.window);
        let period_seconds = window.expect("the descriptor asks for one").seconds / 2.0;
        let own = notes.looks_like_own_time(period_seconds) != notes.inverts_guess;
        Self {
            period_seconds,
            latest: notes.latest.into(),
            stored: notes.latest,
            is_inherited: false.into(),
            offset: notes.clock_offset,
            boot_time_offset: notes.boot_time_offset(),
            follows_system: false,
            reading: f64::NAN.to_bits().into(),
            needs_own_clock: own.into(),
        }
    }

    /// A boot time means nothing on another machine, so a config that is to travel goes without.
    pub fn write_notes(&self, config: &mut Config, with_boot_time: bool) {
        let mut notes = Notes {
            latest: self.latest(),
            clock_offset: self.offset,
            inverts_guess: false,
            boot_time: (0.0, 0),
        };
        if self.follows_system {
            notes.clock_offset = clock::without_noise(self.offset - correction());
            if with_boot_time {
                notes.boot_time = (self.offset + steady_origin(), clock::boot_id());
            }
        }
        let own = self.needs_own_clock.load(Relaxed);
        notes.inverts_guess = notes.looks_like_own_time(self.period_seconds) != own;
        notes.write_to(config);
    }

    /// Whether another process might take the time to be a different one.
    pub fn lacks_boot_time(&self) -> bool {
        self.follows_system && self.boot_time_offset.is_none()
    }

    pub fn check_needs_no_clock(&self) -> Result<()> {
        require(
            !self.needs_own_clock.load(Relaxed),
            Error::Incompatible(
                "this expiring filter runs on a clock of its own, which cannot be stored; keep it \
                 with save or to_bytes, and pass that clock: to load, open or from_bytes",
            ),
        )
    }

    /// A filter from a clock that was ahead of ours goes on from the time that it had reached.
    pub fn follow_system_clock(&mut self) -> Result<()> {
        if !self.follows_system {
            self.check_needs_no_clock()?;
            let reached = self.latest() as f64 * self.period_seconds;
            let by_clock_offset = || (self.offset + correction()).max(reached - steady_time());
            self.offset = self.boot_time_offset.unwrap_or_else(by_clock_offset);
            self.follows_system = true;
        }
        Ok(())
    }

    /// Goes by the same clock as `other`, and shows the time that that one last read.
    pub fn keep_time_with(&mut self, other: &Self) -> Result<()> {
        if other.follows_system {
            self.follow_system_clock()?;
        }
        self.tick_with(other);
        self.is_inherited = true.into();
        Ok(())
    }

    /// As `keep_time_with`, once that has been called.
    pub fn tick_with(&self, other: &Self) {
        let reading = f64::from_bits(other.reading.load(Relaxed));
        if !reading.is_nan() {
            self.take_reading(reading, other.needs_own_clock.load(Relaxed));
        }
        self.tick();
    }

    /// Reads the default clock, if the filter follows that.
    pub fn tick(&self) {
        let period_end = (self.latest() as f64 + 1.0) * self.period_seconds - self.offset;
        if let Some(now) = (self.follows_system.then(steady_time)).filter(|&now| now >= period_end)
        {
            self.advance_to(now);
        }
    }

    /// Takes a reading of the caller's clock.
    pub fn set_time(&self, seconds: f64) -> Result<()> {
        require(
            (-9e18..9e18).contains(&(seconds / self.period_seconds)),
            Error::Argument("the clock must give a finite time"),
        )?;
        self.take_reading(seconds, (seconds - system_time()).abs() >= UNIX_TOLERANCE);
        Ok(())
    }

    fn take_reading(&self, seconds: f64, needs_own_clock: bool) {
        let is_new = self.reading.swap(seconds.to_bits(), Relaxed) != seconds.to_bits();
        if is_new && self.is_inherited.swap(false, Relaxed) {
            self.latest.store(self.stored, Relaxed);
        }
        self.needs_own_clock.store(needs_own_clock, Relaxed);
        self.advance_to(seconds);
    }

    /// Time never goes back, so no expired key returns.
    fn advance_to(&self, reading: f64) {
        let period = ((reading + self.offset) / self.period_seconds).floor() as i64;
        if period > self.latest() {
            self.latest.fetch_max(period, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn latest(&self) -> i64 {
        self.latest.load(Relaxed)
    }

    /// For a filter with no keys: a caller's clock that has stepped back counts again at once.
    pub fn restart(&mut self) {
        if !self.follows_system {
            (self.latest, self.stored) = (NEVER.into(), NEVER);
            self.reading = f64::NAN.to_bits().into();
            self.needs_own_clock = false.into();
        }
    }
}
