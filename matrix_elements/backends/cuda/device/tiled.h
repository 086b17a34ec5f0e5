/* The kernel for large processes. A block takes a group of a few events through the levels of a
 * layout, with its threads across the items of a level and a barrier after each.
 *
 * Neighbouring threads have the same item of different events, and then neighbouring items, so a
 * warp follows one path through the tables.
 *
 * An event's start and end are one thread's work, and slow. So the last group's end and the next
 * one's start are runs like any other, in levels that are long anyway. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_TILED_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_TILED_H

ROUTINE_RUN; /* which follows this file */

KERNEL_INLINE gpu_run run_of(gpu_record record) {
  const gpu_run run = {RUN_FIELDS(FIELD_UNPACK)};
  return run;
}

/* A thread with no item of its own gets the last one. */
KERNEL_INLINE cursor item_find(const gpu_arguments *arguments, gpu_run run, unsigned index) {
  index = index < run.items ? index : run.items - !!run.items;
  const unsigned task = (run.first_item + index) / run.task_items;
  return cursor_fetch(arguments, run.first_item + index - task * run.task_items,
                      run.first_term + task * run.task_terms, run.lookups + index);
}

/* `event` is this seat's in the group at hand, and `other` the header of its last and its next. */
KERNEL_INLINE void item_run(const gpu_arguments *arguments, const workspace *w, gpu_run run,
                            cursor start, unsigned event, unsigned count, gpu_header *other) {
  const gpu_shape shape = SHAPE;
  const gpu_term t = term_of(start.record);
  const unsigned step = gridDim.x << EVENT_SHIFT;
  if (run.routine == ROUTINE_LOAD) {
    if (event + step < count)
      WRITE(*other) =
          event_load(arguments, shape, events_pick(arguments, event + step), slots_at(w, t.a));
  } else if (run.routine == ROUTINE_FINISH) {
    if (event - step < count)
      event_finish(arguments, shape, events_pick(arguments, event - step), READ(*other),
                   slots_at(w, t.a), slots_at(w, t.b), slots_at(w, t.next));
  } else if (event < count) {
    routine_run(arguments, w, run, start);
  }
}

KERNEL_ENTRY(BLOCK_THREADS, BLOCKS) {
  SHARED_MEMORY(shared);
  enum { WARPS = BLOCK_THREADS / WARP_THREADS };
  const unsigned count = events_count(&arguments), step = gridDim.x << EVENT_SHIFT;
  const unsigned seat = threadIdx.x % (1U << EVENT_SHIFT), own = blockIdx.x << EVENT_SHIFT;
  const unsigned index = threadIdx.x % WARP_THREADS >> EVENT_SHIFT;
  gpu_header *headers = (gpu_header *)(shared + (arguments.event_bytes << EVENT_SHIFT)) + 2 * seat;
  workspace w;
  w.shared = (real *)(shared + seat * arguments.event_bytes);
  w.overflow = (real *)arguments.overflow + (own + seat) * 1ULL * arguments.overflow_slots;
  w.shared_slots = arguments.shared_slots;

  /* From a group before the block's first, whose events wrap around to none, to one past its last.
   */
  for (unsigned next = own, side = 0; own < count && next < count + 2 * step; next += step) {
    const unsigned first = next - step;
    const unsigned turn = first < count ? TURN_LEVELS : next == own ? TURN_LOAD : TURN_FINISH;
    const gpu_record *runs = arguments.runs + turn * WARPS + threadIdx.x / WARP_THREADS;
    gpu_record record = READ(*runs), following = READ(*(runs += WARPS));
    cursor start = item_find(&arguments, run_of(record), index);
    w.header = headers + side;
    side ^= 1;
    for (unsigned levels = first < count ? arguments.levels : 1; levels;) {
      const gpu_run run = run_of(record);
      if (index < run.items)
        item_run(&arguments, &w, run, start, first + seat, count, headers + side);
      record = following;
      following = READ(*(runs += WARPS));
      start = item_find(&arguments, run_of(record), index);
      if (run.ends_level) {
        __syncthreads();
        levels--;
      }
    }
  }
}

#endif
