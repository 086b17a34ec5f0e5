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

/* Work whose items are independent, and are one thread's each. With KERNEL_ZERO, an item is a cell
 * of `width` slots, which becomes the sum of the terms. */
typedef struct __attribute__((aligned(16))) gpu_task {
  unsigned first_item;
  unsigned out;
  unsigned first_term;
  unsigned short term_count;
  unsigned char kernel, width;
} gpu_task;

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

  /* For the tiled kernel. Level i's items are from levels[i] to levels[i + 1], and each item names
   * its task. */
  const unsigned *levels;
  const int *items;
  const gpu_task *tasks;
  const flat_term *terms;
  const int *indices;
  unsigned level_count;
  unsigned event_shift;  /* a block evaluates 2^this events at a time */
  unsigned shared_bytes; /* for each event, with its header */
  unsigned shared_slots; /* addresses from here on are in `overflow` */
  unsigned overflow_slots;
  void *overflow; /* [block][event][overflow_slots] */
  unsigned inputs, helicity_weights, flow_weights, channel_weights;
} gpu_arguments;

#endif
