#include "common/exceptions.h"
#include "common/x86_64/emulation.h"

#include <string.h>

enum { STRIDE = sizeof(struct fpe_registers), LARGEST_SCALAR = 10 };

void fpe_follower_start(struct fpe_follower *follower, const struct fpe_quest *quest,
                        struct fpe_trail *trail) {
  struct fpe_registers *values = &follower->layers[FPE_VALUES];
  const unsigned masks = fpe_registers_word(values, FPE_XSAVE_MXCSR) >> FPE_MXCSR_MASK_SHIFT;
  *trail = (struct fpe_trail){.last_address = follower->fault->pc};
  follower->progress = (struct fpe_progress){.quest = quest,
                                             .trail = trail,
                                             .trapped = ~masks & FPE_MXCSR_FLAGS,
                                             .is_scalar = true,
                                             .frame_end = quest->frame_end,
                                             .lowest_mark = UINT64_MAX};
  const struct fpe_inner_calls *inner = &quest->returned.inner;
  const uint64_t stack = values->general[FPE_RSP];
  for (size_t i = 0; i < inner->count; i++)
    follower->calls[follower->progress.depth++] =
        (struct fpe_call){stack + inner->return_slots[i], false};
  follower->progress.awaits_result = inner->count > 0;
  follower->progress.frame_end = inner->count ? stack + inner->frame_end : quest->frame_end;
  fpe_overlay_clear(&follower->overlay);
  memset(&follower->layers[FPE_MARKS], 0, STRIDE);
  memset(&follower->layers[FPE_DOUBTS], 0, STRIDE);
  fpe_registers_mask_exceptions(values);
  fpe_registers_mask_exceptions(&follower->scratch);
}

// The instructions that the processor runs.

static bool can_divide(const struct fpe_step *step, const struct fpe_registers *values) {
  const struct fpe_place *place = &step->influence.places[0];
  const unsigned spare = 64 - 8 * place->width;
  const uint64_t low = values->general[FPE_RAX];
  const uint64_t high = (place->width == 1 ? low >> 8 : values->general[FPE_RDX]) << spare;
  const uint64_t divisor = fpe_place_get(place, values).words[0] << spare;
  if (step->kind == FPE_STEP_DIVIDE)
    return high < divisor;
  const uint64_t ones = UINT64_MAX << spare, sign = UINT64_C(1) << 63;
  return divisor && high == (low << spare & sign ? ones : 0) &&
         (divisor != ones || low << spare != sign);
}

static void spread_marks(struct fpe_follower *follower, const struct fpe_step *step) {
  struct fpe_progress *progress = &follower->progress;
  struct fpe_registers *doubts = &follower->layers[FPE_DOUBTS];
  if (progress->quest->reach == FPE_REACH_ANY_INPUT) {
    memset(doubts, 0xff, sizeof *doubts);
    progress->has_doubts = true;
  }
  struct fpe_knowledge known = {follower->layers, progress->has_doubts ? doubts : NULL,
                                &follower->scratch};
  progress->marks_changed |=
      fpe_influence_apply(&step->influence, &known, &follower->layers[FPE_MARKS]);
  known.doubts = NULL;
  if (progress->has_doubts && progress->quest->reach != FPE_REACH_ANY_INPUT)
    fpe_influence_apply(&step->influence, &known, doubts);
}

// Runs an instruction that may fault. The result of a hit that the trail is about is marked, and
// that of any other is doubtful.
static void run_watching(struct fpe_follower *follower, const struct fpe_step *step,
                         bool is_first) {
  struct fpe_progress *progress = &follower->progress;
  struct fpe_registers *values = &follower->layers[FPE_VALUES];
  const struct fpe_influence *influence = &step->influence;
  union fpe_contents sources[FPE_MAX_PLACES];
  for (int i = 0; i < influence->place_count; i++)
    sources[i] = fpe_place_get(&influence->places[i], values);
  uint64_t mask;
  memcpy(&mask, values->xsave + influence->mask, sizeof mask);
  const unsigned before = fpe_registers_word(values, FPE_XSAVE_MXCSR);
  fpe_registers_set_word(values, FPE_XSAVE_MXCSR, before & ~progress->trapped);
  influence->code(values);
  const unsigned after = fpe_registers_word(values, FPE_XSAVE_MXCSR);
  const unsigned raised = after & progress->trapped;
  fpe_registers_set_word(values, FPE_XSAVE_MXCSR, before | after);
  if (!raised && !is_first)
    return;
  const uint64_t elements = progress->quest->reach == FPE_REACH_ANY_INPUT
                                ? UINT64_MAX
                                : fpe_influence_find_faults(influence, sources, mask, before,
                                                            progress->trapped, &follower->scratch);
  const bool is_later_hit =
      progress->takes_later_hits && !progress->depth && step->address == follower->fault->pc;
  if (is_first)
    progress->raised = progress->flag = raised;
  // Where underflow traps, a hit can go unseen here, and the count would be wrong.
  progress->trail->later_hits +=
      is_later_hit && raised == progress->raised && !(progress->trapped & TRAP_UNDERFLOW);
  const enum fpe_layer layer = is_first || is_later_hit ? FPE_MARKS : FPE_DOUBTS;
  fpe_influence_mark(influence, elements, &follower->layers[layer]);
  progress->has_doubts |= layer == FPE_DOUBTS;
}

