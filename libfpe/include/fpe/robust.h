/* fpe/robust.h: floating-point tests and guards that survive the optimiser.
 *
 * One header for C99, C++ and CUDA (nvcc and NVRTC). It keeps no state, so every function is safe
 * in threads and signal handlers. As in <math.h>, a function for float ends in `f`, and the tests
 * are macros that take either type. Names that end in `_` are private.
 *
 * Tests. They read bytes, so they hold under -ffast-math and never raise an exception:
 *
 *   fpe_isnan(x)  fpe_isinf(x)  fpe_isfinite(x)      1 or 0
 *   fpe_same_bits(x, y)                              1 if x is exactly y: finds a NaN sentinel
 *   fpe_to_bits[f](x)  fpe_from_bits[f](bits)        the IEEE 754 encoding, and back
 *
 * Guards. The operation runs where it is written, on the given values and on no others, and is
 * correctly rounded whatever the flags. An overflow or a signalling NaN is a real fault, and still
 * raises its exception:
 *
 *   fpe_safe_div[f](a, b, fallback)                  a / b, or fallback where b is zero
 *   fpe_safe_sqrt[f](x)                              the root, or 0 where x is negative
 *   fpe_choose[f](cumulative, count, random)         see below
 *
 * fpe_choose takes the running sums of `count` weights that are not negative, and `random` in
 * [0, 1]. It returns the first i with cumulative[i] / total > random, where total is the last sum;
 * for random = 1, the last i that has weight. It returns FPE_NO_CHOICE if there is nothing to
 * choose from: count < 1, or a total that is zero, negative, infinite or NaN.
 *
 * A guard keeps the compiler from vectorising the loop around it. These forms do n lanes with the
 * widest registers of the target. Arrays need no special alignment, and `out` may be an input:
 *
 *   fpe_safe_div_lanes[f](out, a, b, fallback, n)    fallback is one number for all lanes
 *   fpe_safe_sqrt_lanes[f](out, x, n)
 *   fpe_choose_lanes[f](index, cumulative, count, random, n)
 *                                                    sum i of lane e is cumulative[i * n + e]
 *
 * With GCC and clang, the same for any vector_size type of float or double:
 *
 *   q = FPE_VECTOR_SAFE_DIV(a, b, fallback)          fallback is a scalar
 *   r = FPE_VECTOR_SAFE_SQRT(x)
 *   FPE_VECTOR_CHOOSE(index, cumulative, count, random)    int index[lanes]; vector cumulative[]
 *
 * To guard code of your own:
 *
 *   FPE_BARRIER(variable)    A statement, for any floating-point scalar or vector. The value stays
 *                            the same, but the compiler cannot compute with it before this point.
 *
 * The barrier takes no instruction with GCC and clang on x86-64 and AArch64, and in CUDA device
 * code. Elsewhere, or with FPE_ROBUST_VOLATILE defined, it is a volatile store and load, the lane
 * forms go one lane at a time, and the square root is <math.h>'s.
 */
#ifndef FPE_ROBUST_H
#define FPE_ROBUST_H

#define FPE_NO_CHOICE (-1)

/* ---- The compiler ---------------------------------------------------------------------------- */

#ifndef __CUDACC_RTC__ /* NVRTC has no headers, and has size_t and memcpy built in. */
#include <stddef.h>
#include <string.h>
#endif

#if defined(__CUDACC_RTC__)
#define FPE_INLINE_ static __device__ __forceinline__
#elif defined(__CUDACC__)
#define FPE_INLINE_ static __host__ __device__ __forceinline__
#elif defined(__GNUC__)
#define FPE_INLINE_ static inline __attribute__((always_inline, unused))
#else
#define FPE_INLINE_ static inline
#endif

#if defined(__GNUC__) && !defined(__CUDACC__) /* The builtin holds under -fno-builtin too. */
#define FPE_COPY_ __builtin_memcpy
#else
#define FPE_COPY_ memcpy
#endif

