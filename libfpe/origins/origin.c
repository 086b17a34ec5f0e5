#include "libfpe/origins/origin.h"

#include "common/hash.h"
#include "libfpe/fault/python.h"
#include "libfpe/fault/sites.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/origins/names.h"
#include "libfpe/origins/ways/numbers.h"
#include "libfpe/origins/ways/ways.h"
#include "libfpe/symbols.h"
#include "libfpe/x86_64/context.h"

#include <errno.h>
#include <string.h>

// Of two NaNs the x87 passes on the one with the larger payload, and R sums in long double. Any tag
// would then turn its NA into NaN.
void origins_meet_module(const struct dl_phdr_info *module) {
  python_meet_module(module);
  ways_meet(module);
  if (module_find_definition(module, "R_NaReal") && ledger_refuse_tags())
    store_notice(process.executable, "runs R, whose NA would lose to a tagged NaN, so the origins "
                                     "of its NaNs are unknown");
}

static char *untagged_find(const struct numbers *numbers, size_t *next) {
  for (char *number; (number = special_find(numbers, next));) {
    const struct fpe_special value = fpe_special_read(numbers->type, number);
    if (fpe_special_is_blank(value) || fpe_tag_is_foreign(value, ledger_job()))
      return number;
  }
  return NULL;
}

bool origin_is_wanted(const struct numbers *numbers) {
  return origins_are_followed() && !thread.busy && untagged_find(numbers, &(size_t){0});
}

struct naming {
  const struct entrance *entrance;
  ucontext_t context;
  uint64_t id;
};

static void entrance_name(void *argument) {
  struct naming *naming = argument;
  const struct entrance *entrance = naming->entrance;
  struct stack stack;
  stack_unwind(&(struct fault){.context = &naming->context, .pc = context_pc(&naming->context)},
               &stack);
  const struct origin_facts facts = {entrance->source,
                                     entrance->source == FPE_ORIGIN_RECEIVED ? entrance->rank : -1,
                                     {entrance->file, entrance->variable}};
  uint64_t key = hash_add_text(hash_add(facts.source, (uint32_t)facts.rank), entrance->file);
  key = hash_add_text(hash_add(key, 0), entrance->variable);
  key = hash_add(key, ledger_count_modules()); // an address may have come to mean other code
  for (size_t i = 0; i < stack.count; i++)
    key = hash_add(key, stack.frames[i].pc);
  if (!names_recall(key, &naming->id))
    naming->id = names_enter(key, &stack, facts);
}

__attribute__((noinline)) static uint64_t entrance_id(const struct entrance *entrance) {
  const int error = errno;
  struct naming naming = {.entrance = entrance};
  sigset_t saved;
  getcontext(&naming.context);
  signals_block_all(&saved);
  thread_call(entrance_name, &naming);
  signals_restore(&saved);
  errno = error;
  return naming.id;
}

void origin_tag(const struct numbers *numbers, const struct entrance *entrance) {
  size_t next = 0;
  char *number = origins_are_followed() && !thread.busy ? untagged_find(numbers, &next) : NULL;
  const uint64_t id = number ? entrance_id(entrance) : 0;
  for (; id && number; number = untagged_find(numbers, &next))
    fpe_tag_write(numbers->type, number, fpe_tag_of(id));
}

__attribute__((noinline)) void origin_note_printed_at(const struct fpe_raw_number *printed,
                                                      const struct past_stack *past,
                                                      const char *destination) {
  const int error = errno;
  ucontext_t context = {0};
  sigset_t saved;
  getcontext(&context);
  signals_block_all(&saved);
  sites_hit(&(struct fault){.event = FPE_EVENT_PRINTED,
                            .context = &context,
                            .pc = context_pc(&context),
                            .can_resume = true,
                            .message = destination,
                            .printed = printed,
                            .past = past});
  signals_restore(&saved);
  errno = error;
}

void origin_note_printed(const struct numbers *numbers, const char *destination) {
  if (!origins_are_followed() || thread.busy)
    return;
  size_t next = 0;
  for (const char *number; (number = special_find(numbers, &next));) {
    struct fpe_raw_number printed = {.type = numbers->type};
    memcpy(printed.bytes, number, fpe_float_size(numbers->type));
    origin_note_printed_at(&printed, NULL, destination);
  }
}
