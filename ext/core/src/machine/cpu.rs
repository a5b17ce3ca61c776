//! What depends on the processor. Nothing here changes a result.

/// Says which instructions may be used. It is a constant in each compiled copy of a hot path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    avx2: bool,
}

impl Cpu {
    pub const PORTABLE: Self = Self { avx2: false };

    /// Only code that is compiled for AVX2 can ask, so this is proof that the processor has it.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi2,popcnt")]
    #[inline]
    pub(crate) fn avx2() -> Self {
        Self { avx2: true }
    }

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self {
            avx2: is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        Self::PORTABLE
    }

    /// Each form of the code that this processor can run, so that tests can run them all.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Self::PORTABLE, Self::detect()];
        all.dedup();
        all
    }

    /// BMI2 and POPCNT come with it.
    #[inline(always)]
    pub fn has_avx2(self) -> bool {
        self.avx2
    }

    /// Runs `work` compiled for these instructions.
    ///
    /// Only code that is inlined into `work` gains, hence the `#[inline(always)]` on hot paths.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            #[target_feature(enable = "avx2,bmi2,popcnt")]
            fn with_avx2<R>(work: impl FnOnce(Cpu) -> R) -> R {
                work(Cpu::avx2())
            }
            // SAFETY: the processor has every feature that `with_avx2` is compiled for.
            return unsafe { with_avx2(work) };
        }
        work(Self::PORTABLE)
    }
}

/// Starts to fetch the cache line at `address`.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint, and never faults, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}