/* ---- The processor ---------------------------------------------------------------------------
 *
 * FPE_PIN_(form, type, x)           the barrier for one register
 * FPE_HIDE_(type, bits)             hides that an integer came from a floating-point value
 * FPE_DIVIDE_(form, type, a, b)     a /= b, here and exactly
 * FPE_ROOT_(form, type, x)          x = sqrt(x), here and exactly
 * FPE_WIDTHS_(DO, ...)              DO(bytes, ...) for each width of vector, the widest first
 *
 * `form` is x86's suffix: ss and sd for one float or double, ps and pd for a vector of them.
 * Division and root are written as instructions because -ffast-math otherwise replaces them with
 * reciprocal estimates, which compute 0 * inf on small operands. */

#if defined(__CUDA_ARCH__) && !defined(FPE_ROBUST_VOLATILE)

#define FPE_PIN_ss(x) asm volatile("" : "+f"(x))
#define FPE_PIN_sd(x) asm volatile("" : "+d"(x))
#define FPE_PIN_(form, type, x) FPE_PIN_##form(x)
#define FPE_HIDE_(type, bits) (void)0 /* nvcc never assumes that values are finite. */
#define FPE_DIVIDE_ss __fdiv_rn
#define FPE_DIVIDE_sd __ddiv_rn
#define FPE_DIVIDE_(form, type, a, b) a = FPE_DIVIDE_##form(a, b)
#define FPE_ROOT_ss __fsqrt_rn
#define FPE_ROOT_sd __dsqrt_rn
#define FPE_ROOT_(form, type, x) x = FPE_ROOT_##form(x)
#define FPE_WIDTHS_(DO, ...)

#elif defined(__GNUC__) && defined(__x86_64__) && !defined(FPE_ROBUST_VOLATILE)

#ifdef __AVX512VL__
#define FPE_REGISTER_ "v"
#else
#define FPE_REGISTER_ "x"
#endif
#define FPE_PIN_(form, type, x) __asm__ __volatile__("" : "+" FPE_REGISTER_(x))
#define FPE_HIDE_(type, bits) __asm__("" : "+r"(bits))
#ifdef __AVX__
#define FPE_DIVIDE_(form, type, a, b)                                                              \
  __asm__ __volatile__("vdiv" #form " {%2, %1, %0|%0, %1, %2}"                                     \
                       : "=" FPE_REGISTER_(a)                                                      \
                       : FPE_REGISTER_(a), FPE_REGISTER_(b))
