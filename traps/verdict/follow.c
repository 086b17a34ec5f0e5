#include "traps/verdict/follow.h"

#include "traps/x86_64/follower.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { TRAP_COST = 20 }; // of a real trap, in instructions run

// The faulting result.

static void mark_lanes(const struct fpe_machine *machine, const struct fpe_instruction *instruction,
                       const struct fpe_influence *influence, const struct fpe_lanes *lanes,
                       struct fpe_registers *marks) {
  const ZydisDecodedOperand *result = &instruction->operands[0];
  if (!lanes->count || lanes->operation.shape == FPE_SHAPE_DOT_PRODUCT ||
      !(result->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
    fpe_influence_mark_results(influence, marks);
    return;
  }
  const bool is_mask = result->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       ZydisRegisterGetClass(result->reg.value) == ZYDIS_REGCLASS_MASK;
  const size_t size = lanes->operation.result_size;
  for (int i = 0; i < lanes->count; i++) {
    const size_t index = lanes->faulting[i].index;
    uint8_t *lane = fpe_registers_at(
        marks, fpe_machine_locate_operand(machine, result, is_mask ? index / 8 : index * size));
    if (is_mask)
      *lane |= 1 << index % 8;
    else
      memset(lane, 0xff, size);
  }
}

// The x87 traps at its next instruction, so only a result in its own registers is still untouched.
static bool finish_x87(const struct fpe_fault_site *site, const struct fpe_code *code,
                       struct fpe_registers *registers, struct fpe_registers *marks) {
  const struct fpe_lanes *lanes = site->lanes;
  if (!lanes->count || lanes->operation.is_conversion ||
      lanes->operation.family == FPE_FAMILY_COMPARISON)
    return false;
  const bool is_past = fpe_machine_is_past_fault(site->machine);
  const bool has_result = is_past && lanes->raised >= FPE_RAISED_OVERFLOW;
  registers->rip += is_past ? 0 : site->instruction->info.length;
  if (!has_result && fpe_execute(code, registers))
    return false;
  const ptrdiff_t result =
      fpe_machine_locate(site->machine, fpe_operation_x87_result(site->instruction), 0);
  memset(fpe_registers_at(marks, result), 0xff, 10);
  if (!site->instruction->info.operand_count_visible) // some of these have a second result
    memset(fpe_registers_at(marks, result + 16), 0xff, 10);
  return true;
}

bool fpe_follow_finish(const struct fpe_fault_site *site, struct fpe_registers *registers,
                       struct fpe_registers *marks) {
  struct fpe_influence influence;
  *registers = site->machine->registers;
  memset(marks, 0, sizeof *marks);
  fpe_execute_mask_exceptions(registers);
  if (!fpe_influence_prepare(site->machine, site->instruction, &influence))
    return false;
  if (site->lanes->unit == FPE_UNIT_X87)
    return finish_x87(site, &influence.code, registers, marks);
  mark_lanes(site->machine, site->instruction, &influence, site->lanes, marks);
  registers->rip += site->instruction->info.length;
  return fpe_execute(&influence.code, registers) == 0;
}

// The instructions after it.

static bool is_masked(const struct fpe_instruction *instruction) {
  return instruction->info.avx.mask.reg > ZYDIS_REGISTER_K0 ||
         strstr(fpe_instruction_name(instruction), "maskmov");
}

static void execute(struct follower *follower, const struct step *step, bool marks_faults) {
  if (!step->is_executable) {
    follower_stop(follower, FPE_FATE_UNSUPPORTED);
    return;
  }
  const struct fpe_instruction *instruction = &step->instruction;
  struct fpe_registers *registers = &follower->machine.registers, *marks = &follower->marks;
  const uint64_t address = step->memory ? follower_address(follower, step, step->memory) : 0;
  size_t size = step->memory ? step->memory->size / 8 : 0;
  if (size) {
    const size_t present =
        fpe_overlay_read(&follower->overlay, address, registers->operand, marks->operand, size);
    if (present < size && (!present || !is_masked(instruction)))
      follower_stop_at_missing_memory(follower);
    size = present;
  }
  fpe_execute_mask_exceptions(registers);
  const int experiments = fpe_influence_apply(&step->influence, registers, marks);
  follower->cost += experiments;
  follower->marks_changed |= experiments > 0;
  if (marks_faults) {
    struct fpe_lanes lanes;
    fpe_lanes_find(&follower->machine, instruction, &step->influence.code,
                   fpe_lanes_trapped(&follower->site->machine->registers, FPE_UNIT_VECTOR), &lanes);
    follower->cost += (uint64_t)TRAP_COST * lanes.count;
    if (lanes.raised)
      mark_lanes(&follower->machine, instruction, &step->influence, &lanes, marks);
  }
  if (fpe_execute(&step->influence.code, registers))
    follower_stop(follower, FPE_FATE_CRASH);
  if (instruction->info.meta.category == ZYDIS_CATEGORY_COND_BR) {
    const uint64_t distance = registers->operand[0] ? instruction->operands[0].imm.value.u : 0;
    follower_jump(follower, (struct word){registers->rip + distance, marks->operand[0]});
  } else if (size && (step->memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
    follower_store(follower, address, registers->operand, marks->operand, size);
    follower->trail->was_in_variable |= !follower->depth && size <= fpe_format_size(FPE_EXTENDED) &&
                                        follower->site->lanes->operation.lane_count == 1 &&
                                        fpe_any_marked(marks->operand, size);
  }
  memset(marks->operand, 0, sizeof marks->operand);
}

static const struct step *find_step(struct follower *follower, uint64_t address) {
  size_t slot = (address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % STEP_SLOTS;
  while (follower->steps[slot] && follower->steps[slot]->instruction.address != address)
    slot = (slot + 1) % STEP_SLOTS;
  if (follower->steps[slot])
    return follower->steps[slot];
  struct step *step = follower->step_count < STEP_SLOTS / 2 ? malloc(sizeof *step) : NULL;
  if (!step) {
    follower_stop(follower, FPE_FATE_TOO_LONG);
    return NULL;
  }
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH], marks[sizeof bytes];
  const size_t size = fpe_overlay_read(&follower->overlay, address, bytes, marks, sizeof bytes);
  if (!fpe_instruction_decode(&step->instruction, address, bytes, size)) {
    free(step);
    follower_stop_at_missing_memory(follower);
    return NULL;
  }
  step->memory = fpe_instruction_memory(&step->instruction);
  step->is_executable =
      fpe_influence_prepare(&follower->machine, &step->instruction, &step->influence);
  follower->step_count++;
  return follower->steps[slot] = step;
}

static bool is_gone(const struct follower *follower) {
  return !follower->overlay.marked_bytes &&
         !fpe_any_marked(&follower->marks, offsetof(struct fpe_registers, rip)) &&
         !fpe_any_marked(follower->saved_marks.xsave, FPE_XSAVE_SIZE);
}

static void run(struct follower *follower, bool every_hit, uint64_t budget) {
  struct fpe_trail *trail = follower->trail;
  struct fpe_registers *registers = &follower->machine.registers;
  const struct step *step = NULL;
  while (trail->fate == FPE_FATE_PENDING && (step = find_step(follower, registers->rip))) {
    const bool awaits_hits = every_hit && !trail->was_returned;
    registers->rip += step->instruction.info.length;
    follower->marks_changed = false;
    if (!follower_emulate(follower, step))
      execute(follower, step,
              awaits_hits && step->instruction.address == follower->site->instruction->address);
    if (follower->marks.general[FPE_RSP])
      follower_stop(follower, FPE_FATE_ADDRESS);
    if (follower->depth &&
        registers->general[FPE_RSP] > follower->return_slots[follower->depth - 1])
      follower_stop(follower, FPE_FATE_LEFT);
    if (registers->general[FPE_RSP] > follower->frame_end)
      follower->frame_end = registers->general[FPE_RSP];
    trail->instruction_count++;
    const bool may_be_gone = trail->fate == FPE_FATE_PENDING || trail->fate == FPE_FATE_SYSTEM_CALL;
    if (follower->marks_changed && may_be_gone && (!every_hit || trail->was_returned) &&
        is_gone(follower))
      trail->fate = FPE_FATE_GONE;
    if (++follower->cost >= budget)
      follower_stop(follower, FPE_FATE_TOO_LONG);
  }
  if (step)
    fpe_instruction_format(&step->instruction, trail->last_instruction,
                           sizeof trail->last_instruction);
}

void fpe_follow(const struct fpe_fault_site *site, bool every_hit, uint64_t budget,
                struct fpe_trail *trail) {
  *trail = (struct fpe_trail){.fate = FPE_FATE_TOO_LONG};
  // Fresh pages cost nothing until they are touched, and are aligned as the registers need.
  struct follower *follower =
      mmap(NULL, sizeof *follower, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (follower == MAP_FAILED)
    return;
  follower->machine = *site->machine;
  follower->overlay.machine = &follower->machine;
  follower->site = site;
  follower->trail = trail;
  follower->frame_end = site->frame_end;
  follower->lowest_mark = UINT64_MAX;
  if (!fpe_follow_finish(site, &follower->machine.registers, &follower->marks))
    trail->fate = FPE_FATE_UNSUPPORTED;
  else
    trail->fate = fpe_any_marked(follower->marks.operand, FPE_VECTOR_SIZE) ? FPE_FATE_STORED
                                                                           : FPE_FATE_PENDING;
  run(follower, every_hit, budget);
  for (size_t slot = 0; slot < STEP_SLOTS; slot++)
    free(follower->steps[slot]);
  fpe_overlay_free(&follower->overlay);
  munmap(follower, sizeof *follower);
}
