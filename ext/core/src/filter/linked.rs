//! A filter in a file, and how it keeps up with what other processes do to that file.
//!
//! A change of shape is followed by making the calls again from the file's header. A call that
//! may not change the filter is answered by a newer copy of it.

use std::ops::Deref;
use std::path::{self, Path};
use std::sync::Arc;

use super::{Filter, Place};
use crate::error::{Error, Result};
use crate::file::{self, Opened, Successor, Writer};
use crate::format::Rebuild;
use crate::machine::fork::ForkSafe;
use crate::machine::{Cpu, Lease, Stop};
use crate::store::{Origin, View};

pub(super) struct Link {
    pub view: Arc<View>,
    pub writer: Option<Arc<Writer>>,
    /// The successor that a rebuild is filling, once this process has had a key for it.
    pub next: Option<Filter>,
    /// Stands for the last look at whether the successor's process lives.
    pub builder: Lease,
    /// An add has found no room, and left it to `upkeep` to make some.
    pub wants_room: bool,
    /// Keys whose adds were the first in the successor, and then had to wait for this file.
    pub undecided: Vec<Vec<u8>>,
    /// Those keys of the file before this one that were won there. Their callers have yet to hear.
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
    /// With `checks`, a reader's cells are checked here, and a writer's are by `get_ready`.
    pub fn open(path: &Path, writable: bool, checks: bool, stop: &Stop) -> Result<Self> {
        Opened::new(path, writable, checks, stop).map(Self::in_file)
    }

    /// The filter in a successor's file, which is to be filled. `given` is as for `open`.
    pub fn open_successor(successor: &Successor, given: &Path, stop: &Stop) -> Result<Self> {
        let origin = Origin {
            given: path::absolute(given)?,
            path: successor.path().into(),
            writable: true,
            checks: true,
        };
        Opened::successor(&origin.next_path(), origin, stop).map(Self::in_file)
    }

    fn in_file(Opened { view, writer }: Opened) -> Self {
        let (plan, stores) = (view.header.plan(), view.tables());
        let link = Link {
            view,
            writer,
            next: None,
            builder: Lease::expired(),
            wants_room: false,
            undecided: Vec::new(),
            unreported: Vec::new(),
            newer: ForkSafe::new(None),
        };
        Self::new(plan, stores, Cpu::detect(), Place::File(Box::new(link)))
    }

    /// A filter that is to take this one's place.
    pub(super) fn heir(&self, opened: Opened) -> Result<Self> {
        let mut heir = Self::in_file(opened);
        self.pass_on_to(&mut heir).map(|()| heir)
    }

    fn pass_on_to(&self, heir: &mut Self) -> Result<()> {
        let other = "the file at the filter's path now has another kind of filter, or other key \
                     rules; open it again";
        (self.plan.check_same_sort(&heir.plan)).map_err(|_| Error::Incompatible(other))?;
        heir.keep_time_with(self)
    }

    pub fn is_mapped(&self) -> bool {
        self.link().is_some()
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.link().map(|link| &link.view.file.origin)
    }

    pub(super) fn writer(&self) -> Option<Arc<Writer>> {
        self.link()?.writer.clone()
    }

    /// This process's place among the file's writers, and then among its successor's.
    pub fn writers(&self) -> Vec<Arc<Writer>> {
        let filters = std::iter::successors(Some(self), |it| it.link()?.next.as_ref());
        filters.filter_map(Self::writer).collect()
    }

    #[inline(always)]
    pub(super) fn link(&self) -> Option<&Link> {
        match &self.place {
            Place::File(link) => Some(link),
            _ => None,
        }
    }

