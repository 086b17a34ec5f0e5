/* A plan for one event at a time, whose SIMD lanes hold different items of that event.
 *
 * The workspace is plain doubles. A bundle is as many items as there are lanes, from tasks that
 * have the same kernels and do not depend on each other: the helicity states of one current, or of
 * the currents of several colour flows. */
#ifndef FPE_ME_BACKENDS_CPU_BUNDLES_H
#define FPE_ME_BACKENDS_CPU_BUNDLES_H

#include "matrix_elements/plan/plan.h"

enum { CACHE_LINE = 64 };

/* Lanes often share operands, and then take fewer shuffles to fill. A piece is four slots. */
typedef enum sharing {
  SHARES_NOTHING,
  SHARES_ALL,
  SHARES_TWO_PIECES,
  SHARES_FOUR_PIECES,
  /* With four lanes: the first two differ, and the others repeat them; or each is there twice. */
  SHARES_BY_TURNS = SHARES_TWO_PIECES,
  SHARES_IN_PAIRS = SHARES_FOUR_PIECES
} sharing;
enum { PIECE_SLOTS = 4, PIECE_LANES = 8 /* only these registers are filled from pieces */ };

/* A slot for each lane: lane i has first + offsets[pattern + i]. With pieces, those are where the
 * pieces start, and follow a register of 64-bit indices into them. */
typedef struct spread {
  uint32_t first;
  unsigned sharing : 2, pattern : 30;
} spread;

/* A term of each lane's item. One that needs more has it in the next: TRIPLE its two momenta, and
 * a state its mass and then its width. */
typedef struct bundle_term {
  spread a, b;
  uint32_t coefficients; /* where the lanes' start in `numbers` */
  uint8_t kernel, is_upper;
  uint16_t states; /* that a sum runs over */
} bundle_term;

/* MIX and SQUARE work on whole rows, and have an operation in place of terms. */
typedef struct bundle {
  spread out;
  union {
    uint32_t corners;    /* of a rotation, which has `width` of them: where their offsets start */
    uint32_t block_size; /* in bundles */
  };
  uint16_t term_count;
  uint8_t kernel, width;
} bundle;

/* See blocks.h. A block is listed as one bundle, with this for its kernel. */
enum { BUNDLE_IS_BLOCK = KERNEL_COLLECT + 1, BLOCK_SUMS = 256 /* registers, at most */ };

/* The product of a held and a passed state adds to the sum at the total of their two places. */
typedef struct block_state {
  spread from;
  uint32_t sum;
} block_state;

typedef struct block_term {
  double coefficient;
  uint32_t states;     /* where the held ones start, which the passed ones follow */
  uint32_t momenta[2]; /* of TRIPLE */
  uint16_t held_count, passed_count;
  uint8_t kernel, first_sum;
  bool holds_a;
} block_term;

typedef struct bundled_plan {
  /* The plan with its results at their places here. Its operations are those on whole rows, and
   * count slots by the register. */
  plan plan;
  const bundle *bundles; /* and one more, of no width */
  size_t count;
  const bundle_term *terms;
  const block_term *block_terms;
  const block_state *block_states;
  const int32_t *offsets;
  const double *numbers;
  const uint32_t *corners;
} bundled_plan;

/* Sets `*out` to NULL on failure. The result shares what it can with `p`, which must outlive it. */
fpe_me_code bundles_create(const plan *p, unsigned lanes, bundled_plan **out, fpe_me_error *error);
void bundles_destroy(bundled_plan *b);

#endif
