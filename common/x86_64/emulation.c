#include "common/x86_64/emulation.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { RED_ZONE = 128, DIRECTION_FLAG = 1 << 10 };

// Up to 64 bits, in each layer.
struct word {
  uint64_t layers[FPE_LAYERS];
};

// Memory and the stack.

static struct word get_general(const struct fpe_follower *follower, size_t index) {
  struct word word = {0};
  for (size_t layer = 0; index != FPE_NO_REGISTER && layer < FPE_LAYERS; layer++)
    word.layers[layer] = follower->layers[layer].general[index];
  return word;
}

static void set_general(struct fpe_follower *follower, size_t index, struct word word) {
  follower->progress.marks_changed |=
      follower->layers[FPE_MARKS].general[index] != word.layers[FPE_MARKS];
  for (size_t layer = 0; layer < FPE_LAYERS; layer++)
    follower->layers[layer].general[index] = word.layers[layer];
}

static uint64_t use_as_address(struct fpe_follower *follower, struct word word) {
  if (word.layers[FPE_MARKS])
    follower_stop(follower, FPE_FATE_ADDRESS);
  return word.layers[FPE_VALUES];
}

uint64_t follower_address(struct fpe_follower *follower, const struct fpe_memory_operand *operand) {
  const uint64_t address =
      operand->displacement + use_as_address(follower, get_general(follower, operand->base)) +
      use_as_address(follower, get_general(follower, operand->index)) * operand->scale;
  return (operand->is_short ? (uint32_t)address : address) +
         (operand->is_thread_local ? follower->fault->fs_base : 0);
}

static struct word load(struct fpe_follower *follower, uint64_t address, size_t size) {
  struct word word = {0};
  if (fpe_overlay_read(&follower->overlay, address, &word, sizeof(uint64_t), size) < size)
    follower_stop(follower, FPE_FATE_CRASH);
  return word;
}

// No compiler invents a store outside the frame, so the source has asked for any that we see.
void follower_store(struct fpe_follower *follower, uint64_t address, const void *bytes,
                    size_t stride, size_t size) {
  struct fpe_progress *progress = &follower->progress;
  struct fpe_overlay *overlay = &follower->overlay;
  if (fpe_any_marked((const uint8_t *)bytes + FPE_MARKS * stride, size)) {
    const uint64_t stack = follower->layers[FPE_VALUES].general[FPE_RSP];
    if (address < stack - RED_ZONE || address + size > progress->frame_end)
      follower_stop(follower, FPE_FATE_STORED);
    if (address < progress->dead_below) // it is a frame again
      progress->dead_below = address;
    if (address < progress->lowest_mark)
      progress->lowest_mark = address;
  }
  const size_t marked_before = overlay->marked_bytes;
  if (fpe_overlay_write(overlay, address, bytes, stride, size) < size)
    follower_stop(follower, overlay->block_count == FPE_OVERLAY_CAPACITY ? FPE_FATE_TOO_LONG
                                                                         : FPE_FATE_CRASH);
  progress->marks_changed |= overlay->marked_bytes != marked_before;
}

static void store(struct fpe_follower *follower, uint64_t address, struct word word, size_t size) {
  follower_store(follower, address, &word, sizeof(uint64_t), size);
}

static void push(struct fpe_follower *follower, struct word word) {
  store(follower, follower->layers[FPE_VALUES].general[FPE_RSP] -= 8, word, 8);
}

static struct word pop(struct fpe_follower *follower) {
  uint64_t *stack = &follower->layers[FPE_VALUES].general[FPE_RSP];
  *stack += 8;
  return load(follower, *stack - 8, 8);
}

static size_t general_operand(const struct fpe_step *step) {
  return (step->influence.places[0].offsets[0] - offsetof(struct fpe_registers, general)) / 8;
}

static struct word get_operand(struct fpe_follower *follower, const struct fpe_step *step) {
  switch (step->influence.places[0].kind) {
  case FPE_PLACE_GENERAL:
    return get_general(follower, general_operand(step));
  case FPE_PLACE_MEMORY:
    return load(follower, follower_address(follower, &step->memory), 8);
  default:
    return (struct word){{(uint64_t)step->influence.immediate}};
  }
}

// Control.

// By the ABI nothing below the stack pointer outlives a call, but assembly may pick a result up
// from there at once.
void follower_leave_dead_frame(struct fpe_follower *follower) {
  struct fpe_progress *progress = &follower->progress;
  if (progress->lowest_mark < progress->dead_below) {
    fpe_overlay_unmark(&follower->overlay, progress->lowest_mark, progress->dead_below);
    progress->lowest_mark = progress->dead_below;
    progress->marks_changed = true;
  }
  progress->dead_below = 0;
}

