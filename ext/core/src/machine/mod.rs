//! What depends on the processor and the operating system. Nothing here knows of filters.

pub mod clock;
mod cpu;
pub mod disk;
pub mod locks;
mod mapping;
pub mod memory;
mod stop;
mod threads;

pub use cpu::{Cpu, prefetch};
pub use mapping::Mapping;
pub use stop::Stop;
pub use threads::in_parallel;
