#include "libfpe/poison/stack.h"

#include "libfpe/hooks.h"
#include "libfpe/interpose/next.h"
#include "libfpe/poison/origins.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"

#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
  RED_ZONE = 128,
  END_MARGIN = 4096,         // left alone at the end of a stack
  DEPTH = 32 << 10,          // filled below the function's fixed frame, for arrays of varying size
  FIRST_DEPTH = 1 << 20,     // the same, on its first entry
  LARGEST_MAIN = 1024 << 20, // of an unlimited stack
};

struct range {
  uintptr_t low, high;
};

static _Thread_local struct {
  struct range whole;
  struct range lent; // spans the other stacks that are local arrays of this thread
  bool is_main;
} stack;

static bool range_has(struct range range, uintptr_t address) {
  return address >= range.low && address < range.high;
}

// The kernel puts the program's name at the very top, and keeps the limit's worth below it free.
static uintptr_t main_stack_end(void) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_STACK, &limit);
  return stack.whole.high - (limit.rlim_cur < LARGEST_MAIN ? limit.rlim_cur : LARGEST_MAIN);
}

void stack_poison_start(void) {
  stack.is_main = true;
  stack.whole.high = getauxval(AT_EXECFN) + PATH_MAX;
  stack.whole.low = main_stack_end();
}

void fpe_poison_start_thread(void) {
  pthread_attr_t attributes;
  if (!process.options.poison || pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  void *low;
  size_t size;
  if (pthread_attr_getstack(&attributes, &low, &size) == 0)
    stack.whole = (struct range){(uintptr_t)low, (uintptr_t)low + size};
  pthread_attr_destroy(&attributes);
}

bool stack_poison(const ucontext_t *context, const struct stack_fill *fill) {
  const uintptr_t top = context_sp(context);
  const uintptr_t limit = stack.is_main ? main_stack_end() : 0; // the program may have lowered it
  const uintptr_t end = (limit > stack.whole.low ? limit : stack.whole.low) + END_MARGIN;
  const struct range unused = {end, top};
  // The signal frame lies there if the thread is on a signal stack that is a local array.
  if (top < end + RED_ZONE || top >= stack.whole.high || range_has(stack.lent, top) ||
      range_has(unused, (uintptr_t)context))
    return false;

  const size_t depth = (size_t)fill->function->frame_size + (fill->first ? FIRST_DEPTH : DEPTH);
  const uintptr_t low = top - end > depth ? top - depth : end;
  const uint64_t word = origin_word(fill->origin, fill->floats || process.options.poison_floats);
  poison_fill(low & -sizeof word, fill->red_zone_is_free ? top : top - RED_ZONE, word);

  const uintptr_t frame_pointer = top - sizeof word;
  for (uint64_t slots = fill->function->odd_floats; slots; slots &= slots - 1)
    ((uint32_t *)frame_pointer)[-2 * __builtin_ctzll(slots) - 1] = (uint32_t)word;
  return true;
}

// Below a stack that is a local array lie the live frames of the thread itself.
static void stack_lend(struct range part) {
  if (!range_has(stack.whole, part.high - 1))
    return;
  if (!stack.lent.high || part.low < stack.lent.low)
    stack.lent.low = part.low;
  if (part.high > stack.lent.high)
    stack.lent.high = part.high;
}

// Unless makecontext() made it, a context has anything at all in `uc_stack`.
void fpe_poison_enter_context(const ucontext_t *context) {
  const uintptr_t low = (uintptr_t)context->uc_stack.ss_sp;
  const struct range own = {low, low + context->uc_stack.ss_size};
  if (range_has(own, context_sp(context)))
    stack_lend(own);
}

EXPORTED int clone(int (*routine)(void *), void *top, int flags, void *argument, ...) {
  static void *next;
  va_list rest;
  va_start(rest, argument);
  void *parent_id = va_arg(rest, void *), *storage = va_arg(rest, void *);
  void *child_id = va_arg(rest, void *);
  va_end(rest);
  stack_lend((struct range){(uintptr_t)__builtin_frame_address(0), (uintptr_t)top});
  return NEXT_IN(next, clone)(routine, top, flags, argument, parent_id, storage, child_id);
}
