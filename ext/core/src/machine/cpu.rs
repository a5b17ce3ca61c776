//! What depends on the processor. Nothing here changes a result.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use bytemuck::cast;

/// Says which instructions may be used. It is a constant in each compiled copy of a hot path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    /// AVX2 on x86-64, and NEON on AArch64.
    vectors: bool,
}

impl Cpu {
    pub const PORTABLE: Self = Self { vectors: false };

    /// Only code that is compiled for AVX2 can ask, so this is proof that the processor has it.
    /// Every AArch64 processor has NEON.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi2,popcnt"))]
    #[inline]
    pub(crate) fn with_vectors() -> Self {
        Self { vectors: true }
    }

    #[inline]
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let vectors = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        #[cfg(not(target_arch = "x86_64"))]
        let vectors = cfg!(target_arch = "aarch64");
        Self { vectors }
    }

    /// Each form of the code that this processor can run, so that tests can run them all.
    pub fn available() -> Vec<Self> {
        let mut all = vec![Self::PORTABLE, Self::detect()];
        all.dedup();
        all
    }

    #[inline(always)]
    pub fn has_vectors(self) -> bool {
        self.vectors
    }

    /// BMI2 and POPCNT come with it.
    #[inline(always)]
    pub fn has_avx2(self) -> bool {
        cfg!(target_arch = "x86_64") && self.vectors
    }

    #[inline(always)]
    pub fn has_neon(self) -> bool {
        cfg!(target_arch = "aarch64") && self.vectors
    }

    /// Runs `work` compiled for these instructions.
    ///
    /// Only code that is inlined into `work` gains, hence the `#[inline(always)]` on hot paths.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            #[target_feature(enable = "avx2,bmi2,popcnt")]
            #[inline]
            fn with_avx2<R>(work: impl FnOnce(Cpu) -> R) -> R {
                work(Cpu::with_vectors())
            }
            // SAFETY: the processor has every feature that `with_avx2` is compiled for.
            return unsafe { with_avx2(work) };
        }
        work(self)
    }

    /// Has bit i set if byte i of `block` is `byte`. Gives nothing without vectors.
    #[inline(always)]
    pub fn positions_of(self, byte: u8, block: &[u8; 64]) -> Option<u64> {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            use std::arch::x86_64::*;
            let ([low, high], wanted) = (cast(*block), cast([byte; 32]));
            // SAFETY: a `Cpu` has AVX2 only if the processor does.
            return Some(unsafe {
                let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted));
                let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted));
                u64::from(low as u32) | u64::from(high as u32) << 32
            });
        }
        #[cfg(target_arch = "aarch64")]
        if self.has_neon() {
            use std::arch::aarch64::*;
            let (quarters, wanted): ([uint8x16_t; 4], _) = (cast(*block), cast([byte; 16]));
            // Each match becomes its own bit of a byte, and three rounds of sums join eight of those.
            let bits = cast([0x8040_2010_0804_0201_u64; 2]);
            // SAFETY: a `Cpu` has NEON only if the processor does.
            return Some(unsafe {
                let found = |at: usize| vandq_u8(vceqq_u8(quarters[at], wanted), bits);
                let fours = vpaddq_u8(vpaddq_u8(found(0), found(1)), vpaddq_u8(found(2), found(3)));
                cast(vget_low_u8(vpaddq_u8(fours, fours)))
            });
        }
        let _ = (byte, block);
        None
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
