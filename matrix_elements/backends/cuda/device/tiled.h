/* The kernel for large processes, the same for all of them. A block takes a few events through the
 * levels of a layout, with its threads across the items of a level and a barrier after each.
 *
 * Neighbouring threads have the same item of different events, and then neighbouring items, so a
 * warp follows one path through the tables. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_TILED_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_TILED_H

/* One event's memory. */
typedef struct workspace {
  gpu_header *header;
  real *overflow;
  unsigned shared_slots;
} workspace;

KERNEL_INLINE real *slots_at(const workspace *w, unsigned address) {
#if defined(KERNEL_OVERFLOWS)
  if (address >= w->shared_slots)
    return w->overflow + (address - w->shared_slots);
#endif
  return (real *)(w->header + 1) + address;
}

#define FIELD_UNPACK(field, word, first, bits) record.words[word] >> (first)&FIELD_MOST(bits),

KERNEL_INLINE gpu_run run_of(gpu_record record) {
  const gpu_run run = {RUN_FIELDS(FIELD_UNPACK)};
  return run;
}

KERNEL_INLINE gpu_term term_of(gpu_record record) {
  const gpu_term term = {TERM_FIELDS(FIELD_UNPACK)};
  return term;
}

KERNEL_INLINE gpu_detail detail_fetch(const gpu_arguments *arguments, gpu_term t) {
  const gpu_record record = READ(arguments->details[t.detail]);
  const gpu_detail detail = {DETAIL_FIELDS(FIELD_UNPACK)};
  return detail;
}

KERNEL_INLINE real coefficient_of(gpu_detail detail) {
#if defined(KERNEL_FLOAT)
  return fpe_from_bitsf(detail.low);
#else
  return fpe_from_bits((unsigned long long)detail.high << 32 | detail.low);
#endif
}

/* A term, with what it tells one item. */
typedef struct step {
  gpu_record term;
  unsigned lookup;
} step;

KERNEL_INLINE step step_fetch(const gpu_arguments *arguments, unsigned term, unsigned lookup) {
  const step s = {READ(arguments->terms[term]), READ(arguments->lookups[lookup])};
  return s;
}

#define PRODUCT_CASE(KERNEL, name, a_slots, b_slots, out_slots, ...)                               \
  case KERNEL_##KERNEL:                                                                            \
    if (2 * (out_slots) <= CELL_SLOTS && t.is_upper)                                               \
      product_add(KERNEL_##KERNEL, a_slots, b_slots, out_slots, cell + (out_slots), coefficient,   \
                  a, b, slots_at(w, detail.c), slots_at(w, detail.d));                             \
    else                                                                                           \
      product_add(KERNEL_##KERNEL, a_slots, b_slots, out_slots, cell, coefficient, a, b,           \
                  slots_at(w, detail.c), slots_at(w, detail.d));                                   \
    break;

#define SUM_CASE(KERNEL, name, a_slots, b_slots, out_slots, ...)                                   \
  case KERNEL_##KERNEL:                                                                            \
    ROLLED for (unsigned i = 0; has_sums && i < detail.c; i++)                                     \
        sum_add(KERNEL_##KERNEL, a_slots, b_slots, out_slots, cell, coefficient,                   \
                a + i * (a_slots), b + i * (b_slots));                                             \
    break;

KERNEL_INLINE void term_add(const workspace *w, gpu_term t, gpu_detail detail, unsigned pair,
                            truth has_sums, real *cell) {
  const real *a = slots_at(w, t.a + (pair & ((1U << t.a_bits) - 1)) * t.a_step);
  const real *b = slots_at(w, t.b + (pair >> t.a_bits) * t.b_step);
  const real coefficient = coefficient_of(detail);
  switch (pair == NO_LOOKUP ? (unsigned)KERNEL_ZERO : t.kernel) {
    PRODUCT_KERNELS(PRODUCT_CASE)
    PRODUCT_CASE(COMBINE, combine, 2, 0, 2, 4)
    SUM_KERNELS(SUM_CASE)
  default:
    break;
  }
}

/* Each width has its own copy of the store, so that the cell stays in registers. */
#define STORE_CASE(slots)                                                                          \
  if ((slots) <= CELL_SLOTS && run.width == (slots))                                               \
    slots_store(out, cell, slots);

/* A thread's item, with its first term. */
typedef struct item_start {
  unsigned item, term;
  step first;
} item_start;

KERNEL_INLINE item_start item_find(const gpu_arguments *arguments, gpu_run run, unsigned index) {
  const unsigned task = (run.first_item + index) / run.task_items;
  const unsigned term = run.first_term + task * run.task_terms;
  const item_start start = {run.first_item + index - task * run.task_items, term,
                            step_fetch(arguments, term, run.lookups + index)};
  return start;
}

