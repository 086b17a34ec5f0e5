#include "traps/scan/retrace.h"

#include "symbolize/x86_64/calls.h"
#include "traps/scan/x86_64/concrete.h"
#include "traps/scan/x86_64/opened.h"

#include <string.h>

enum { MOST_STEPS = 200, MOST_CALLERS = 4, GENERAL_COUNT = 16, PLACE_RDI = PLACE_GENERAL + 7 };

/* One instruction that ran on the way to the call. */
typedef struct step {
  const scan_instruction *instruction;
  const scan_image *image;
  uint64_t bias;
  content before[GENERAL_COUNT]; /* the general registers, as far as later ones show them */
  content stored_at;
  routine called;
} step;

typedef struct caller {
  const struct fpe_raw_module *raw;
  module *code;
  scan_file file;
  scan_function function;
  int call; /* the index of its instruction */
} caller;

typedef struct path {
  const struct fpe_record *record;
  const machine *process;
  arena *memory;
  caller callers[MOST_CALLERS];
  int caller_count;
  step steps[MOST_STEPS]; /* the latest first */
  int step_count, running;
  bool knows_stores;
} path;

/* The name, or "" if it is not known; and in `*start` the address, if it is in the same module. */
static const char *find_callee(module *code, uint64_t return_address, uint64_t *start) {
  callee target = {0};
  symbol holder;
  call_find_before(code, return_address, &target);
  *start = target.address;
  return target.import
             ?: module_find_symbol(code, target.address, &holder) && holder.start == target.address
                ? holder.name
                : "";
}

static caller *caller_open(path *self, size_t number) {
  const struct fpe_raw_frame *raw = &self->record->frames[number];
  if (number >= self->record->frame_count || raw->exact || self->caller_count == MOST_CALLERS)
    return NULL;
  caller *added = &self->callers[self->caller_count];
  const char *why_not;
  added->raw = fpe_record_find_module(self->record, raw->pc - 1);
  added->code = added->raw ? module_open(added->raw->path, &why_not) : NULL;
  added->file.fd = -1;
  self->caller_count += added->code != NULL;
  return added->code ? added : NULL;
}

static bool caller_decode(path *self, caller *from, const struct fpe_raw_frame *raw) {
  return scan_file_open(&from->file, from->raw->path, self->memory) &&
         (from->call = scan_file_decode_at(&from->file, raw->pc - from->raw->bias - 1,
                                           &from->function, self->memory)) != NOWHERE;
}

/* Going backwards. */

static void take_registers(const struct fpe_raw_frame *raw, content general[GENERAL_COUNT]) {
  static const uint8_t dwarf_numbers[GENERAL_COUNT] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                       8, 9, 10, 11, 12, 13, 14, 15};
  for (int i = 0; i < GENERAL_COUNT; i++)
    if (raw->known >> dwarf_numbers[i] & 1)
      general[i] = content_of_word(raw->registers[dwarf_numbers[i]]);
}

/* A loop has often stepped its pointer by the time of the call, which can be undone. */
static void undo(const scan_instruction *instruction, content general[GENERAL_COUNT]) {
  const scan_operand *out = &instruction->out, *last = &instruction->last;
  const ZydisMnemonic mnemonic = instruction->mnemonic;
  const bool is_whole =
      out->type == OPERAND_REGISTER && out->place >= PLACE_GENERAL && out->size >= 4;
  content after = is_whole ? general[out->place - PLACE_GENERAL] : (content){0};
  after.known &= out->size == 4 ? 0xf : 0xff;
  content stack = general[PLACE_RSP - PLACE_GENERAL];
  for (int i = 0; i < GENERAL_COUNT; i++)
    if (instruction->writes & PLACE_BIT(PLACE_GENERAL + i))
      general[i].known = 0;
  if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_CALL) {
    stack.words[0] += mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : 0;
    general[PLACE_RSP - PLACE_GENERAL] = stack;
  } else if (after.known && mnemonic == ZYDIS_MNEMONIC_MOV && last->type == OPERAND_REGISTER) {
    if (after.known > general[last->place - PLACE_GENERAL].known)
      general[last->place - PLACE_GENERAL] = after;
  } else if (after.known &&
             (mnemonic == ZYDIS_MNEMONIC_INC ||
              (last->type == OPERAND_IMMEDIATE &&
               (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)))) {
    after.words[0] -=
        mnemonic == ZYDIS_MNEMONIC_INC
            ? 1
            : (uint64_t)(mnemonic == ZYDIS_MNEMONIC_ADD ? last->number : -last->number);
    general[out->place - PLACE_GENERAL] = after;
  }
}

/* Adds the instructions that certainly ran before the call. Gives whether they start the function.
 * Any other call, and a string instruction, may have changed memory in ways that we cannot see. */
static bool walk_back(path *self, const caller *in, content general[GENERAL_COUNT]) {
  const scan_function *function = &in->function;
  for (int at = in->call; self->step_count < MOST_STEPS;) {
    const int before = scan_function_predecessor(function, at, NOWHERE);
    if (before == NOWHERE || at == 0 || scan_function_predecessor(function, at, before) != NOWHERE)
      return at == 0 && before == NOWHERE;
    const scan_instruction *instruction = &function->code.items[at = before];
    step *added = &self->steps[self->step_count];
    *added = (step){.instruction = instruction, .image = function->image, .bias = in->raw->bias};
    if (instruction->flow == FLOW_CALL
            ? !routine_find(find_callee(in->code, instruction[1].address, &(uint64_t){0}),
                            &added->called)
            : instruction->out.type == OPERAND_NONE && (instruction->writes & PLACE_BIT(PLACE_RDI)))
      return false;
    undo(instruction, general);
    memcpy(added->before, general, sizeof added->before);
    self->step_count++;
  }
  return false;
}