static void jump(struct fpe_follower *follower, struct word target) {
  if (target.layers[FPE_MARKS])
    follower_stop(follower, FPE_FATE_BRANCH);
  follower->layers[FPE_VALUES].rip = target.layers[FPE_VALUES];
  follower_leave_dead_frame(follower);
}

static void call(struct fpe_follower *follower, const struct fpe_step *step, struct word target) {
  const struct fpe_registers *values = &follower->layers[FPE_VALUES];
  push(follower, (struct word){{values->rip}});
  if (follower->progress.depth == FPE_MAX_DEPTH)
    follower_stop(follower, FPE_FATE_TOO_LONG);
  else
    follower->calls[follower->progress.depth++] =
        (struct fpe_call){values->general[FPE_RSP], step->runtime == FPE_RUNTIME_LIBC};
  jump(follower, target);
}

// In the layers from `first` on, clears the vector registers from `number` up to `end`, each from
// byte `start` on.
static void clear_vectors(struct fpe_follower *follower, size_t first, size_t number, size_t end,
                          size_t start) {
  for (; number < end; number++)
    for (size_t byte = start; byte < FPE_VECTOR_SIZE; byte += 16) {
      const ptrdiff_t offset = fpe_registers_locate_vector(follower->fault, number, byte);
      for (size_t layer = first; offset >= 0 && layer < FPE_LAYERS; layer++)
        memset(fpe_registers_at(&follower->layers[layer], offset), 0, 16);
    }
  follower->progress.marks_changed = true;
}

static void unmark_vectors_from(struct fpe_follower *follower, size_t number) {
  const ptrdiff_t masks = fpe_registers_locate_mask(follower->fault, 0);
  clear_vectors(follower, FPE_MARKS, 0, number, 16);
  clear_vectors(follower, FPE_MARKS, number, 32, 0);
  for (size_t layer = FPE_MARKS; masks >= 0 && layer < FPE_LAYERS; layer++)
    memset(fpe_registers_at(&follower->layers[layer], masks), 0, 8 * sizeof(uint64_t));
}

// Between its own functions a compiler may pass a value in any register, or keep one there over a
// call, so marks outlive calls and returns. But at the border of a runtime the ABI holds, and only
// the registers of arguments or of results mean anything. Only libm gets a number from a callback.
void follower_arrive(struct fpe_follower *follower, const struct fpe_step *step) {
  static const int scratch[] = {FPE_RCX, FPE_RSI, FPE_RDI, 8, 9, 10, 11};
  static const size_t vector_arguments[] = {[FPE_RUNTIME_LIBC] = 8,
                                            [FPE_RUNTIME_LIBM] = 8,
                                            [FPE_RUNTIME_OPENMP] = 2,
                                            [FPE_RUNTIME_NO_FLOATS] = 0};
  if (!follower->progress.has_just_returned) {
    if (step->runtime)
      unmark_vectors_from(follower, vector_arguments[step->runtime]);
    return;
  }
  for (size_t layer = FPE_MARKS; layer < FPE_LAYERS; layer++) {
    for (size_t i = 0; i < sizeof scratch / sizeof *scratch; i++)
      follower->layers[layer].general[scratch[i]] = 0;
    follower->layers[layer].flags = 0;
    fpe_registers_set_word(&follower->layers[layer], FPE_XSAVE_X87_STATUS, 0);
  }
  unmark_vectors_from(follower, !step->runtime || step->runtime == FPE_RUNTIME_LIBM ? 2 : 0);
}

static bool result_is_marked(const struct fpe_follower *follower) {
  const struct fpe_returned returned = follower->progress.quest->returned;
  const struct fpe_registers *marks = &follower->layers[FPE_MARKS];
  return fpe_any_marked(returned.is_float ? marks->xsave + FPE_XSAVE_XMM
                                          : (const void *)marks->general,
                        returned.size);
}

static bool results_are_finite(const struct fpe_follower *follower,
                               const struct fpe_inner_calls *inner) {
  const unsigned exponent = inner->result_size == sizeof(float) ? 0x7f80 : 0x7ff0;
  for (size_t lane = 1; lane <= inner->checked_lanes; lane++) {
    const ptrdiff_t top =
        fpe_registers_locate_vector(follower->fault, 0, lane * inner->result_size - 2);
    if (top < 0 ||
        (fpe_registers_word(&follower->layers[FPE_VALUES], (size_t)top) & exponent) == exponent)
      return false;
  }
  return true;
}

