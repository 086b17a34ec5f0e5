/* Moves doubles between the lanes of registers and a place in memory for each lane. Part of
 * kernel.c.
 *
 * A `wide` is one register of doubles, at any precision of the kernel. Whole pieces are loaded and
 * then shuffled, which is several times as fast as a gather instruction. */
#ifndef FPE_ME_BACKENDS_CPU_TRANSPOSES_H
#define FPE_ME_BACKENDS_CPU_TRANSPOSES_H

#include "matrix_elements/backends/cpu/simd.h"

#if KERNEL_BYTES
enum { WIDE_LANES = KERNEL_BYTES / sizeof(double) };
typedef double wide __attribute__((vector_size(KERNEL_BYTES)));
typedef long long wide_bits __attribute__((vector_size(KERNEL_BYTES)));
#define wide_to_bits(x) ((wide_bits)(x))
#define wide_from_bits(x) ((wide)(x))
#define bits_greater(a, b) ((wide_bits)((a) > (b)))
#else /* precision.h has the rest */
enum { WIDE_LANES = 1 };
#endif

/* Lane i's place is first + offsets[i]. */
#define AT(i) (first + offsets[i])

KERNEL_INLINE void load_one(wide *to, const double *first, const int32_t *offsets) {
  wide x = {0};
  UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) LANE(x, lane) = *AT(lane);
  *to = x;
}

KERNEL_INLINE void store_one(const wide *from, double *first, const int32_t *offsets) {
  UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) * AT(lane) = LANE(*from, lane);
}

#if KERNEL_BYTES == 64

#define halves_max(a, b) ((wide_bits)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))

KERNEL_INLINE void load_two(wide *to, const double *first, const int32_t *offsets) {
  __m512d x[2];
  UNROLLED for (int i = 0; i < 2; i++) {
    x[i] = _mm512_broadcast_f64x2(_mm_loadu_pd(AT(i)));
    x[i] = _mm512_mask_broadcast_f64x2(x[i], 0x0c, _mm_loadu_pd(AT(i + 2)));
    x[i] = _mm512_mask_broadcast_f64x2(x[i], 0x30, _mm_loadu_pd(AT(i + 4)));
    x[i] = _mm512_mask_broadcast_f64x2(x[i], 0xc0, _mm_loadu_pd(AT(i + 6)));
  }
  to[0] = _mm512_unpacklo_pd(x[0], x[1]);
  to[1] = _mm512_unpackhi_pd(x[0], x[1]);
}

KERNEL_INLINE void store_two(const wide *from, double *first, const int32_t *offsets) {
  const __m512d x[2] = {_mm512_unpacklo_pd(from[0], from[1]), _mm512_unpackhi_pd(from[0], from[1])};
  UNROLLED for (int i = 0; i < 2; i++) {
    _mm_storeu_pd(AT(i), _mm512_castpd512_pd128(x[i]));
    _mm_storeu_pd(AT(i + 2), _mm512_extractf64x2_pd(x[i], 1));
    _mm_storeu_pd(AT(i + 4), _mm512_extractf64x2_pd(x[i], 2));
    _mm_storeu_pd(AT(i + 6), _mm512_extractf64x2_pd(x[i], 3));
  }
}

KERNEL_INLINE __m512d load_halves(const double *low, const double *high) {
  return _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd(low)), _mm256_loadu_pd(high), 1);
}

KERNEL_INLINE void load_four(wide *to, const double *first, const int32_t *offsets) {
  const __m512d x[4] = {load_halves(AT(0), AT(2)), load_halves(AT(1), AT(3)),
                        load_halves(AT(4), AT(6)), load_halves(AT(5), AT(7))};
  const __m512d even[2] = {_mm512_unpacklo_pd(x[0], x[1]), _mm512_unpacklo_pd(x[2], x[3])};
  const __m512d odd[2] = {_mm512_unpackhi_pd(x[0], x[1]), _mm512_unpackhi_pd(x[2], x[3])};
  to[0] = _mm512_shuffle_f64x2(even[0], even[1], 0x88);
  to[1] = _mm512_shuffle_f64x2(odd[0], odd[1], 0x88);
  to[2] = _mm512_shuffle_f64x2(even[0], even[1], 0xdd);
  to[3] = _mm512_shuffle_f64x2(odd[0], odd[1], 0xdd);
}