#define FPE_ROOT_ss "vsqrtss %0, %0, %0"
#define FPE_ROOT_sd "vsqrtsd %0, %0, %0"
#define FPE_ROOT_ps "vsqrtps %0, %0"
#define FPE_ROOT_pd "vsqrtpd %0, %0"
#define FPE_ROOT_(form, type, x) __asm__ __volatile__(FPE_ROOT_##form : "+" FPE_REGISTER_(x))
#else
#define FPE_DIVIDE_(form, type, a, b)                                                              \
  __asm__ __volatile__("div" #form " {%1, %0|%0, %1}" : "+x"(a) : "x"(b))
#define FPE_ROOT_(form, type, x) __asm__ __volatile__("sqrt" #form " %0, %0" : "+x"(x))
#endif
#if defined(__AVX512F__)
#define FPE_WIDTHS_(DO, ...) DO(64, __VA_ARGS__) DO(32, __VA_ARGS__) DO(16, __VA_ARGS__)
#elif defined(__AVX__)
#define FPE_WIDTHS_(DO, ...) DO(32, __VA_ARGS__) DO(16, __VA_ARGS__)
#else
#define FPE_WIDTHS_(DO, ...) DO(16, __VA_ARGS__)
#endif

#elif defined(__GNUC__) && defined(__aarch64__) && !defined(FPE_ROBUST_VOLATILE)

#define FPE_OPERAND_ss(n) "%s" #n
#define FPE_OPERAND_sd(n) "%d" #n
#define FPE_OPERAND_ps(n) "%" #n ".4s"
#define FPE_OPERAND_pd(n) "%" #n ".2d"
#define FPE_PIN_(form, type, x) __asm__ __volatile__("" : "+w"(x))
#define FPE_HIDE_(type, bits) __asm__("" : "+r"(bits))
#define FPE_DIVIDE_(form, type, a, b)                                                              \
  __asm__ __volatile__(                                                                            \
      "fdiv " FPE_OPERAND_##form(0) "," FPE_OPERAND_##form(1) "," FPE_OPERAND_##form(2)            \
      : "=w"(a)                                                                                    \
      : "w"(a), "w"(b))
#define FPE_ROOT_(form, type, x)                                                                   \
  __asm__ __volatile__("fsqrt " FPE_OPERAND_##form(0) "," FPE_OPERAND_##form(0) : "+w"(x))
#define FPE_WIDTHS_(DO, ...) DO(16, __VA_ARGS__)

#else

#ifndef __CUDACC_RTC__
#include <math.h>
#endif
#define FPE_HIDE_(type, x)                                                                         \
  do {                                                                                             \
    volatile type fpe_stored_ = x;                                                                 \
    x = fpe_stored_;                                                                               \
  } while (0)
#define FPE_PIN_(form, type, x) FPE_HIDE_(type, x)
/* The result is pinned as well, or two of them could share a vector that has spare lanes. */
#define FPE_DIVIDE_(form, type, a, b)                                                              \
  do {                                                                                             \
    FPE_HIDE_(type, b);                                                                            \
    a /= b;                                                                                        \
    FPE_HIDE_(type, a);                                                                            \
  } while (0)
/* In double, for which there is no estimate. Rounding that to float is still correct. */
#define FPE_ROOT_(form, type, x)                                                                   \
  do {                                                                                             \
    volatile double fpe_wide_;                                                                     \
    FPE_HIDE_(type, x);                                                                            \
    fpe_wide_ = (double)x;                                                                         \
    fpe_wide_ = sqrt(fpe_wide_);                                                                   \
    x = (type)fpe_wide_;                                                                           \
  } while (0)
#define FPE_WIDTHS_(DO, ...)

#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters below name types. */

/* ---- The barrier ----------------------------------------------------------------------------- */

#define FPE_PIN_PIECES_(form, type)                                                                \
  for (; size - done >= sizeof(type); done += sizeof(type)) {                                      \
    type piece;                                                                                    \
    FPE_COPY_(&piece, (char *)value + done, sizeof piece);                                         \
    FPE_PIN_(form, type, piece);                                                                   \
    FPE_COPY_((char *)value + done, &piece, sizeof piece);                                         \
  }
#define FPE_PIN_VECTORS_(bytes, form)                                                              \
  {                                                                                                \
    typedef double reals __attribute__((vector_size(bytes)));                                      \
    FPE_PIN_PIECES_(form, reals)                                                                   \
  }

/* The size is a constant, so one step of one loop is left, and its copies are no instructions. */
FPE_INLINE_ void fpe_barrier_(void *value, size_t size) {
  size_t done = 0;
  FPE_WIDTHS_(FPE_PIN_VECTORS_, pd)
  FPE_PIN_PIECES_(sd, double)
  FPE_PIN_PIECES_(ss, float)
}

#define FPE_BARRIER(variable) fpe_barrier_(&(variable), sizeof(variable))

/* ---- Scalars ---------------------------------------------------------------------------------
 *
 * `f` is the suffix of the names. `word` is the signed integer of the same size, in which order the
 * encodings run: -0 ... -inf, negative NaNs, +0 ... +inf, positive NaNs. `infinity` encodes +inf,
 * `minus_infinity` -inf, and `magnitude` is all bits but the sign. */

#define FPE_DEFINE_SCALAR_(f, real, word, form, infinity, minus_infinity, magnitude)               \
  FPE_INLINE_ unsigned word fpe_to_bits##f(real x) {                                               \
    unsigned word bits;                                                                            \
    FPE_COPY_(&bits, &x, sizeof bits);                                                             \
    FPE_HIDE_(unsigned word, bits);                                                                \
    return bits;                                                                                   \
  }                                                                                                \
  FPE_INLINE_ real fpe_from_bits##f(unsigned word bits) {                                          \
    real x;                                                                                        \
    FPE_HIDE_(unsigned word, bits);                                                                \
    FPE_COPY_(&x, &bits, sizeof x);                                                                \
    return x;                                                                                      \
  }                                                                                                \
  FPE_INLINE_ int fpe_isnan##f##_(real x) {                                                        \
    return (fpe_to_bits##f(x) & magnitude) > infinity;                                             \
  }                                                                                                \
  FPE_INLINE_ int fpe_isinf##f##_(real x) {                                                        \
    return (fpe_to_bits##f(x) & magnitude) == infinity;                                            \
  }                                                                                                \
  FPE_INLINE_ int fpe_isfinite##f##_(real x) {                                                     \
    return (fpe_to_bits##f(x) & magnitude) < infinity;                                             \
  }                                                                                                \
  /* Bits rule out a NaN. The comparison knows whether the processor reads subnormals as zero. */  \
  FPE_INLINE_ int fpe_iszero##f##_(real x) {                                                       \
    if (fpe_to_bits##f(x) & infinity)                                                              \
      return 0;                                                                                    \
    FPE_PIN_(form, real, x);                                                                       \
    return x == 0;                                                                                 \
  }                                                                                                \
  FPE_INLINE_ real fpe_safe_div##f(real a, real b, real fallback) {                                \
    if (fpe_iszero##f##_(b))                                                                       \
      return fallback;                                                                             \
    FPE_DIVIDE_(form, real, a, b);                                                                 \
    return a;                                                                                      \
  }                                                                                                \
  FPE_INLINE_ real fpe_safe_sqrt##f(real x) {                                                      \
    if ((word)fpe_to_bits##f(x) <= minus_infinity)                                                 \
      return 0;                                                                                    \
    FPE_ROOT_(form, real, x);                                                                      \
    return x;                                                                                      \
  }                                                                                                \
  FPE_INLINE_ int fpe_choose##f##_(const real *cumulative, int count, real random,                 \
                                   size_t stride) {                                                \
    real total;                                                                                    \
    int i;                                                                                         \
    if (count < 1)                                                                                 \
      return FPE_NO_CHOICE;                                                                        \
    total = cumulative[(size_t)(count - 1) * stride];                                              \
    if (fpe_to_bits##f(total) >= infinity || fpe_iszero##f##_(total))                              \
      return FPE_NO_CHOICE;                                                                        \
    for (i = 0; i < count - 1; i++) {                                                              \
      real share = cumulative[(size_t)i * stride];                                                 \
      FPE_DIVIDE_(form, real, share, total);                                                       \
      if (share > random || share >= 1)                                                            \
        break;                                                                                     \
    }                                                                                              \
    return i;                                                                                      \
  }                                                                                                \
  FPE_INLINE_ int fpe_choose##f(const real *cumulative, int count, real random) {                  \
    return fpe_choose##f##_(cumulative, count, random, 1);                                         \
  }

