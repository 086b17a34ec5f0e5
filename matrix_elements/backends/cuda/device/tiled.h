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

#define PRODUCT_CASE(KERNEL, name, a_slots, b_slots, out_slots, ...)                               \
  case KERNEL_##KERNEL:                                                                            \
    if (2 * (out_slots) <= CELL_SLOTS && t.is_upper)                                               \
      product_add(KERNEL_##KERNEL, a_slots, b_slots, out_slots, cell + (out_slots), coefficient,   \
                  a, b, slots_at(w, t.c), slots_at(w, t.d));                                       \
    else                                                                                           \
      product_add(KERNEL_##KERNEL, a_slots, b_slots, out_slots, cell, coefficient, a, b,           \
                  slots_at(w, t.c), slots_at(w, t.d));                                             \
    break;

#define SUM_CASE(KERNEL, name, a_slots, b_slots, out_slots, ...)                                   \
  case KERNEL_##KERNEL:                                                                            \
    sum_add(KERNEL_##KERNEL, a_slots, b_slots, out_slots, cell, coefficient, a, b, t.table);       \
    break;

KERNEL_INLINE void term_add(const gpu_arguments *arguments, const workspace *w, flat_term t,
                            unsigned item, real *cell) {
  const int pair = t.a_step ? READ(arguments->indices[t.table + item]) : 0;
  if (pair == NO_PAIR)
    return;
  const real *a = slots_at(w, t.a + (pair & PAIR_MASK) * t.a_step);
  const real *b = slots_at(w, t.b + (pair >> PAIR_SHIFT) * t.b_step);
  const real coefficient = t.coefficient.COEFFICIENT;
  switch (t.kernel) {
    PRODUCT_KERNELS(PRODUCT_CASE)
    PRODUCT_CASE(COMBINE, combine, 2, 0, 2, 4)
    SUM_KERNELS(SUM_CASE)
  default:
    break;
  }
}

/* Each width has its own copy of the store, so that the cell stays in registers. */
#define STORE_CASE(KERNEL, name, a_slots, b_slots, out_slots, ...)                                 \
  else if (task.width == (out_slots)) slots_store(out, cell, out_slots);

KERNEL_INLINE void cell_run(const gpu_arguments *arguments, const workspace *w, gpu_task task,
                            unsigned item) {
  real cell[CELL_SLOTS], *out = slots_at(w, task.out + item * task.width);
  cell_clear(cell, CELL_SLOTS);
  const flat_term *terms = arguments->terms + task.first_term;
  for (unsigned i = 0; i < task.term_count; i++)
    term_add(arguments, w, READ(terms[i]), item, cell);
  if (task.width == 1)
    slots_store(out, cell, 1);
  PRODUCT_KERNELS(STORE_CASE)
  SUM_KERNELS(STORE_CASE)
}

KERNEL_INLINE void mix_column(const workspace *w, const flat_term *rows, int count,
                              unsigned column) {
  real x[MAX_MIXED_ROWS];
  UNROLLED for (int i = 0; i < count; i++) x[i] = READ(slots_at(w, READ(rows[i].a))[column]);
  hadamard(x, count);
  UNROLLED for (int i = 0; i < count; i++) narrow_store(slots_at(w, READ(rows[i].b)), column, x[i]);
}

#define STATE_ITEM(KERNEL, name, a_slots, b_slots, out_slots, ...)                                 \
  case KERNEL_##KERNEL:                                                                            \
    if (state_write(KERNEL_##KERNEL, out_slots, arguments, out, t.coefficient.COEFFICIENT,         \
                    slots_at(w, t.a), slots_at(w, t.b), t.c))                                      \
      atomicOr(&w->header->trouble, 1U);                                                           \
    break;

KERNEL_INLINE void item_run(const gpu_arguments *arguments, const workspace *w, gpu_task task,
                            unsigned item) {
  if (task.kernel == KERNEL_ZERO) {
    cell_run(arguments, w, task, item);
    return;
  }
  const flat_term *terms = arguments->terms + task.first_term;
  const flat_term t = READ(terms[0]);
  real *out = slots_at(w, task.out);
  switch (task.kernel) {
    STATE_KERNELS(STATE_ITEM)
  case KERNEL_ROTATE:
    WITH_CONSTANT(t.c, corners,
                  rotate_corners(out + READ(arguments->indices[t.table + item]),
                                 arguments->indices + t.d, corners));
    break;
  case KERNEL_MIX:
    WITH_CONSTANT(task.term_count, rows, mix_column(w, terms, rows, item));
    break;
  case KERNEL_SQUARE:
    square_column(arguments, out, slots_at(w, t.a), item, t.table, t.c, t.d);
    break;
  case KERNEL_COLLECT: {
    narrow sum = 0;
    for (unsigned i = 0; i < task.term_count; i++)
      sum += collect_part(slots_at(w, READ(terms[i].a)), item);
    WRITE(out[READ(arguments->indices[t.table + item])]) =
        colour_constant(arguments, t.d + item) * sum;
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
    __syncthreads();
    for (unsigned level = 0; level < arguments.level_count; level++) {
      const unsigned end = has_event ? READ(arguments.levels[level + 1]) : 0;
      for (unsigned i = READ(arguments.levels[level]) + worker; i < end; i += blockDim.x >> shift) {
        const int index = READ(arguments.items[i]);
        if (index == NO_TASK)
          continue;
        const gpu_task task = READ(arguments.tasks[index]);
        item_run(&arguments, &w, task, i - task.first_item);
      }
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
