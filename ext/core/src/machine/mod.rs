//! What depends on the processor and the operating system. Nothing here knows of filters.

pub mod clock;
mod cpu;
mod descriptor;
pub mod disk;
pub mod fork;
mod lease;
pub mod locks;
mod mapping;
pub mod memory;
pub(crate) mod preemption;
mod stop;
pub mod system;
pub mod threads;

pub use cpu::{Cpu, prefetch};
pub use descriptor::{FileRef, InheritedFile, PrivateFile};
pub use lease::Lease;
pub use mapping::Mapping;
pub(crate) use preemption::preemption_point;
pub use stop::Stop;
pub use threads::in_parallel;