/* ---- Lanes -----------------------------------------------------------------------------------
 *
 * Each step takes whole registers while they fit, and leaves the rest to the next narrower one.
 * A lane that must not be computed is given harmless operands, so no lane is ever stale. */

#define FPE_VECTOR_TYPES_(bytes, real, word)                                                       \
  typedef real reals __attribute__((vector_size(bytes)));                                          \
  typedef word words __attribute__((vector_size(bytes)));                                          \
  const words zeros = {0}
#define FPE_SELECT_(mask, yes, no) (((mask) & (words)(yes)) | (~(mask) & (words)(no)))

#define FPE_DIV_STEP_(bytes, real, word, form)                                                     \
  for (; e < n - n % (bytes / sizeof(real)); e += bytes / sizeof(real)) {                          \
    FPE_VECTOR_TYPES_(bytes, real, word);                                                          \
    reals top, bottom;                                                                             \
    words live;                                                                                    \
    FPE_COPY_(&top, a + e, bytes);                                                                 \
    FPE_COPY_(&bottom, b + e, bytes);                                                              \
    FPE_PIN_(form, reals, bottom);                                                                 \
    live = (words)(bottom != 0);                                                                   \
    top = (reals)(live & (words)top);                                                              \
    bottom = (reals)FPE_SELECT_(live, bottom, (reals)zeros + 1);                                   \
    FPE_DIVIDE_(form, reals, top, bottom);                                                         \
    top = (reals)FPE_SELECT_(live, top, zeros + fallback_bits);                                    \
    FPE_COPY_(out + e, &top, bytes);                                                               \
  }