// Returns whether the processor can run the step without a signal.
static bool check_operands(struct fpe_follower *follower, const struct fpe_step *step) {
  const struct fpe_registers *values = &follower->layers[FPE_VALUES];
  if (step->kind == FPE_STEP_DIVIDE || step->kind == FPE_STEP_SIGNED_DIVIDE)
    return can_divide(step, values);
  if (step->kind != FPE_STEP_SET_MODES)
    return true;
  if (fpe_any_marked(follower->layers[FPE_MARKS].operand, step->memory.size))
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
  return step->memory.size != sizeof(uint32_t) || !(values->operand[2] | values->operand[3]);
}

static void note_modes(struct fpe_follower *follower, const struct fpe_step *step) {
  struct fpe_progress *progress = &follower->progress;
  const struct fpe_quest *quest = progress->quest;
  fpe_registers_mask_exceptions(&follower->layers[FPE_VALUES]);
  progress->flag &= follower->layers[FPE_VALUES].xsave[FPE_XSAVE_MXCSR];
  if (step->kind == FPE_STEP_READ_MODES && progress->flag &&
      step->address >= quest->flag_readers.start && step->address < quest->flag_readers.end) {
    follower->layers[FPE_MARKS].operand[0] |= progress->flag;
    progress->trail->was_flag_read = true;
  }
}

static void execute(struct fpe_follower *follower, const struct fpe_step *step, bool is_first) {
  struct fpe_progress *progress = &follower->progress;
  struct fpe_registers *values = &follower->layers[FPE_VALUES];
  struct fpe_registers *marks = &follower->layers[FPE_MARKS];
  const struct fpe_memory_operand *memory = &step->memory;
  const uint64_t address = memory->size ? follower_address(follower, memory) : 0;
  const size_t size =
      fpe_overlay_read(&follower->overlay, address, values->operand, STRIDE, memory->size);
  if ((size < memory->size && (!size || !memory->is_masked)) || !check_operands(follower, step)) {
    follower_stop(follower, FPE_FATE_CRASH);
    return;
  }
  if (step->kind == FPE_STEP_BRANCH && (marks->flags & step->influence.read_flags))
    follower_stop(follower, FPE_FATE_BRANCH);
  if (step->kind == FPE_STEP_BRANCH && progress->has_read_clock && !step->runtime &&
      (follower->layers[FPE_DOUBTS].flags & step->influence.read_flags))
    follower_stop(follower, FPE_FATE_CLOCK);
  spread_marks(follower, step);
  const bool is_x87 = step->influence.rule == FPE_RULE_X87;
  if (is_x87 && is_first)
    fpe_influence_apply_x87(&step->influence,
                            &(struct fpe_knowledge){values, NULL, &follower->scratch}, true, marks);
  if (!is_x87 && (step->can_raise || is_first))
    run_watching(follower, step, is_first);
  else
    step->influence.code(values);
  if (step->kind == FPE_STEP_READ_CLOCK) {
    fpe_influence_mark(&step->influence, UINT64_MAX, &follower->layers[FPE_DOUBTS]);
    progress->has_doubts = progress->has_read_clock = true;
  }
  if (step->kind == FPE_STEP_READ_MODES || step->kind == FPE_STEP_SET_MODES)
    note_modes(follower, step);
  if (step->kind == FPE_STEP_BRANCH) {
    values->rip = values->operand[0] ? (uint64_t)step->influence.immediate : values->rip;
    follower_leave_dead_frame(follower);
  } else if (memory->is_written) {
    follower_store(follower, address, values->operand, STRIDE, size);
    progress->trail->was_in_variable |= !progress->depth && progress->is_scalar &&
                                        size <= LARGEST_SCALAR &&
                                        fpe_any_marked(marks->operand, size);
  }
  if (memory->size)
    memset(marks->operand, 0, sizeof marks->operand);
}