    pub(super) fn link_mut(&mut self) -> Option<&mut Link> {
        match &mut self.place {
            Place::File(link) => Some(link),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn check_lease(&self) -> Result<()> {
        let writer = self.link().and_then(|link| link.writer.as_ref());
        writer.map_or(Ok(()), |it| it.check_lease())
    }

    #[inline(always)]
    pub(super) fn check_intact(&self) -> Result<()> {
        self.link().map_or(Ok(()), |link| link.view.check_intact())
    }

    pub(super) fn is_replaced(&self) -> Result<bool> {
        self.link().map_or(Ok(false), |it| it.view.is_replaced())
    }

    /// Whether `catch_up` has anything to do.
    #[inline(always)]
    pub fn is_behind(&self) -> bool {
        self.link()
            .is_some_and(|link| link.view.check_current() == Err(Error::Unready))
    }

    /// Whether the next call would have to open another file, and perhaps to check all of it.
    pub fn needs_reopening(&self) -> bool {
        let Some(link) = self.link().filter(|_| self.is_behind()) else {
            return false;
        };
        let newer = link.newer.with(|it| it.clone());
        newer.as_deref().unwrap_or(self).is_replaced() == Ok(true)
    }

    /// Takes on the latest shape of the same file, and tells whether that is a new one.
    /// It waits for nothing.
    pub fn follow(&mut self) -> Result<bool> {
        let Some(link) = self.link().filter(|link| link.view.is_outdated()) else {
            return Ok(false);
        };
        let view = file::renewed(&link.view)?;
        self.take_tables(Self::new(
            view.header.plan(),
            view.tables(),
            self.cpu,
            Place::Memory,
        ))?;
        let link = self.link_mut().expect("the place stays");
        // A rebuild may have been given up, and another begun.
        if (link.next)
            .take_if(|next| !next.is_successor_of(&view.file.origin))
            .is_some()
        {
            link.undecided.clear();
        }
        (link.view, link.newer) = (view, ForkSafe::new(None));
        Ok(true)
    }

    /// As `follow`, and moves to each file that has taken the place of this one.
    pub fn catch_up(&mut self, stop: &Stop) -> Result<()> {
        loop {
            if !self.is_replaced()? && (!self.follow()? || !self.is_replaced()?) {
                return Ok(());
            }
            let unreported = self.decide_waiting_keys()?;
            let link = self.link_mut().expect("only a file is replaced");
            let origin = link.view.file.origin.clone();
            let mut heir = match link.next.take().filter(|next| next.is_at(&origin.path)) {
                Some(next) => next,
                None => self.heir(Opened::successor(&origin.path.clone(), origin, stop)?)?,
            };
            heir.tick_with(self);
            heir.link_mut().expect("it is in a file").unreported = unreported;
            drop(std::mem::replace(self, heir));
        }
    }

    /// Whether it is being filled, has taken the path, or has had that and been rebuilt in its turn.
    /// It can move on between the looks, so they are in that order.
    fn is_successor_of(&self, origin: &Origin) -> bool {
        self.is_at(&origin.next_path())
            || self.is_at(&origin.path)
            || self
                .link()
                .is_some_and(|it| it.view.rebuild_now() != Rebuild::None)
    }

    pub(super) fn is_at(&self, path: &Path) -> bool {
        self.link()
            .is_some_and(|link| link.view.file.is_at(path) == Ok(true))
    }

    /// Whether the path that was given now leads to another file, or to other contents.
    pub fn needs_reload(&self) -> Result<bool> {
        let Some(Link { view, .. }) = self.link() else {
            return Ok(false);
        };
        let origin = &view.file.origin;
        let is_successor = view.file.is_at(&origin.next_path())?;
        let is_overwritten = || file::renewed(view).err() == Some(Error::Overwritten);
        Ok(!is_successor && (!view.file.is_at(&origin.given)? || is_overwritten()))
    }

    /// Becomes `heir`, which was opened at the same path, and returns the filter that it was.
    pub fn make_way_for(&mut self, mut heir: Self) -> Result<Self> {
        self.pass_on_to(&mut heir)?;
        heir.epoch = self.epoch + 1;
        Ok(std::mem::replace(self, heir))
    }

    #[inline(always)]
    pub fn current(&self) -> Result<Current<'_>> {
        match self.link().filter(|_| self.is_behind()) {
            Some(link) => self.newer(link).map(Current::Newer),
            None => Ok(Current::Itself(self)),
        }
    }

    #[cold]
    fn newer(&self, link: &Link) -> Result<Arc<Self>> {
        let known = link.newer.with(|it| it.clone());
        let newer = match known {
            Some(newer) if !newer.is_behind() => newer,
            _ => {
                let view = &known.as_deref().and_then(Self::link).unwrap_or(link).view;
                let newer = Arc::new(self.heir(latest(view)?)?);
                let outdated = link.newer.with(|it| it.replace(newer.clone()));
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
        (self.link()).map_or(Ok(()), |link| file::check_cells(&link.view.file, stop))
    }

    /// A file's tables as they are now, for work that reads them all and cannot start again.
    /// Cells that are to be copied are checked first, so that no damage gets a new checksum.
    pub(super) fn pinned(&self, stop: &Stop) -> Result<Option<Self>> {
        let current = self.current()?;
        let Some(Link { view, .. }) = current.link() else {
            return Ok(None);
        };
        current.check_cells(stop)?;
        let (view, writer) = (view.clone(), None);
        current.heir(Opened { view, writer }).map(Some)
    }
}

/// For reading only, so that it need not wait for a place among the writers.
fn latest(view: &View) -> Result<Opened> {
    if !view.is_replaced()? {
        let (view, writer) = (file::renewed(view)?, None);
        return Ok(Opened { view, writer });
    }
    let origin = Origin {
        writable: false,
        ..view.file.origin.clone()
    };
    Opened::successor(&origin.path.clone(), origin, &Stop::default())
}