/* Not if it got there by way of another function's last jump. */
static bool calls_directly(const caller *outer, uint64_t pc, const caller *inner) {
  const uint64_t wanted = inner->function.code.items[0].address;
  uint64_t start;
  const char *name = find_callee(outer->code, pc - outer->raw->bias, &start);
  return (start ? outer->raw == inner->raw : module_find_export(inner->code, name, &start)) &&
         start == wanted;
}

static void path_find(path *self, caller *in, size_t number) {
  content general[GENERAL_COUNT] = {0};
  while (caller_decode(self, in, &self->record->frames[number])) {
    take_registers(&self->record->frames[number], general);
    if (!walk_back(self, in, general))
      return;
    const caller *inner = in;
    in = caller_open(self, ++number);
    if (!in || !calls_directly(in, self->record->frames[number].pc, inner))
      return;
  }
}

/* Going forwards. */

/* Memory still holds what was loaded, unless a later store may have hit it. */
static content load(void *context, const scan_operand *operand, uint64_t address) {
  const path *self = context;
  const step *now = &self->steps[self->running];
  const scan_section *section = scan_image_section(now->image, address - now->bias, operand->size);
  for (const step *later = self->steps;
       later < now && self->knows_stores && (!section || section->is_writable); later++) {
    const uint64_t start = later->stored_at.words[0];
    if (later->instruction->is_store &&
        (!later->stored_at.known ||
         (start < address + operand->size && address < start + later->instruction->out.size)))
      return (content){0};
  }
  content value = {0};
  const size_t size = operand->size < sizeof value.bytes ? operand->size : sizeof value.bytes;
  value.known =
      (uint16_t)((1U << self->process->read(self->process->context, address, value.bytes, size)) -
                 1);
  return value;
}

static void call_again(concrete_state *state, const step *call) {
  const routine *called = &call->called;
  const precision of = called->precision;
  const content a = state->registers[PLACE_VECTOR],
                b = state->registers[PLACE_VECTOR + (called->argument_count > 1)];
  concrete_execute(state, call->instruction);
  __float128 result;
  if (of == PRECISION_X87 || !content_has(a, 0, precision_size(of)) ||
      !content_has(b, 0, precision_size(of)) ||
      routine_compute(called, precision_load(of, a.bytes), precision_load(of, b.bytes), &result) <
          0)
    return;
  precision_store(of, result, state->registers[PLACE_VECTOR].bytes);
  state->registers[PLACE_VECTOR].known = (uint16_t)((1U << precision_size(of)) - 1);
}

static concrete_state path_run(path *self) {
  concrete_state state = {.load = load, .context = self};
  for (self->running = self->step_count - 1; self->running >= 0; self->running--) {
    step *now = &self->steps[self->running];
    for (int i = 0; i < GENERAL_COUNT; i++)
      if (now->before[i].known > (uint8_t)state.registers[PLACE_GENERAL + i].known ||
          content_has(now->before[i], 0, 8) || PLACE_GENERAL + i == PLACE_RSP)
        state.registers[PLACE_GENERAL + i] = now->before[i];
    state.bias = now->bias;
    if (now->instruction->is_store)
      now->stored_at = concrete_address(&state, &now->instruction->out);
    if (now->instruction->flow == FLOW_CALL)
      call_again(&state, now);
    else
      concrete_execute(&state, now->instruction);
  }
  return state;
}

/* As the System V ABI passes them. libgcc takes the parts of a complex number one by one. */
static void take_arguments(path *self, size_t number, retraced_call *call) {
  const routine *called = &call->called;
  const size_t size = precision_size(called->precision);
  const bool is_whole = called->is_complex && !called->phrase;
  const bool is_on_stack =
      called->precision == PRECISION_X87 || (is_whole && called->precision == PRECISION_QUAD);
  const bool is_packed = is_whole && called->precision == PRECISION_FLOAT;
  if (!is_on_stack) {
    path_find(self, self->callers, number);
    path_run(self); /* to learn where the stores went */
    self->knows_stores = true;
  }
  const concrete_state state = path_run(self);
  content general[GENERAL_COUNT] = {0};
  take_registers(&self->record->frames[number], general);
  for (int i = 0; i < called->argument_count << called->is_complex; i++) {
    content value = state.registers[PLACE_VECTOR + (is_packed ? i / 2 : i)];
    const size_t offset = is_packed ? i % 2 * size : 0;
    if (is_on_stack && self->process->read(self->process->context,
                                           general[PLACE_RSP - PLACE_GENERAL].words[0] + i * size,
                                           value.bytes, size) == size)
      value.known = UINT16_MAX;
    call->is_known[i] = content_has(value, offset, size);
    call->parts[i] = precision_load(called->precision, value.bytes + offset);
  }
}

bool retrace_call(const struct fpe_record *record, size_t number, const machine *process,
                  retraced_call *call) {
  arena *memory = arena_create();
  path *self = ARENA_NEW(memory, path, 1);
  self->record = record;
  self->process = process;
  self->memory = memory;
  *call = (retraced_call){0};
  const caller *first = caller_open(self, number);
  const bool is_routine =
      first && routine_find(find_callee(first->code, record->frames[number].pc - first->raw->bias,
                                        &(uint64_t){0}),
                            &call->called);
  if (is_routine)
    take_arguments(self, number, call);
  for (int i = 0; i < self->caller_count; i++) {
    module_close(self->callers[i].code);
    scan_file_close(&self->callers[i].file);
  }
  arena_destroy(memory);
  return is_routine;
}