/* Each product runs while the next term is on its way. Sums leave no registers for that. */
KERNEL_INLINE void cell_run(const gpu_arguments *arguments, const workspace *w, gpu_run run,
                            item_start start, truth has_sums) {
  real cell[CELL_SLOTS];
  cell_clear(cell, CELL_SLOTS);
  step next = start.first;
  ROLLED for (unsigned term = start.term + 1, left = run.task_terms - 1;; term++, left--) {
    const gpu_term t = term_of(next.term);
    const unsigned pair = next.lookup;
    const gpu_detail detail = detail_fetch(arguments, t);
    if (left && !has_sums)
      next = step_fetch(arguments, term, t.next + start.item);
    term_add(w, t, detail, pair, has_sums, cell);
    if (!left)
      break;
    if (has_sums)
      next = step_fetch(arguments, term, t.next + start.item);
  }
  real *out = slots_at(w, term_of(next.term).next + start.item * run.width);
  CELL_WIDTHS(STORE_CASE)
}

KERNEL_INLINE void mix_column(const workspace *w, const gpu_record *rows, int count,
                              unsigned column) {
  real x[MAX_MIXED_ROWS];
  UNROLLED for (int i = 0; i < count; i++) x[i] =
      READ(slots_at(w, term_of(READ(rows[i])).a)[column]);
  hadamard(x, count);
  UNROLLED for (int i = 0; i < count; i++)
      narrow_store(slots_at(w, term_of(READ(rows[i])).b), column, x[i]);
}

#define STATE_ITEM(KERNEL, name, a_slots, b_slots, out_slots, ...)                                 \
  case KERNEL_##KERNEL:                                                                            \
    if (state_write(KERNEL_##KERNEL, out_slots, arguments, out, coefficient_of(detail),            \
                    slots_at(w, t.a), slots_at(w, t.b), detail.c))                                 \
      atomicOr(&w->header->trouble, 1U);                                                           \
    break;

KERNEL_INLINE void item_run(const gpu_arguments *arguments, const workspace *w, gpu_run run,
                            item_start start) {
  if (run.kernel == KERNEL_ZERO) {
    cell_run(arguments, w, run, start, 1);
    return;
  }
  const gpu_term t = term_of(start.first.term);
  const gpu_record *terms = arguments->terms + start.term;
  const unsigned item = start.item, lookup = start.first.lookup;
  const gpu_detail detail = detail_fetch(arguments, t);
  real *out = slots_at(w, t.next);
  switch (run.kernel) {
    STATE_KERNELS(STATE_ITEM)
  case KERNEL_ROTATE:
    WITH_CONSTANT(detail.c, corners,
                  rotate_corners(out + lookup, arguments->corners + t.b, corners));
    break;
  case KERNEL_MIX:
    WITH_CONSTANT(run.task_terms, rows, mix_column(w, terms, rows, item));
    break;
  case KERNEL_SQUARE:
    square_column(arguments, out, slots_at(w, t.a), item, t.b, detail.c, detail.d);
    break;
  case KERNEL_COLLECT: {
    narrow sum = 0;
    for (unsigned i = 0; i < run.task_terms; i++)
      sum += collect_part(slots_at(w, term_of(READ(terms[i])).a), item);
    WRITE(out[lookup]) = colour_constant(arguments, detail.d + item) * sum;
    break;
  }
  default:
    break;
  }
}

KERNEL_ENTRY(TILED_THREADS) {
  SHARED_MEMORY(shared);
  const unsigned shift = arguments.event_shift, count = events_count(&arguments);
  const unsigned seat = threadIdx.x & ((1U << shift) - 1), worker = threadIdx.x >> shift;
  const unsigned index = threadIdx.x % WARP_THREADS >> shift;
  const unsigned long long place = (blockIdx.x << shift) + seat;
  workspace w;
  w.header = (gpu_header *)(shared + seat * arguments.shared_bytes);
  w.overflow = (real *)arguments.overflow + place * arguments.overflow_slots;
  w.shared_slots = arguments.shared_slots;

  for (unsigned first = blockIdx.x << shift; first < count; first += gridDim.x << shift) {
    const truth has_event = first + seat < count;
    if (has_event && worker == 0) {
      WRITE(*w.header) =
          event_load(&arguments, arguments.shape, events_pick(&arguments, first + seat),
                     slots_at(&w, arguments.inputs));
    }
    const gpu_record *runs = arguments.runs + threadIdx.x / WARP_THREADS;
    gpu_record next = READ(*runs);
    __syncthreads();
    for (unsigned round = 1; round <= arguments.rounds; round++) {
      const gpu_run run = run_of(next);
      const gpu_record *following = runs + round * (blockDim.x / WARP_THREADS);
      const truth has_item = has_event && index < run.items;
      if (run.has_only_products) {
        next = READ(*following);
        if (has_item)
          cell_run(&arguments, &w, run, item_find(&arguments, run, index), 0);
      } else { /* with no registers to spare for the next run */
        if (has_item)
          item_run(&arguments, &w, run, item_find(&arguments, run, index));
        next = READ(*following);
      }
      if (run.ends_level) /* as do all runs of this round */
        __syncthreads();
    }
    /* The same thread loads the next event, so that needs no barrier before it. */
    if (has_event && worker == 0) {
      event_finish(&arguments, arguments.shape, events_pick(&arguments, first + seat),
                   READ(*w.header), slots_at(&w, arguments.helicity_weights),
                   slots_at(&w, arguments.flow_weights), slots_at(&w, arguments.channel_weights));
    }
  }
}

#endif