#define FPE_SQRT_STEP_(bytes, real, word, form, minus_infinity)                                    \
  for (; e < n - n % (bytes / sizeof(real)); e += bytes / sizeof(real)) {                          \
    FPE_VECTOR_TYPES_(bytes, real, word);                                                          \
    reals root;                                                                                    \
    FPE_COPY_(&root, x + e, bytes);                                                                \
    FPE_PIN_(form, reals, root);                                                                   \
    root = (reals)((words)((words)root > zeros + minus_infinity) & (words)root);                   \
    FPE_ROOT_(form, reals, root);                                                                  \
    FPE_COPY_(out + e, &root, bytes);                                                              \
  }

#define FPE_CHOOSE_STEP_(bytes, real, word, form, infinity)                                        \
  for (; count > 0 && e < n - n % (bytes / sizeof(real)); e += bytes / sizeof(real)) {             \
    FPE_VECTOR_TYPES_(bytes, real, word);                                                          \
    reals total, roll, share;                                                                      \
    words live, chosen = zeros + (count - 1);                                                      \
    size_t lane;                                                                                   \
    int i;                                                                                         \
    FPE_COPY_(&total, cumulative + (size_t)(count - 1) * n + e, bytes);                            \
    FPE_COPY_(&roll, random + e, bytes);                                                           \
    FPE_PIN_(form, reals, total);                                                                  \
    live = (words)((words)total > 0) & (words)((words)total < infinity);                           \
    total = (reals)(live & (words)total);                                                          \
    roll = (reals)(live & (words)roll);                                                            \
    FPE_PIN_(form, reals, total);                                                                  \
    FPE_PIN_(form, reals, roll);                                                                   \
    live = (words)(total != 0);                                                                    \
    total = (reals)FPE_SELECT_(live, total, (reals)zeros + 1);                                     \
    for (i = count - 2; i >= 0; i--) {                                                             \
      FPE_COPY_(&share, cumulative + (size_t)i * n + e, bytes);                                    \
      share = (reals)(live & (words)share);                                                        \
      FPE_DIVIDE_(form, reals, share, total);                                                      \
      chosen = FPE_SELECT_((words)((share > roll) | (share >= 1)), zeros + i, chosen);             \
    }                                                                                              \
    chosen = FPE_SELECT_(live, chosen, zeros + FPE_NO_CHOICE);                                     \
    for (lane = 0; lane < bytes / sizeof(real); lane++)                                            \
      index[e + lane] = (int)chosen[lane];                                                         \
  }

#define FPE_DEFINE_LANES_(f, real, word, form, infinity, minus_infinity)                           \
  FPE_INLINE_ void fpe_safe_div_lanes##f(real *out, const real *a, const real *b, real fallback,   \
                                         size_t n) {                                               \
    size_t e = 0;                                                                                  \
    word fallback_bits;                                                                            \
    FPE_COPY_(&fallback_bits, &fallback, sizeof fallback);                                         \
    FPE_WIDTHS_(FPE_DIV_STEP_, real, word, form)                                                   \
    for (; e < n; e++)                                                                             \
      out[e] = fpe_safe_div##f(a[e], b[e], fallback);                                              \
  }                                                                                                \
  FPE_INLINE_ void fpe_safe_sqrt_lanes##f(real *out, const real *x, size_t n) {                    \
    size_t e = 0;                                                                                  \
    FPE_WIDTHS_(FPE_SQRT_STEP_, real, word, form, minus_infinity)                                  \
    for (; e < n; e++)                                                                             \
      out[e] = fpe_safe_sqrt##f(x[e]);                                                             \
  }                                                                                                \
  FPE_INLINE_ void fpe_choose_lanes##f(int *index, const real *cumulative, int count,              \
                                       const real *random, size_t n) {                             \
    size_t e = 0;                                                                                  \
    FPE_WIDTHS_(FPE_CHOOSE_STEP_, real, word, form, infinity)                                      \
    for (; e < n; e++)                                                                             \
      index[e] = fpe_choose##f##_(cumulative + e, count, random[e], n);                            \
  }

/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
FPE_DEFINE_SCALAR_(f, float, int, ss, 0x7f800000, -0x00800000, 0x7fffffff)
FPE_DEFINE_LANES_(f, float, int, ps, 0x7f800000, -0x00800000)
FPE_DEFINE_SCALAR_(, double, long long, sd, 0x7ff0000000000000, -0x0010000000000000,
                   0x7fffffffffffffff)