static void return_from_call(struct fpe_follower *follower) {
  struct fpe_progress *progress = &follower->progress;
  const uint64_t slot = follower->layers[FPE_VALUES].general[FPE_RSP];
  jump(follower, pop(follower));
  const bool is_outermost = !progress->depth;
  if (is_outermost ? slot + 8 < progress->frame_end
                   : follower->calls[--progress->depth].return_slot != slot)
    follower_stop(follower, FPE_FATE_LEFT);
  else if (is_outermost && !progress->trail->was_returned && result_is_marked(follower))
    follower_stop(follower, FPE_FATE_RETURNED);
  else
    progress->trail->was_returned |= is_outermost;
  const struct fpe_inner_calls *inner = &progress->quest->returned.inner;
  if (progress->awaits_result && progress->depth == inner->result_depth) {
    memset(follower->layers[FPE_MARKS].xsave + FPE_XSAVE_XMM, 0xff, inner->result_size);
    progress->awaits_result = false;
    if (inner->checked_lanes)
      follower_stop(follower,
                    results_are_finite(follower, inner) ? FPE_FATE_GONE : FPE_FATE_RETURNED);
  }
  progress->dead_below = slot;
  progress->has_just_returned = true;
}

// The calls that allocating, printing and exiting make are answered here; no call is ever made.
static void pretend_system_call(struct fpe_follower *follower, const struct fpe_step *step) {
  const uint64_t *general = follower->layers[FPE_VALUES].general;
  const uint64_t *marks = follower->layers[FPE_MARKS].general;
  const size_t depth = follower->progress.depth;
  if (step->runtime) // which keeps nothing in vector registers over a call
    unmark_vectors_from(follower, 0);
  set_general(follower, FPE_RCX, (struct word){0});
  set_general(follower, 11, (struct word){0});
  uint64_t result = 0;
  switch (general[FPE_RAX]) {
  case SYS_exit:
  case SYS_exit_group:
    follower_stop(follower, (uint32_t)marks[FPE_RDI] ? FPE_FATE_OUTPUT : FPE_FATE_GONE);
    break;
  case SYS_write:
    result = general[FPE_RDX];
    for (uint64_t i = 0;
         i < result && follower->overlay.marked_bytes && !follower->progress.trail->fate; i++)
      if (load(follower, general[FPE_RSI] + i, 1).layers[FPE_MARKS])
        follower_stop(follower, FPE_FATE_OUTPUT);
    break;
  case SYS_mmap:
    if (!(general[10] & MAP_ANONYMOUS) || (general[10] & MAP_FIXED))
      follower_stop(follower, FPE_FATE_SYSTEM_CALL);
    result = fpe_overlay_allocate(&follower->overlay, general[FPE_RSI]);
    break;
  case SYS_mprotect:
  case SYS_munmap:
    break;
  case SYS_fstat: // these fail, which malloc and stdio take in their stride; the program might not
  case SYS_newfstatat:
  case SYS_getrandom:
  case SYS_brk:
    if (!depth || !follower->calls[depth - 1].is_from_libc)
      follower_stop(follower, FPE_FATE_SYSTEM_CALL);
    result = general[FPE_RAX] == SYS_brk ? 0 : -ENOSYS;
    break;
  default:
    follower_stop(follower, FPE_FATE_SYSTEM_CALL);
    return;
  }
  if (marks[FPE_RAX] || marks[FPE_RDI] || marks[FPE_RSI] || marks[FPE_RDX])
    follower_stop(follower, FPE_FATE_OUTPUT);
  set_general(follower, FPE_RAX, (struct word){{result}});
}

// Instructions with no single memory operand.

// One element of a string move or fill; a repeated one comes round again.
static void run_string(struct fpe_follower *follower, const struct fpe_step *step) {
  struct fpe_registers *values = &follower->layers[FPE_VALUES];
  const size_t size = step->memory.size;
  if (values->flags & DIRECTION_FLAG)
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
  if (step->repeats && !use_as_address(follower, get_general(follower, FPE_RCX)))
    return;
  struct word element = get_general(follower, FPE_RAX);
  if (step->kind == FPE_STEP_MOVE_STRING) {
    element = load(follower, use_as_address(follower, get_general(follower, FPE_RSI)), size);
    values->general[FPE_RSI] += size;
  }
  store(follower, use_as_address(follower, get_general(follower, FPE_RDI)), element, size);
  values->general[FPE_RDI] += size;
  if (step->repeats && --values->general[FPE_RCX])
    values->rip = step->address;
}

