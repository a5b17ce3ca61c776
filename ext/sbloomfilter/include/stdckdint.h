/* Ruby's headers include this if the compiler that built Ruby had it, and libclang before 18 does not.
   The folder is searched last, so it never hides the real one. */
#define ckd_add(result, a, b) __builtin_add_overflow((a), (b), (result))
#define ckd_sub(result, a, b) __builtin_sub_overflow((a), (b), (result))
#define ckd_mul(result, a, b) __builtin_mul_overflow((a), (b), (result))
