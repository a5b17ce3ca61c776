//! Lets loom run the real code on real files, in every order that processes could.

#[cfg(test)]
thread_local! {
    /// Loom switches threads at each use of this. All its threads run on one of the system's.
    pub static SCHEDULER: std::cell::RefCell<Option<std::rc::Rc<loom::sync::atomic::AtomicUsize>>> =
        const { std::cell::RefCell::new(None) };
}

/// Comes before each access that another process can race with. It does nothing outside the tests.
#[inline(always)]
pub fn preemption_point() {
    #[cfg(test)]
    if let Some(scheduler) = SCHEDULER.with_borrow(Clone::clone) {
        scheduler.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
    }
}
