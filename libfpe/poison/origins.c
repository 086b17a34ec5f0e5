#include "libfpe/poison/origins.h"

#include "libfpe/hooks.h"
#include "libfpe/origins/ledger.h"

#include <stdatomic.h>
#include <string.h>

enum { INDEX_BITS = 17 }; // twice the origins, so a search always ends

// Dense, so that a record holds only the part in use.
static struct fpe_poison_origin origins[FPE_POISON_ORIGINS];
static uint64_t ids[FPE_POISON_ORIGINS];
static atomic_uint origin_count = 1;
static _Atomic uint16_t numbers[1 << INDEX_BITS];

static uint16_t origin_append(const struct fpe_poison_origin *origin) {
  unsigned number = origin_count;
  do {
    if (number == FPE_POISON_ORIGINS)
      return 0;
  } while (!atomic_compare_exchange_weak(&origin_count, &number, number + 1));
  origins[number] = *origin;
  ids[number] = ledger_add_poison(origin);
  return (uint16_t)number;
}

uint16_t origin_number(const struct fpe_poison_origin *origin) {
  uint64_t hash = 0;
  for (size_t i = 0; i < origin->depth; i++)
    hash = (hash ^ origin->addresses[i]) * UINT64_C(0x9e3779b97f4a7c15);

  for (size_t slot = hash >> (64 - INDEX_BITS);; slot = (slot + 1) % (1 << INDEX_BITS)) {
    uint16_t number = numbers[slot];
    if (number == 0) { // threads that race here give one origin two numbers, which is harmless
      number = origin_append(origin);
      numbers[slot] = number;
      return number;
    }
    if (memcmp(&origins[number], origin, sizeof *origin) == 0)
      return number;
  }
}

const struct fpe_poison_origin *origin_at(uint16_t number) {
  return &origins[number];
}

uint64_t origin_word(uint16_t number, bool floats) {
  return fpe_poison_word(ids[number], floats);
}

size_t fpe_poison_origins(const struct fpe_poison_origin **each, const uint64_t **all_ids) {
  *each = origins;
  *all_ids = ids;
  return origin_count;
}

void poison_fill(uintptr_t start, uintptr_t end, uint64_t word) {
  if (start % 8 != 0 && start + 4 <= end) {
    *(uint32_t *)start = (uint32_t)(word >> 32);
    start += 4;
  }
  typedef uint64_t pair __attribute__((vector_size(16), aligned(8)));
#pragma GCC unroll 8
  for (; start + sizeof(pair) <= end; start += sizeof(pair))
    *(pair *)start = (pair){word, word};
  if (start + 8 <= end) {
    *(uint64_t *)start = word;
    start += 8;
  }
  if (start + 4 <= end)
    *(uint32_t *)start = (uint32_t)word;
}
