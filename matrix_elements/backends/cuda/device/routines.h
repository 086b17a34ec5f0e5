/* What the tiled kernel's routines are made of: the ways from its tables to the arithmetic. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_ROUTINES_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_ROUTINES_H

/* One event's memory. */
typedef struct workspace {
  gpu_header *header;
  real *shared, *overflow;
  unsigned shared_slots;
} workspace;

KERNEL_INLINE real *slots_at(const workspace *w, unsigned address) {
#if defined(KERNEL_OVERFLOWS)
  if (address >= w->shared_slots)
    return w->overflow + (address - w->shared_slots);
#endif
  return w->shared + address;
}

#define FIELD_UNPACK(field, word, first, bits) record.words[word] >> (first)&FIELD_MOST(bits),

KERNEL_INLINE gpu_term term_of(gpu_record record) {
  const gpu_term term = {TERM_FIELDS(FIELD_UNPACK)};
  return term;
}

KERNEL_INLINE real coefficient_of(const gpu_detail *detail) {
#if defined(KERNEL_FLOAT)
  return READ(detail->coefficient.narrow);
#else
  return READ(detail->coefficient.wide);
#endif
}

/* A thread's item, at one of its terms. */
typedef struct cursor {
  unsigned item, term;
  gpu_record record;
  int lookup;
} cursor;

KERNEL_INLINE cursor cursor_fetch(const gpu_arguments *arguments, unsigned item, unsigned term,
                                  unsigned lookup) {
  const cursor at = {item, term, READ(arguments->terms[term]), READ(arguments->lookups[lookup])};
  return at;
}

#define ROUTINE_RUN                                                                                \
  KERNEL_INLINE void routine_run(const gpu_arguments *arguments, const workspace *w, gpu_run run,  \
                                 cursor start)

/* ---- Cells ---- */

/* The state that a cell of the patch has, of an operand that moves along all of that cell's axes.
 */
KERNEL_INLINE real *state_at(real *operand, gpu_term t, unsigned first, int cell, int step) {
  return operand + step * (first + (cell & 1) * t.stride_0 + (cell >> 1 & 1) * t.stride_1 +
                           (cell >> 2) * t.stride_2);
}

KERNEL_INLINE void state_scale(real *state, real coefficient, int slots) {
  UNROLLED for (int i = 0; i < slots; i++) state[i] *= coefficient;
}

#define TERM_OPERANDS(a, b, coefficient)                                                           \
  const gpu_detail *detail = arguments->details + s.term.detail;                                   \
  const real coefficient = coefficient_of(detail);                                                 \
  real *a = slots_at(w, s.term.a), *b = slots_at(w, s.term.b);                                     \
  (void)b

#define TERM_MOMENTA(pa, pb)                                                                       \
  real pa[4], pb[4];                                                                               \
  slots_load(pa, slots_at(w, READ(detail->c)), 4);                                                 \
  slots_load(pb, slots_at(w, READ(detail->d)), 4)

KERNEL_INLINE void sum_run(kernel which, int a_slots, int b_slots, int out_slots, real *cell,
                           real coefficient, const real *a_states, const real *b_states,
                           unsigned count) {
  real a[MAX_STATE_SLOTS], b[MAX_STATE_SLOTS], sum[CELL_SLOTS];
  cell_clear(sum, out_slots);
  IN_PAIRS for (unsigned i = 0; i < count; i++) {
    slots_load(a, a_states + i * a_slots, a_slots);
    slots_load(b, b_states + i * b_slots, b_slots);
    vertex_apply(which, a, b, sum);
  }
  cell_add(cell, coefficient, sum, out_slots);
}

KERNEL_INLINE void cells_store(const workspace *w, cursor at, const real *cells, int width,
                               int axes) {
  const gpu_term t = term_of(at.record);
  real *out = slots_at(w, t.a);
  UNROLLED for (int i = 0; i < 1 << axes; i++) {
    slots_store(state_at(out, t, at.lookup, i, width), cells + i * width, width);
  }
}

