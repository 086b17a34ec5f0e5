/* The arithmetic on rows of amplitudes. Like vertices.h this is the only copy, and it needs what
 * that does. */
#ifndef FPE_ME_BACKENDS_KERNELS_ROWS_H
#define FPE_ME_BACKENDS_KERNELS_ROWS_H

/* Runs `statement` with `name` a constant that equals `count`, a power of two up to 16. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared */
#define WITH_CONSTANT(count, name, statement)                                                      \
  do {                                                                                             \
    if ((count) == 1) {                                                                            \
      enum { name = 1 };                                                                           \
      statement;                                                                                   \
    } else if ((count) == 2) {                                                                     \
      enum { name = 2 };                                                                           \
      statement;                                                                                   \
    } else if ((count) == 4) {                                                                     \
      enum { name = 4 };                                                                           \
      statement;                                                                                   \
    } else if ((count) == 8) {                                                                     \
      enum { name = 8 };                                                                           \
      statement;                                                                                   \
    } else {                                                                                       \
      enum { name = 16 };                                                                          \
      statement;                                                                                   \
    }                                                                                              \
  } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The Walsh-Hadamard transform, in place. `count` is a power of two. */
KERNEL_INLINE void hadamard(real *x, int count) {
  UNROLLED for (int apart = 1; apart < count; apart *= 2) {
    UNROLLED for (int i = 0; i < count; i++) {
      if (i & apart)
        continue;
      real sum = x[i] + x[i + apart];
      x[i + apart] = x[i] - x[i + apart];
      x[i] = sum;
    }
  }
}

KERNEL_INLINE int bits_in(int corner) {
  return (corner & 1) + (corner >> 1 & 1) + (corner >> 2 & 1) + (corner >> 3);
}

/* A rotation is that transform of the amplitudes, each times -i for every bit of its corner. So it
 * falls into two `half`s of real numbers, which need half the registers. This is the part of each
 * amplitude, real or imaginary, that a half reads and writes. */
KERNEL_INLINE int rotated_part(int corner, int half) {
  return (bits_in(corner) + half) & 1;
}

/* An odd corner gets its parts exchanged. Reversing the second half's inputs also negates that one
 * there, which makes the exchange a factor of i. */
KERNEL_INLINE void rotate(real *x, int corners, int half) {
  real z[MAX_MIXED_ROWS];
  UNROLLED for (int k = 0; k < corners; k++) {
    z[half ? corners - 1 - k : k] = (bits_in(k) + half) & 2 ? -x[k] : x[k];
  }
  hadamard(z, corners);
  UNROLLED for (int k = 0; k < corners; k++) x[k] = z[k];
}

#endif
