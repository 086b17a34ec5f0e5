// Finds the instructions of a class in this process's code, with the help of `fpe __search`.
// Async-signal-safe, within thread_call(). It waits for reports, so it may not be part of one.
#ifndef LIBFPE_PATCH_SEARCH_H
#define LIBFPE_PATCH_SEARCH_H

#include "common/search.h"
#include "libfpe/modules.h"

#include <stddef.h>

struct search {
  enum instruction_class class;
  // The first place in `code` whose bytes could be part of such an instruction, or NULL. Only the
  // functions that have one are decoded, and a module with none starts no process.
  const uint8_t *(*guess)(const uint8_t *code, size_t size);
  // Called in the order of addresses. Gives false to fail the search.
  bool (*take)(const struct located_instruction *found);
  // Also decodes what lies between functions, and ends as partial at one that seems to be there.
  bool reads_gaps;
  bool takes_gaps; // with that: it is known to be code, so what is found there is taken
};

enum search_result {
  SEARCH_COMPLETE,
  SEARCH_PARTIAL, // some guesses lie in what no unwind table calls a function, or is not code
  SEARCH_FAILED,
};

// The module must stay loaded meanwhile.
enum search_result search_module(const struct dl_phdr_info *module, const struct search *search);

// For searching all modules: no other thread does so meanwhile. The second
// fails if it would have to wait, or if a module is being unloaded; and none is while it holds.
void search_lock(void);
bool search_try_lock(void);
void search_unlock(void);

// Around dlclose().
void search_unload_begin(void);
void search_unload_end(void);

#endif