/* A term, as one item sees it. */
typedef struct step {
  gpu_term term; /* whose variant is NO_VARIANT if it adds nothing to the item */
  unsigned a_state, b_state;
} step;

enum { NO_VARIANT = 1 << 30 };

#define FIELD_SETTLE(field, ...) SETTLE(s.term.field);

/* Starts fetching the next term. If that could not go to the same registers, the compiler would
 * wait for it at once, to copy it there. */
KERNEL_INLINE step cursor_advance(const gpu_arguments *arguments, cursor *at) {
  step s = {term_of(at->record), (unsigned)at->lookup & PAIR_MASK,
            (unsigned)at->lookup >> PAIR_SHIFT};
  s.term.variant |= (unsigned)at->lookup >> 1 & NO_VARIANT;
  TERM_FIELDS(FIELD_SETTLE)
  SETTLE(s.a_state);
  SETTLE(s.b_state);
  *at = cursor_fetch(arguments, at->item, at->term + 1, s.term.next + at->item);
  return s;
}

/* The last argument is the cases of the variants. */
#define CELLS_RUN(width, axes, ...)                                                                \
  real cells[(width) << (axes)];                                                                   \
  cell_clear(cells, (width) << (axes));                                                            \
  ROLLED for (unsigned left = run.task_terms; --left;) {                                           \
    const step s = cursor_advance(arguments, &start);                                              \
    switch (s.term.variant) { __VA_ARGS__ }                                                        \
  }                                                                                                \
  cells_store(w, start, cells, width, axes);

/* ---- The others. Their results are at `next`. ---- */

KERNEL_INLINE void state_run(kernel which, int out_slots, const gpu_arguments *arguments,
                             const workspace *w, cursor start) {
  const gpu_term t = term_of(start.record);
  const gpu_detail *detail = arguments->details + t.detail;
  if (state_write(which, out_slots, arguments, slots_at(w, t.next), coefficient_of(detail),
                  slots_at(w, t.a), slots_at(w, t.b), READ(detail->c)))
    atomicOr(&w->header->trouble, 1U);
}

KERNEL_INLINE void rotate_run(const workspace *w, cursor start, const int *offsets, int corners) {
  rotate_corners(slots_at(w, term_of(start.record).next) + start.lookup, offsets, corners);
}

KERNEL_INLINE void mix_run(const gpu_arguments *arguments, const workspace *w, cursor start,
                           int rows) {
  const real *from[MAX_MIXED_ROWS];
  real *to[MAX_MIXED_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    const gpu_term t = term_of(READ(arguments->terms[start.term + i]));
    from[i] = slots_at(w, t.a);
    to[i] = slots_at(w, t.b);
  }
  mix_columns(from, to, rows, 2 * start.item, 2);
}

/* Without `rows`, its `b` has their number. */
KERNEL_INLINE void square_run(const gpu_arguments *arguments, const workspace *w, cursor start,
                              unsigned rows) {
  const gpu_term t = term_of(start.record);
  const gpu_detail *detail = arguments->details + t.detail;
  square_columns(arguments, slots_at(w, t.next), slots_at(w, t.a), rows ? rows : t.b,
                 READ(detail->c), READ(detail->d), 2 * start.item, 2);
}

KERNEL_INLINE void collect_run(const gpu_arguments *arguments, const workspace *w, cursor start,
                               unsigned blocks) {
  const gpu_term t = term_of(start.record);
  narrow sum = 0;
  for (unsigned i = 0; i < blocks; i++)
    sum += collect_part(slots_at(w, term_of(READ(arguments->terms[start.term + i])).a), start.item);
  const unsigned factor = READ(arguments->details[t.detail].d) + start.item;
  SLOT_WRITE(slots_at(w, t.next)[start.lookup]) = colour_constant(arguments, factor) * sum;
}

#endif
