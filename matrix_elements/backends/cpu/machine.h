/* What the CPU's loops work on. Part of kernel.c. */
#ifndef FPE_ME_BACKENDS_CPU_MACHINE_H
#define FPE_ME_BACKENDS_CPU_MACHINE_H

#include "matrix_elements/backends/cpu/simd.h"
#include "matrix_elements/plan/plan.h"

#include "matrix_elements/backends/kernels/vertices.h"

#include "matrix_elements/backends/kernels/states.h"

/* Each operation runs on several workspaces, one after another in memory, before the next starts:
 * a small process would otherwise spend its time choosing operations. */
typedef struct machine {
  const plan *plan;
  const guard *guard;
  const uint32_t *tables;
  real *first, *end;
  size_t slots;
  number least_denominator;
} machine;

KERNEL_INLINE machine machine_start(const plan *p, const guard *g, void *workspace) {
  return (machine){p, g, p->tables, workspace, NULL, p->slots, (number)(1 / (g->slack * g->slack))};
}

#if defined(KERNEL_FLOAT)
#define NUMBER_CONSTANTS float_constants
#else
#define NUMBER_CONSTANTS constants
#endif

#define FOR_EACH_TILE(m, tile)                                                                     \
  for (real * (tile) = (m)->first, *end_ = (m)->end; (tile) != end_; (tile) += (m)->slots)

/* Left alone, GCC works out the address of each slot after this one from the start again. */
KERNEL_INLINE real *slot_at(const real *first, size_t slot) {
  real *address = (real *)first + slot;
  __asm__("" : "+r"(address));
  return address;
}

KERNEL_INLINE void copy_slots(real *to, const real *from, int count) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = from[i];
}

KERNEL_INLINE void load_slots(real *to, const real *from, int count) {
  UNROLLED for (int i = 0; i < count; i++) {
    to[i] = from[i];
    KEEP_IN_REGISTER(to[i]);
  }
}

/* Adding to -0 changes nothing, so the compiler leaves that out. */
KERNEL_INLINE void load_or_clear(real *to, const real *from, int count, bool load) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = load ? from[i] : real_of(-0.0F);
}

#endif
