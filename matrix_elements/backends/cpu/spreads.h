/* Moves one event's slots to and from the lanes of registers. Part of bundle_loops.h. */
#ifndef FPE_ME_BACKENDS_CPU_SPREADS_H
#define FPE_ME_BACKENDS_CPU_SPREADS_H

#include "matrix_elements/backends/cpu/kernel.h"
#include "matrix_elements/backends/cpu/loops.h"
#include "matrix_elements/backends/cpu/transposes.h"
#include "matrix_elements/backends/kernels/term.h"

/* Passed by value, so that it stays in registers. */
typedef struct event_memory {
  double *slots;
  const int32_t *offsets;
  const double *numbers;
} event_memory;

#if KERNEL_BYTES == 64
KERNEL_INLINE void pieces_load(real *to, int count, const double *first, const int32_t *pattern,
                               bool has_four) {
  const __m512i indices = _mm512_load_si512(pattern);
  const int32_t *starts = pattern + sizeof indices / sizeof *pattern;
  UNROLLED for (int i = 0; i < count; i += PIECE_SLOTS) {
    const __m512d low = load_halves(first + i, first + i + starts[1]);
    const __m512d high = has_four ? load_halves(first + i + starts[2], first + i + starts[3]) : low;
    UNROLLED for (int k = 0; k < PIECE_SLOTS; k++) {
      if (i + k < count)
        to[i + k] = has_four ? _mm512_permutex2var_pd(low, indices + k, high)
                             : _mm512_permutexvar_pd(indices + k, low);
    }
  }
}
#else
/* It reads an even number of slots. */
KERNEL_INLINE void pieces_load(real *to, int count, const double *first, const int32_t *pattern,
                               bool is_in_pairs) {
  const double *other = first + pattern[3];
  UNROLLED for (int i = 0; i < count; i += 2) {
    const __m256d x = is_in_pairs ? load_halves(first + i, other + i)
                                  : _mm256_broadcast_pd((const __m128d *)(first + i));
    const __m256d y = is_in_pairs ? x : _mm256_broadcast_pd((const __m128d *)(other + i));
    to[i] = _mm256_unpacklo_pd(x, y);
    if (i + 1 < count)
      to[i + 1] = _mm256_unpackhi_pd(x, y);
  }
}
#endif

KERNEL_INLINE void pattern_load(real *to, int count, const double *first, sharing kind,
                                const int32_t *pattern) {
  if (kind == SHARES_ALL) {
    UNROLLED for (int i = 0; i < count; i++) to[i] = real_of(first[i]);
  } else if (kind == SHARES_TWO_PIECES) {
    pieces_load(to, count, first, pattern, false);
  } else if (kind == SHARES_FOUR_PIECES) {
    pieces_load(to, count, first, pattern, true);
  } else {
    lanes_load(to, count, first, pattern);
  }
}

KERNEL_INLINE void spread_load(event_memory e, real *to, int count, spread from, size_t further) {
  pattern_load(to, count, e.slots + from.first + further, from.sharing, e.offsets + from.pattern);
}

KERNEL_INLINE void spread_store(event_memory e, const real *from, int count, spread to,
                                size_t further) {
  lanes_store(from, count, e.slots + to.first + further, e.offsets + to.pattern);
}

#endif
