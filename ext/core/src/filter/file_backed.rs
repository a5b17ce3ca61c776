//! A filter in a file, and how it keeps up with what other processes do to that file.
//!
//! A change of shape is followed by making the calls again from the file's header. A call that
//! may not change the filter is answered by a newer copy of it.

use std::ops::Deref;
use std::path::{self, Path};
use std::sync::Arc;

use super::{Filter, Place};
use crate::Retry;
use crate::error::{Error, Result};
use crate::file::{self, Opened, ReplacementFile, Writer};
use crate::format::Rebuild;
use crate::machine::fork::ForkSafe;
use crate::machine::{Cpu, Lease, Stop};
use crate::store::{Origin, View};

pub(super) struct Backing {
    pub view: Arc<View>,
    pub writer: Option<Arc<Writer>>,
    /// The replacement that a rebuild is filling, once this process has had a key for it.
    pub replacement: Option<Filter>,
    /// Valid while the last check that the rebuilder is alive still counts.
    pub builder: Lease,
    /// Keys that were new in the replacement, and whose add to this file has to be retried.
    pub undecided: Vec<Vec<u8>>,
    /// Keys that were undecided at the switch, and won. The retry of each add reports that.
    pub unreported: Vec<Vec<u8>>,
    newer: ForkSafe<Option<Arc<Filter>>>,
}

/// A filter, or a newer copy of it.
pub enum Current<'a> {
    Itself(&'a Filter),
    Newer(Arc<Filter>),
}

impl Deref for Current<'_> {
    type Target = Filter;

    #[inline(always)]
    fn deref(&self) -> &Filter {
        match self {
            Self::Itself(filter) => filter,
            Self::Newer(filter) => filter,
        }
    }
}

impl Filter {
    /// With `checks`, a reader's cells are checked here, and a writer's are by `prepare_for_write`.
    pub fn open(path: &Path, writable: bool, checks: bool, stop: &Stop) -> Result<Self> {
        Self::in_file(Opened::new(path, writable, checks, stop)?).checked()
    }

    /// The filter in a replacement's file, which is to be filled. `given` is as for `open`.
    pub fn open_replacement(
        replacement: &ReplacementFile,
        given: &Path,
        stop: &Stop,
    ) -> Result<Self> {
        let origin = Origin {
            given: path::absolute(given)?,
            path: replacement.path().into(),
            writable: true,
            checks: true,
        };
        Opened::replacement(&origin.replacement_path(), origin, stop).map(Self::in_file)
    }

    fn in_file(Opened { view, writer }: Opened) -> Self {
        let (config, stores) = (view.header.config(), view.tables());
        let backing = Backing {
            view,
            writer,
            replacement: None,
            builder: Lease::expired(),
            undecided: Vec::new(),
            unreported: Vec::new(),
            newer: ForkSafe::new(None),
        };
        Self::new(
            config,
            stores,
            Cpu::detect(),
            Place::File(Box::new(backing)),
        )
    }

    /// A filter that is to take this one's place.
    pub(super) fn reopened(&self, opened: Opened) -> Result<Self> {
        let mut reopened = Self::in_file(opened);
        self.hand_over_to(&mut reopened).map(|()| reopened)
    }

    fn hand_over_to(&self, reopened: &mut Self) -> Result<()> {
        let other = "the file at the filter's path now has another kind of filter, or other key \
                     rules; open it again";
        (self.config.check_same_kind_and_rules(&reopened.config))
            .map_err(|_| Error::Incompatible(other))?;
        reopened.keep_time_with(self)
    }

    pub fn is_mapped(&self) -> bool {
        self.backing().is_some()
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.backing().map(|backing| &backing.view.file.origin)
    }

    pub(super) fn writer(&self) -> Option<Arc<Writer>> {
        self.backing()?.writer.clone()
    }

    /// This process's writer of the file, and then that of its replacement.
    pub fn writers(&self) -> Vec<Arc<Writer>> {
        let filters = std::iter::successors(Some(self), |it| it.backing()?.replacement.as_ref());
        filters.filter_map(Self::writer).collect()
    }

    #[inline(always)]
    pub(super) fn backing(&self) -> Option<&Backing> {
        match &self.place {
            Place::File(backing) => Some(backing),
            _ => None,
        }
    }