KERNEL_INLINE void store_four(const wide *from, double *first, const int32_t *offsets) {
  const __m512d fronts[2] = {_mm512_unpacklo_pd(from[0], from[1]),
                             _mm512_unpackhi_pd(from[0], from[1])};
  const __m512d backs[2] = {_mm512_unpacklo_pd(from[2], from[3]),
                            _mm512_unpackhi_pd(from[2], from[3])};
  UNROLLED for (int i = 0; i < 4; i++) {
    const __m512i order = _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11) + 2LL * (i & 2);
    const __m512d x = _mm512_permutex2var_pd(fronts[i & 1], order, backs[i & 1]);
    _mm256_storeu_pd(AT(i + (i & 2)), _mm512_castpd512_pd256(x));
    _mm256_storeu_pd(AT(i + (i & 2) + 2), _mm512_extractf64x4_pd(x, 1));
  }
}

#else

#if KERNEL_BYTES == 32

#define halves_max(a, b) ((wide_bits)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))

KERNEL_INLINE __m256d load_halves(const double *low, const double *high) {
  return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(low)), _mm_loadu_pd(high), 1);
}

KERNEL_INLINE void load_two(wide *to, const double *first, const int32_t *offsets) {
  const __m256d x[2] = {load_halves(AT(0), AT(2)), load_halves(AT(1), AT(3))};
  to[0] = _mm256_unpacklo_pd(x[0], x[1]);
  to[1] = _mm256_unpackhi_pd(x[0], x[1]);
}

KERNEL_INLINE void store_two(const wide *from, double *first, const int32_t *offsets) {
  const __m256d x[2] = {_mm256_unpacklo_pd(from[0], from[1]), _mm256_unpackhi_pd(from[0], from[1])};
  UNROLLED for (int i = 0; i < 2; i++) {
    _mm_storeu_pd(AT(i), _mm256_castpd256_pd128(x[i]));
    _mm_storeu_pd(AT(i + 2), _mm256_extractf128_pd(x[i], 1));
  }
}

#else

KERNEL_INLINE void load_two(wide *to, const double *first, const int32_t *offsets) {
  UNROLLED for (int i = 0; i < 2; i++) load_one(to + i, first + i, offsets);
}

KERNEL_INLINE void store_two(const wide *from, double *first, const int32_t *offsets) {
  UNROLLED for (int i = 0; i < 2; i++) store_one(from + i, first + i, offsets);
}

#endif

KERNEL_INLINE void load_four(wide *to, const double *first, const int32_t *offsets) {
  UNROLLED for (int i = 0; i < 4; i += 2) load_two(to + i, first + i, offsets);
}

KERNEL_INLINE void store_four(const wide *from, double *first, const int32_t *offsets) {
  UNROLLED for (int i = 0; i < 4; i += 2) store_two(from + i, first + i, offsets);
}

#endif

#undef AT

/* `count` consecutive doubles for each lane, which must be a constant. */
KERNEL_INLINE void lanes_load(wide *to, int count, const double *first, const int32_t *offsets) {
  UNROLLED for (int i = 0; i + 4 <= count; i += 4) load_four(to + i, first + i, offsets);
  if (count & 2)
    load_two(to + (count & ~3), first + (count & ~3), offsets);
  if (count & 1)
    load_one(to + count - 1, first + count - 1, offsets);
}

KERNEL_INLINE void lanes_store(const wide *from, int count, double *first, const int32_t *offsets) {
  UNROLLED for (int i = 0; i + 4 <= count; i += 4) store_four(from + i, first + i, offsets);
  if (count & 2)
    store_two(from + (count & ~3), first + (count & ~3), offsets);
  if (count & 1)
    store_one(from + count - 1, first + count - 1, offsets);
}

#endif
