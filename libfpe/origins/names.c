// Built with general registers only, for names_recall().
#include "libfpe/origins/names.h"

#include "common/hash.h"
#include "libfpe/fault/python.h"

#include <stdatomic.h>

// Where a script's place is not known cheaply, its calls are written out only so often.
enum { ENTRIES = 1024, MOST_WRITINGS = 4096 };

// With no lock: one that two threads have torn fails its check.
static struct entry { _Atomic uint64_t check, id; } entries[ENTRIES];

static _Atomic uint64_t writings;

// Returns false if only writing the calls out can tell this origin from others.
static bool key_complete(uint64_t *key) {
  uint64_t place;
  const bool is_known = python_find_place(&place);
  *key = hash_add(*key, place) | UINT64_C(1) << 63;
  return is_known;
}

bool names_recall(uint64_t key, uint64_t *id) {
  if (!key_complete(&key) && writings < MOST_WRITINGS)
    return false;
  const struct entry *entry = &entries[key % ENTRIES];
  *id = entry->id;
  return (entry->check ^ *id) == key;
}

uint64_t names_enter(uint64_t key, const struct stack *stack, struct origin_facts facts) {
  char buffer[PYTHON_MAX_STACK];
  struct text script = TEXT_ON(buffer);
  const bool is_known = key_complete(&key), is_written = is_known || writings++ < MOST_WRITINGS;
  if (is_written && python_is_loaded())
    python_add_stack(&script);
  facts.texts[LEDGER_SCRIPT] = buffer;
  // A library's own constant, such as json's NaN, would make the import the origin of all its uses.
  const bool is_constant = facts.source != FPE_ORIGIN_READ && python_is_importing_library(buffer);
  const uint64_t id = is_constant ? 0 : ledger_add_stack(stack, &facts);
  if (is_known || !is_written) {
    entries[key % ENTRIES].id = id;
    entries[key % ENTRIES].check = key ^ id;
  }
  return id;
}
