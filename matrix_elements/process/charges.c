/* The conserved charges are the null space of the vertices' lists of particles. Elimination keeps a
 * basis of it, and the result is an arbitrary combination of that. */
#include "matrix_elements/process/charges.h"

typedef struct basis {
  size_t count, length;
  uint32_t **vectors;
} basis;

static uint64_t total_of(const uint32_t *charges, const int *particles, int count) {
  uint64_t total = 0;
  for (int i = 0; i < count; i++)
    total += charges[particles[i]];
  return total % CHARGE_MODULUS;
}

/* x becomes a x + b y. */
static void combine(uint32_t *x, uint64_t a, const uint32_t *y, uint64_t b, size_t length) {
  for (size_t i = 0; i < length; i++)
    x[i] = (uint32_t)((a * x[i] + b * y[i]) % CHARGE_MODULUS);
}

static void conserve(basis *b, const int *particles, int count) {
  const uint32_t *pivot = NULL;
  uint64_t pivot_total = 0;
  size_t kept = 0;
  for (size_t i = 0; i < b->count; i++) {
    uint64_t total = total_of(b->vectors[i], particles, count);
    if (total && !pivot) {
      pivot = b->vectors[i];
      pivot_total = total;
      continue;
    }
    if (total)
      combine(b->vectors[i], pivot_total, pivot, CHARGE_MODULUS - total, b->length);
    b->vectors[kept++] = b->vectors[i];
  }
  b->count = kept;
}

const uint32_t *charges_find(pool *p, const fpe_me_model *model) {
  basis b = {.length = (size_t)model->particle_count};
  b.vectors = pool_take(p, b.length, sizeof *b.vectors);
  for (int i = 0; i < model->particle_count; i++)
    if (model->particles[i].antiparticle > i) {
      uint32_t *vector = b.vectors[b.count++] = pool_take(p, b.length, sizeof *vector);
      vector[i] = 1;
      vector[model->particles[i].antiparticle] = CHARGE_MODULUS - 1;
    }
  for (int i = 0; i < model->vertex_count; i++)
    conserve(&b, model->vertices[i].particles, model->vertices[i].legs);

  const uint64_t multiplier = 48271;
  uint32_t *charges = pool_take(p, b.length, sizeof *charges);
  for (size_t i = 0; i < b.count; i++)
    combine(charges, multiplier, b.vectors[i], 1, b.length);
  return charges;
}
