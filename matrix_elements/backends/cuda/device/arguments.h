/* What the host hands to a kernel. Both compile this file, so it includes nothing. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_ARGUMENTS_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_ARGUMENTS_H

enum {
  WARP_THREADS = 32,
  STRAIGHT_THREADS = 128,
  /* On one multiprocessor, in one to three blocks. It leaves each thread 80 registers. */
  TILED_THREADS = 768
};

/* What a kernel says of an event. The first two are also its fpe_me_status. */
enum { FLAG_OK, FLAG_RECOMPUTED, FLAG_TROUBLE, FLAG_NOT_FINITE };

/* ---- The tiled kernel's tables ----
 *
 * They let a thread fetch ahead. A run says where the first term and its lookup are, and each term
 * says where the next one's lookup is, so a term and its lookup always arrive together. */

/* What an item of a term needs to be told: a product's pair of states, with b's above a's, or where
 * a rotation or a collection puts its result. */
typedef unsigned short gpu_lookup;
enum { NO_LOOKUP = 0xffff };

/* A run, a term or a detail, as X(field, word, first bit, bits). NVRTC would give each of a
 * struct's bit fields a register of its own. */
typedef struct __attribute__((aligned(16))) gpu_record {
  unsigned words[4];
} gpu_record;

/* The items that one warp does at once, each a thread's work for each of the block's events. They
 * are consecutive items of tasks that are alike, whose terms follow each other. With KERNEL_ZERO,
 * an item is a cell of `width` slots, which becomes the sum of the terms. `lookups` is where the
 * items' lookups for their first terms start. */
/* clang-format off */
#define RUN_FIELDS(X)                                                                              \
  X(first_term, 0, 0, 24) X(kernel, 0, 24, 8)                                                      \
  X(lookups, 1, 0, 24) X(items, 1, 24, 8)                                                          \
  X(first_item, 2, 0, 16) X(task_items, 2, 16, 16)                                                 \
  X(task_terms, 3, 0, 16) X(width, 3, 16, 8)                                                       \
  X(has_only_products, 3, 24, 1) X(ends_level, 3, 25, 1)
/* clang-format on */

/* A flat_term in half the bytes. In a cell's terms but the last, `next` is where the next term's
 * lookups start, and elsewhere it is the address of the task's result. A pair has `a_bits` for a's
 * state. A rotation's `b` is where its corners start, and a square's is its number of rows. */
/* clang-format off */
#define TERM_FIELDS(X)                                                                             \
  X(a, 0, 0, 24) X(a_step, 0, 24, 8)                                                               \
  X(b, 1, 0, 24) X(b_step, 1, 24, 8)                                                               \
  X(next, 2, 0, 24) X(kernel, 2, 24, 7) X(is_upper, 2, 31, 1)                                      \
  X(detail, 3, 0, 24) X(a_bits, 3, 24, 8)
/* clang-format on */

/* What many terms have in common. The coefficient is the bits of a double, or in `low` those of a
 * float. A sum's `c` is its number of states. */
#define DETAIL_FIELDS(X) X(low, 0, 0, 32) X(high, 1, 0, 32) X(c, 2, 0, 32) X(d, 3, 0, 32)

#define FIELD_MOST(bits) (~0U >> (32 - (bits)))
#define FIELD_DECLARE(field, ...) unsigned field;
typedef struct gpu_run {
  RUN_FIELDS(FIELD_DECLARE)
} gpu_run;

typedef struct gpu_term {
  TERM_FIELDS(FIELD_DECLARE)
} gpu_term;

typedef struct gpu_detail {
  DETAIL_FIELDS(FIELD_DECLARE)
} gpu_detail;

/* ---- Arguments ---- */

/* The start of an event's shared memory. */
typedef struct __attribute__((aligned(16))) gpu_header {
  double factor, gs2;
  unsigned trouble;
} gpu_header;

/* An event_batch, with flags for its statuses. */
typedef struct gpu_batch {
  const double *momenta, *gs;
  const int *channels, *flow_channels;
  const double *helicity_random, *flow_random, *channel_random;
  double *values, *shares;
  int *helicities, *flows, *chosen_channels;
  unsigned char *statuses;
  unsigned long long momentum_stride, share_stride;
  int shift, gs_is_alpha_s;
} gpu_batch;

typedef struct gpu_shape {
  int legs, incoming, helicities, flows, channels;
} gpu_shape;

typedef struct gpu_arguments {
  gpu_batch batch;
  unsigned count;
  /* Lists of events, each after its length. Either may be null. */
  const unsigned *chosen; /* the only ones to evaluate, as a second try */
  unsigned *retries;      /* where to add those that need one */

  gpu_shape shape;
  int qcd;
  double mass_unit, default_gs, least_denominator;
  guard limits;
  const int *helicity_rows;
  const unsigned char *allowed_flows;
  const void *constants;        /* in the precision of the currents */
  const void *colour_constants; /* the same, in that of the colour sum */

  /* For the tiled kernel. */
  const gpu_record *runs; /* [round][warp], and an empty round after the last */
  const gpu_record *terms;
  const gpu_record *details;
  const gpu_lookup *lookups;
  const int *corners;
  unsigned rounds;
  unsigned event_shift;  /* a block evaluates 2^this events at a time */
  unsigned shared_bytes; /* for each event, with its header */
  unsigned shared_slots; /* addresses from here on are in `overflow` */
  unsigned overflow_slots;
  void *overflow; /* [block][event][overflow_slots] */
  unsigned inputs, helicity_weights, flow_weights, channel_weights;
} gpu_arguments;

#endif