static struct word get_element(const union fpe_contents layers[FPE_LAYERS], size_t index,
                               size_t size) {
  struct word word = {0};
  for (size_t layer = 0; layer < FPE_LAYERS; layer++)
    memcpy(&word.layers[layer], layers[layer].bytes + index * size, size);
  return word;
}

static void run_gather_or_scatter(struct fpe_follower *follower, const struct fpe_step *step) {
  enum { DATA, INDICES, MASK, PLACES };
  const struct fpe_place *places = step->influence.places;
  const size_t size = places[DATA].element, count = step->influence.element_count;
  const uint64_t base = follower_address(follower, &step->memory);
  union fpe_contents held[PLACES][FPE_LAYERS];
  for (size_t place = 0; place < PLACES; place++)
    for (size_t layer = 0; layer < FPE_LAYERS; layer++)
      held[place][layer] = fpe_place_get(&places[place], &follower->layers[layer]);
  for (size_t i = 0; i < count; i++) {
    const size_t bit = places[MASK].kind == FPE_PLACE_MASK ? i : 8 * size * (i + 1) - 1;
    const struct word active = get_element(held[MASK], bit / 8, 1);
    if (active.layers[FPE_MARKS] >> bit % 8 & 1)
      follower_stop(follower, FPE_FATE_ADDRESS);
    if (!(active.layers[FPE_VALUES] >> bit % 8 & 1))
      continue;
    const size_t index_size = places[INDICES].element;
    const uint64_t index = use_as_address(follower, get_element(held[INDICES], i, index_size));
    const uint64_t address =
        base + (index_size == 4 ? (uint64_t)(int32_t)index : index) * step->memory.scale;
    if (step->kind == FPE_STEP_SCATTER) {
      store(follower, address, get_element(held[DATA], i, size), size);
      continue;
    }
    const struct word element = load(follower, address, size);
    for (size_t layer = 0; layer < FPE_LAYERS; layer++)
      memcpy(held[DATA][layer].bytes + i * size, &element.layers[layer], size);
  }
  for (size_t layer = 0; layer < FPE_LAYERS; layer++) {
    memset(held[DATA][layer].bytes + count * size, 0, FPE_VECTOR_SIZE - count * size);
    if (step->kind == FPE_STEP_GATHER)
      fpe_place_put(&places[DATA], &follower->layers[layer], &held[DATA][layer]);
    fpe_place_put(&places[MASK], &follower->layers[layer], &(union fpe_contents){0});
  }
  follower->progress.marks_changed = true;
}

static void save_or_restore(struct fpe_follower *follower, const struct fpe_step *step) {
  const bool saves = step->kind == FPE_STEP_SAVE_VECTORS;
  const uint64_t address = follower_address(follower, &step->memory);
  if (follower->progress.saved_at != (saves ? 0 : address)) {
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
    return;
  }
  for (size_t layer = 0; layer < FPE_LAYERS; layer++) {
    uint8_t *live = follower->layers[layer].xsave, *saved = follower->saved[layer].xsave;
    memcpy(saves ? saved : live, saves ? live : saved, FPE_XSAVE_SIZE);
  }
  follower->progress.saved_at = saves ? address : 0;
  follower->progress.marks_changed = true;
}

void follower_emulate(struct fpe_follower *follower, const struct fpe_step *step) {
  switch (step->kind) {
  case FPE_STEP_JUMP:
    jump(follower, get_operand(follower, step));
    break;
  case FPE_STEP_CALL:
    call(follower, step, get_operand(follower, step));
    break;
  case FPE_STEP_RETURN:
    return_from_call(follower);
    break;
  case FPE_STEP_PUSH:
    push(follower, get_operand(follower, step));
    break;
  case FPE_STEP_POP:
    set_general(follower, general_operand(step), pop(follower));
    break;
  case FPE_STEP_LEAVE:
    set_general(follower, FPE_RSP, get_general(follower, FPE_RBP));
    set_general(follower, FPE_RBP, pop(follower));
    break;
  case FPE_STEP_SET:
    set_general(follower, general_operand(step), (struct word){{step->memory.displacement}});
    break;
  case FPE_STEP_SYSTEM_CALL:
    pretend_system_call(follower, step);
    break;
  case FPE_STEP_ZERO_VECTORS:
    clear_vectors(follower, FPE_VALUES, 0, 16, (size_t)step->influence.immediate);
    break;
  case FPE_STEP_SAVE_VECTORS:
  case FPE_STEP_RESTORE_VECTORS:
    save_or_restore(follower, step);
    break;
  case FPE_STEP_MOVE_STRING:
  case FPE_STEP_FILL_STRING:
    run_string(follower, step);
    break;
  default:
    run_gather_or_scatter(follower, step);
  }
}
