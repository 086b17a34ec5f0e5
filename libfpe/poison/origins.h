// The places that poison came from, numbered. Async-signal-safe, and free of locks.
#ifndef LIBFPE_POISON_ORIGINS_H
#define LIBFPE_POISON_ORIGINS_H

#include "common/poison.h"

// The number of this origin, whose unused addresses are 0. Gives 0 when the table is full.
uint16_t origin_number(const struct fpe_poison_origin *origin);

const struct fpe_poison_origin *origin_at(uint16_t number);

// The poison that names it.
uint64_t origin_word(uint16_t number, bool floats);

// Writes `word` over [start, end), so that each aligned word holds it. `start` is aligned to 4.
void poison_fill(uintptr_t start, uintptr_t end, uint64_t word);

#endif
