//! From the core's errors to Ruby's exceptions.

use magnus::error::IntoError;
use magnus::{Class, Exception, ExceptionClass, Module, RClass, Ruby};
use sbloomfilter_core::{Error as Core, Retry};

use super::allocator;

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    Core(Core),
    Ruby(magnus::Error),
}

impl From<Core> for Failure {
    fn from(error: Core) -> Self {
        Self::Core(error)
    }
}

impl From<Retry> for Failure {
    fn from(reason: Retry) -> Self {
        Self::Core(reason.into())
    }
}

impl From<magnus::Error> for Failure {
    fn from(error: magnus::Error) -> Self {
        Self::Ruby(error)
    }
}

impl IntoError for Failure {
    fn into_error(self, ruby: &Ruby) -> magnus::Error {
        match self {
            Self::Core(error) => check_memory(ruby)
                .and_then(|()| exception(ruby, error))
                .map_or_else(|failed| failed, Into::into),
            Self::Ruby(error) => error,
        }
    }
}

pub fn exception(ruby: &Ruby, error: Core) -> std::result::Result<Exception, magnus::Error> {
    let ours = |name: &str| {
        let namespace: RClass = ruby.class_object().const_get("BloomFilter")?;
        namespace.const_get::<_, ExceptionClass>(name)
    };
    let class = match error {
        Core::Os(code) => return ruby.exception_system_call_error().new_instance((code,)),
        Core::Argument(_) | Core::LargerThanMemory { .. } => ruby.exception_arg_error(),
        Core::OutOfMemory { .. } => ruby.exception_no_mem_error(),
        Core::ReadOnly | Core::OpenForWriting => ruby.exception_io_error(),
        Core::Full { .. } => ours("FullError")?,
        Core::Incompatible(_) => ours("IncompatibleError")?,
        Core::Unlinked | Core::Gone | Core::Overwritten => ours("MissingError")?,
        Core::Unsupported(_) | Core::Forked | Core::Retry(_) => ours("Error")?,
        Core::NotAFilter
        | Core::NewerVersion(_)
        | Core::WrongLength { .. }
        | Core::Damaged(_)
        | Core::NotText(_)
        | Core::BadText(_)
        | Core::BadCompression { .. } => ours("FormatError")?,
    };
    class.new_instance((error.to_string(),))
}

/// Fails, with no allocation of ours, once memory has run out.
pub(super) fn check_memory(ruby: &Ruby) -> std::result::Result<(), magnus::Error> {
    let short = || magnus::Error::new(ruby.exception_no_mem_error(), "failed to allocate memory");
    allocator::has_reserve().then_some(()).ok_or_else(short)
}