// The trail.

static const struct fpe_step *advance(struct fpe_follower *follower) {
  struct fpe_registers *values = &follower->layers[FPE_VALUES];
  struct fpe_trail *trail = follower->progress.trail;
  const struct fpe_step *step =
      follower->find_step(follower->overlay.context, values->rip, &trail->fate);
  if (step) {
    trail->last_address = step->address;
    values->rip += step->length;
  }
  return step;
}

void fpe_follower_finish(struct fpe_follower *follower) {
  struct fpe_progress *progress = &follower->progress;
  const struct fpe_step *step = advance(follower);
  if (!step || step->kind != FPE_STEP_COMPUTE) {
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
    return;
  }
  progress->is_scalar = step->influence.is_scalar || step->influence.rule == FPE_RULE_X87;
  progress->runtime = step->runtime;
  execute(follower, step, true);
  if (progress
          ->awaits_result) // what the library does with its dummy value is no use of that result
    memset(&follower->layers[FPE_MARKS], 0, STRIDE);
  progress->takes_later_hits = progress->quest->reach == FPE_REACH_OVERLAPPING_HITS ||
                               progress->quest->reach == FPE_REACH_THIS_CALL;
}

static bool is_gone(const struct fpe_follower *follower) {
  return !follower->progress.awaits_result && !follower->overlay.marked_bytes &&
         !fpe_any_marked(&follower->layers[FPE_MARKS], offsetof(struct fpe_registers, rip)) &&
         !(follower->progress.saved_at &&
           fpe_any_marked(follower->saved[FPE_MARKS].xsave, FPE_XSAVE_SIZE));
}

// Later hits are taken only while the program is sure to do as the copy does, and while there is
// room left to follow them to their end.
static bool can_take_later_hits(const struct fpe_follower *follower, const struct fpe_step *step) {
  const struct fpe_trail *trail = follower->progress.trail;
  return !trail->was_returned && step->kind != FPE_STEP_SYSTEM_CALL &&
         step->kind != FPE_STEP_READ_CLOCK && step->kind != FPE_STEP_SET_MODES &&
         trail->instruction_count < follower->progress.quest->budget / 2 &&
         follower->overlay.block_count < FPE_OVERLAY_CAPACITY / 2;
}

static void take_step(struct fpe_follower *follower, const struct fpe_step *step) {
  struct fpe_progress *progress = &follower->progress;
  const bool is_plain = step->kind == FPE_STEP_COMPUTE && !step->memory.is_written;
  if (step->runtime != progress->runtime)
    follower_arrive(follower, step);
  progress->runtime = step->runtime;
  progress->has_just_returned = false;
  if (step->kind == FPE_STEP_UNSUPPORTED ||
      (progress->quest->reach == FPE_REACH_ANY_INPUT && !is_plain))
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
  else if (step->kind >= FPE_STEP_JUMP)
    follower_emulate(follower, step);
  else if (step->kind != FPE_STEP_NOTHING)
    execute(follower, step, false);
  const uint64_t stack = follower->layers[FPE_VALUES].general[FPE_RSP];
  if (follower->layers[FPE_MARKS].general[FPE_RSP])
    follower_stop(follower, FPE_FATE_ADDRESS);
  if (progress->depth && stack > follower->calls[progress->depth - 1].return_slot)
    follower_stop(follower, FPE_FATE_LEFT);
  if (stack > progress->frame_end)
    progress->frame_end = stack;
}

void fpe_follower_run(struct fpe_follower *follower) {
  struct fpe_progress *progress = &follower->progress;
  struct fpe_trail *trail = progress->trail;
  for (const struct fpe_step *step;
       trail->fate == FPE_FATE_PENDING && (step = advance(follower));) {
    take_step(follower, step);
    trail->instruction_count++;
    progress->takes_later_hits &= can_take_later_hits(follower, step);
    const bool may_be_gone = trail->fate == FPE_FATE_PENDING || trail->fate == FPE_FATE_SYSTEM_CALL;
    const bool awaits_hits =
        progress->takes_later_hits && progress->quest->reach == FPE_REACH_THIS_CALL;
    if (progress->marks_changed && may_be_gone && !awaits_hits &&
        trail->instruction_count >= progress->quest->flag_readers.count) {
      progress->marks_changed = false;
      if (is_gone(follower))
        trail->fate = FPE_FATE_GONE;
    }
    if (trail->instruction_count >= progress->quest->budget)
      follower_stop(follower, FPE_FATE_TOO_LONG);
  }
}