    pub(super) fn backing_mut(&mut self) -> Option<&mut Backing> {
        match &mut self.place {
            Place::File(backing) => Some(backing),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn check_lease(&self) -> Result<()> {
        let writer = self.backing().and_then(|backing| backing.writer.as_ref());
        writer.map_or(Ok(()), |it| it.check_lease())
    }

    #[inline(always)]
    pub(super) fn check_intact(&self) -> Result<()> {
        self.backing()
            .map_or(Ok(()), |backing| backing.view.check_intact())
    }

    pub(super) fn is_replaced(&self) -> Result<bool> {
        self.backing().map_or(Ok(false), |it| it.view.is_replaced())
    }

    /// Whether `refresh` has anything to do.
    #[inline(always)]
    pub fn is_behind(&self) -> bool {
        self.backing()
            .is_some_and(|backing| backing.view.check_current() == Err(Error::Retry(Retry::Stale)))
    }

    /// Whether the next call would have to open another file, and perhaps to check all of it.
    pub fn needs_reopening(&self) -> bool {
        let Some(backing) = self.backing().filter(|_| self.is_behind()) else {
            return false;
        };
        let newer = backing.newer.with(|it| it.clone());
        newer.as_deref().unwrap_or(self).is_replaced() == Ok(true)
    }

    /// Takes on the latest shape of the same file, and returns whether that is a new one.
    /// It waits for nothing.
    pub fn follow(&mut self) -> Result<bool> {
        let Some(backing) = self.backing().filter(|backing| backing.view.is_outdated()) else {
            return Ok(false);
        };
        let view = file::renewed(&backing.view)?;
        self.take_tables(Self::new(
            view.header.config(),
            view.tables(),
            self.cpu,
            Place::Memory,
        ))?;
        let backing = self.backing_mut().expect("the place stays");
        // A rebuild may have been given up, and another begun.
        if (backing.replacement)
            .take_if(|replacement| !replacement.is_replacement_of(&view.file.origin))
            .is_some()
        {
            backing.undecided.clear();
        }
        (backing.view, backing.newer) = (view, ForkSafe::new(None));
        Ok(true)
    }

    /// As `follow`, and moves to each file that has taken the place of this one.
    pub fn refresh(&mut self, stop: &Stop) -> Result<()> {
        loop {
            if !self.is_replaced()? && (!self.follow()? || !self.is_replaced()?) {
                return Ok(());
            }
            let unreported = self.decide_waiting_keys()?;
            let backing = self.backing_mut().expect("only a file is replaced");
            let origin = backing.view.file.origin.clone();
            let mut reopened = match backing
                .replacement
                .take()
                .filter(|replacement| replacement.is_at(&origin.path))
            {
                Some(replacement) => replacement,
                None => self.reopened(Opened::replacement(&origin.path.clone(), origin, stop)?)?,
            };
            reopened.tick_with(self);
            reopened.backing_mut().expect("it is in a file").unreported = unreported;
            drop(std::mem::replace(self, reopened));
        }
    }

    /// A replacement is first at its hidden name, then at the path, and then may be rebuilt itself.
    /// It can move on between these checks, so they are in that order.
    fn is_replacement_of(&self, origin: &Origin) -> bool {
        self.is_at(&origin.replacement_path())
            || self.is_at(&origin.path)
            || self
                .backing()
                .is_some_and(|it| it.view.rebuild_now() != Rebuild::None)
    }

    pub(super) fn is_at(&self, path: &Path) -> bool {
        self.backing()
            .is_some_and(|backing| backing.view.file.is_at(path) == Ok(true))
    }

    /// Whether the path that was given now leads to another file, or to other contents.
    pub fn needs_reload(&self) -> Result<bool> {
        let Some(Backing { view, .. }) = self.backing() else {
            return Ok(false);
        };
        let origin = &view.file.origin;
        let is_replacement = view.file.is_at(&origin.replacement_path())?;
        let is_overwritten = || file::renewed(view).err() == Some(Error::Overwritten);
        Ok(!is_replacement && (!view.file.is_at(&origin.given)? || is_overwritten()))
    }

    /// Becomes `reopened`, which was opened at the same path, and returns the filter that it was.
    pub fn replace_with(&mut self, mut reopened: Self) -> Result<Self> {
        self.hand_over_to(&mut reopened)?;
        reopened.dropped_tables = self.dropped_tables + 1;
        Ok(std::mem::replace(self, reopened))
    }

    #[inline(always)]
    pub fn current(&self) -> Result<Current<'_>> {
        match self.backing().filter(|_| self.is_behind()) {
            Some(backing) => self.newer(backing).map(Current::Newer),
            None => Ok(Current::Itself(self)),
        }
    }

    #[cold]
    fn newer(&self, backing: &Backing) -> Result<Arc<Self>> {
        let known = backing.newer.with(|it| it.clone());
        let newer = match known {
            Some(newer) if !newer.is_behind() => newer,
            _ => {
                let view = &known
                    .as_deref()
                    .and_then(Self::backing)
                    .unwrap_or(backing)
                    .view;
                let newer = Arc::new(self.reopened(latest(view)?)?);
                let outdated = backing.newer.with(|it| it.replace(newer.clone()));
                drop(outdated);
                newer
            }
        };
        newer.tick_with(self);
        Ok(newer)
    }

    /// Checks a file's cells against its header, unless that is done.
    pub fn check_cells(&self, stop: &Stop) -> Result<()> {
        self.check_intact()?;
        (self.backing()).map_or(Ok(()), |backing| {
            file::check_cells(&backing.view.file, stop)
        })
    }

    /// A file's tables as they are now, for work that reads them all and cannot start again.
    /// Cells that are to be copied are checked first, so that no damage gets a new checksum.
    pub(super) fn pinned(&self, stop: &Stop) -> Result<Option<Self>> {
        let current = self.current()?;
        let Some(Backing { view, .. }) = current.backing() else {
            return Ok(None);
        };
        current.check_cells(stop)?;
        let (view, writer) = (view.clone(), None);
        current.reopened(Opened { view, writer }).map(Some)
    }
}

/// For reading only, so that it need not wait for the writers' lock.
fn latest(view: &View) -> Result<Opened> {
    if !view.is_replaced()? {
        let (view, writer) = (file::renewed(view)?, None);
        return Ok(Opened { view, writer });
    }
    let origin = Origin {
        writable: false,
        ..view.file.origin.clone()
    };
    Opened::replacement(&origin.path.clone(), origin, &Stop::default())
}
