//! The Ruby binding. `api` has the methods, and `runtime` all that is unsafe beneath them.

#[forbid(unsafe_code)]
mod api;

mod runtime;

#[magnus::init]
fn init(ruby: &magnus::Ruby) -> Result<(), magnus::Error> {
    runtime::start();
    api::define(ruby)
}
