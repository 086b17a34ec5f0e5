/* What the host hands to a kernel. Both compile this file, so it includes nothing. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_ARGUMENTS_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_ARGUMENTS_H

enum { WARP_THREADS = 32, STRAIGHT_THREADS = 128 };

/* What a kernel says of an event. The first two are also its fpe_me_status. */
enum { FLAG_OK, FLAG_RECOMPUTED, FLAG_TROUBLE, FLAG_NOT_FINITE };

/* ---- The tiled kernel's tables ----
 *
 * They let a thread fetch ahead. A run says where the first term and its lookup are, and each term
 * says where the next one's lookup is, so a term and its lookup always arrive together. */

enum { PATCH_AXES = 3, MOST_PATCH_STRIDE = 255 };

/* A run or a term, as X(field, word, first bit, bits). NVRTC would give each of a struct's bit
 * fields a register of its own. */
typedef struct __attribute__((aligned(16))) gpu_record {
  unsigned words[4];
} gpu_record;

/* The items that one warp does at once, each a thread's work for each of the block's events. They
 * are consecutive items of tasks that are alike, whose terms follow each other. `lookups` is where
 * the items' lookups for their first terms start. */
/* clang-format off */
#define RUN_FIELDS(X)                                                                              \
  X(first_term, 0, 0, 24) X(routine, 0, 24, 8)                                                     \
  X(lookups, 1, 0, 24) X(items, 1, 24, 8)                                                          \
  X(first_item, 2, 0, 16) X(task_items, 2, 16, 16)                                                 \
  X(task_terms, 3, 0, 24) X(ends_level, 3, 24, 8)
/* clang-format on */

/* The routines that every process has. Its own follow. Their terms are the table's first: a load's
 * `a` is the inputs, and a finish's `a`, `b` and `next` are the weights of helicities, flows and
 * channels. As arguments, these would have every weight's address worked out ahead, and spilled. */
enum { ROUTINE_LOAD, ROUTINE_FINISH, COMMON_ROUTINES };

/* A turn is a run for each warp. The first two are whole levels, for a block's first and last
 * events. */
enum { TURN_LOAD, TURN_FINISH, TURN_LEVELS };

/* A term has operands at `a` and `b`. An item's lookup is its pair of their states, and the rest of
 * its patch is `stride_i` states on, along axis i. `next` is where the next term's lookups start.
 * After its own terms a task has one whose `a` is its result. */
/* clang-format off */
#define TERM_FIELDS(X)                                                                             \
  X(a, 0, 0, 24) X(stride_0, 0, 24, 8)                                                             \
  X(b, 1, 0, 24) X(stride_1, 1, 24, 8)                                                             \
  X(next, 2, 0, 24) X(stride_2, 2, 24, 8)                                                          \
  X(detail, 3, 0, 22) X(variant, 3, 22, 10)
/* clang-format on */

#define FIELD_MOST(bits) (~0U >> (32 - (bits)))
#define FIELD_DECLARE(field, ...) unsigned field;
typedef struct gpu_run {
  RUN_FIELDS(FIELD_DECLARE)
} gpu_run;

typedef struct gpu_term {
  TERM_FIELDS(FIELD_DECLARE)
} gpu_term;

/* What many terms have in common. */
typedef struct __attribute__((aligned(16))) gpu_detail {
  union {
    double wide;
    float narrow;
  } coefficient;
  unsigned c, d; /* a sum's `c` is its number of states */
} gpu_detail;

/* ---- Arguments ---- */

/* What an event's end needs to know of its start. */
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
  const gpu_record *runs; /* [turn][warp], and two turns more */
  const gpu_record *terms;
  const gpu_detail *details;
  const int *lookups;
  unsigned levels;
  unsigned event_bytes;  /* of shared memory. Two headers for each event follow the last one's */
  unsigned shared_slots; /* addresses from here on are in `overflow` */
  unsigned overflow_slots;
  void *overflow; /* [block][event][overflow_slots] */
} gpu_arguments;

#endif