FPE_DEFINE_LANES_(, double, long long, pd, 0x7ff0000000000000, -0x0010000000000000)
/* clang-format on */

/* ---- Either type ----------------------------------------------------------------------------- */

/* Converting a float would trap on a signalling NaN. A wider type does not compile. */
#define FPE_IS_FLOAT_(x) (sizeof(char[sizeof(x) <= 8 ? (int)sizeof(x) : -1]) == 4)
#define FPE_EITHER_(x, for_float, for_double)                                                      \
  (FPE_IS_FLOAT_(x) ? for_float((float)(x)) : for_double((double)(x)))

#define fpe_isnan(x) FPE_EITHER_(x, fpe_isnanf_, fpe_isnan_)
#define fpe_isinf(x) FPE_EITHER_(x, fpe_isinff_, fpe_isinf_)
#define fpe_isfinite(x) FPE_EITHER_(x, fpe_isfinitef_, fpe_isfinite_)
#define fpe_same_bits(x, y)                                                                        \
  (sizeof(char[sizeof(x) == sizeof(y) ? 1 : -1]) &&                                                \
   FPE_EITHER_(x, fpe_to_bitsf, fpe_to_bits) == FPE_EITHER_(y, fpe_to_bitsf, fpe_to_bits))

#ifdef __GNUC__

#define FPE_LANE_COUNT_(vector) (sizeof(vector) / sizeof((vector)[0]))
#define FPE_LANES_OF_(real, pointer) ((real *)(void *)(pointer))
#define FPE_CONST_LANES_OF_(real, pointer) ((const real *)(const void *)(pointer))

#define FPE_VECTOR_SAFE_DIV(a, b, fallback)                                                        \
  __extension__({                                                                                  \
    __typeof__((a) / (b)) fpe_pair_[2] = {a, b};                                                   \
    if (FPE_IS_FLOAT_(fpe_pair_[0][0]))                                                            \
      fpe_safe_div_lanesf(FPE_LANES_OF_(float, fpe_pair_), FPE_LANES_OF_(float, fpe_pair_),        \
                          FPE_LANES_OF_(float, fpe_pair_ + 1), (float)(fallback),                  \
                          FPE_LANE_COUNT_(fpe_pair_[0]));                                          \
    else                                                                                           \
      fpe_safe_div_lanes(FPE_LANES_OF_(double, fpe_pair_), FPE_LANES_OF_(double, fpe_pair_),       \
                         FPE_LANES_OF_(double, fpe_pair_ + 1), (double)(fallback),                 \
                         FPE_LANE_COUNT_(fpe_pair_[0]));                                           \
    fpe_pair_[0];                                                                                  \
  })

#define FPE_VECTOR_SAFE_SQRT(x)                                                                    \
  __extension__({                                                                                  \
    __typeof__((x) + 0) fpe_root_ = (x);                                                           \
    if (FPE_IS_FLOAT_(fpe_root_[0]))                                                               \
      fpe_safe_sqrt_lanesf(FPE_LANES_OF_(float, &fpe_root_), FPE_LANES_OF_(float, &fpe_root_),     \
                           FPE_LANE_COUNT_(fpe_root_));                                            \
    else                                                                                           \
      fpe_safe_sqrt_lanes(FPE_LANES_OF_(double, &fpe_root_), FPE_LANES_OF_(double, &fpe_root_),    \
                          FPE_LANE_COUNT_(fpe_root_));                                             \
    fpe_root_;                                                                                     \
  })

#define FPE_VECTOR_CHOOSE(index, cumulative, count, random)                                        \
  do {                                                                                             \
    __typeof__((cumulative)[0] + 0) fpe_roll_ = (random);                                          \
    if (FPE_IS_FLOAT_(fpe_roll_[0]))                                                               \
      fpe_choose_lanesf(index, FPE_CONST_LANES_OF_(float, cumulative), count,                      \
                        FPE_LANES_OF_(float, &fpe_roll_), FPE_LANE_COUNT_(fpe_roll_));             \
    else                                                                                           \
      fpe_choose_lanes(index, FPE_CONST_LANES_OF_(double, cumulative), count,                      \
                       FPE_LANES_OF_(double, &fpe_roll_), FPE_LANE_COUNT_(fpe_roll_));             \
  } while (0)

#endif

#endif
