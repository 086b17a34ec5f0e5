#include "traps/x86_64/trace/trace.h"

#include "traps/x86_64/trace/past.h"

#include <math.h>

enum { MAX_LOADS = 4, LARGEST_FRAME = 1 << 20 };

struct fpe_trace {
  const activation *call;
  const struct fpe_machine *stopped;
  arena *memory;
  fpe_history deeds;
  const struct fpe_past *past;
  int start; // the deed whose inputs are traced
};

struct fpe_trace *fpe_trace_open(const activation *call, const struct fpe_machine *stopped,
                                 arena *memory) {
  // A fault of the x87 arrives at a later instruction.
  const uint64_t stopped_at = stopped ? stopped->registers.rip : call->address + call->bias;
  const uint64_t pc = stopped ? stopped->fault->pc : stopped_at;
  struct fpe_trace *trace = ARENA_NEW(memory, struct fpe_trace, 1);
  *trace = (struct fpe_trace){call, stopped, memory,
                              .deeds = fpe_history_read(call, stopped_at, memory)};
  for (trace->start = (int)trace->deeds.count - 1; pc != stopped_at && trace->start >= 0;
       trace->start--) {
    const struct fpe_instruction *instruction = trace->deeds.items[trace->start].instruction;
    if (instruction && instruction->address == pc)
      break;
  }
  trace->past = trace->start >= 0 ? fpe_past_recover(call, trace->deeds, memory) : NULL;
  return trace->past ? trace : NULL;
}

static int find_load(const struct fpe_trace *trace, int deed, struct fpe_spot *spot);

// The compiler keeps its tables among the constants, which never change.
static bool read_index(const struct fpe_trace *trace, int deed, struct fpe_spot spot,
                       uint64_t *index) {
  const machine *process = trace->call->process;
  access_path load;
  deed = find_load(trace, deed, &spot);
  return deed >= 0 && fpe_instruction_displacement_offset(trace->deeds.items[deed].instruction) &&
         fpe_past_path(trace->past, deed, spot.offset, &load) &&
         process->read(process->context, load.accesses->address, index, spot.size) == spot.size;
}

static bool undo(const struct fpe_trace *trace, int deed, struct fpe_spot *spot) {
  const struct fpe_instruction *instruction = trace->deeds.items[deed].instruction;
  if (!instruction)
    return false;
  const ZydisRegister reg = instruction->info.avx.mask.reg;
  bool has_mask = trace->stopped && reg > ZYDIS_REGISTER_K0;
  for (size_t i = deed; has_mask && i < trace->deeds.count; i++)
    has_mask = !(trace->deeds.items[i].writes & FPE_SLOT_BIT(fpe_slot_of(reg)));
  const uint64_t mask = has_mask ? fpe_machine_value(trace->stopped, reg) : 0;
  struct fpe_spot entry;
  uint64_t index = 0;
  const bool has_index = spot->is_float && fpe_move_find_index(instruction, *spot, &entry) &&
                         read_index(trace, deed, entry, &index);
  return fpe_move_undo(
      instruction, (struct fpe_controls){has_mask ? &mask : NULL, has_index ? &index : NULL}, spot);
}

// Follows a number that is in `spot` before a deed back to the deed that loaded it, or gives -1.
static int find_load(const struct fpe_trace *trace, int deed, struct fpe_spot *spot) {
  while (spot->reg != ZYDIS_REGISTER_NONE && --deed >= 0)
    if ((trace->deeds.items[deed].writes & FPE_SLOT_BIT(fpe_slot_of(spot->reg))) &&
        !undo(trace, deed, spot))
      return -1;
  return deed;
}

static bool read_number(const machine *process, const access_path *path, struct fpe_number *value) {
  union {
    uint64_t bits;
    long double extended;
  } raw = {.extended = 0};
  if (path->size > (path->is_float ? sizeof raw : sizeof raw.bits) ||
      process->read(process->context, path->accesses->address, &raw, path->size) != path->size)
    return false;
  const size_t unused = 8 * (sizeof raw.bits - path->size);
  *value = path->is_float ? fpe_number_load(fpe_format_of_size(path->size), &raw)
                          : fpe_number_of_integer((int64_t)(raw.bits << unused) >> unused);
  return true;
}

static bool is_same(const struct fpe_number *a, const struct fpe_number *b) {
  if (isnan(a->value) && isnan(b->value))
    return a->format != b->format || a->bits == b->bits;
  return a->value == b->value && !signbit(a->value) == !signbit(b->value);
}

fpe_load_list fpe_trace_loads(const struct fpe_trace *trace, struct fpe_spot spot,
                              const struct fpe_number *value) {
  fpe_load_list loads = {0};
  for (int deed = trace->start, round = 0; round < MAX_LOADS; round++) {
    deed = find_load(trace, deed, &spot);
    access_path load = {.size = spot.size, .is_float = spot.is_float};
    struct fpe_number held;
    if (deed < 0 || !fpe_past_path(trace->past, deed, spot.offset, &load))
      break;
    const uint64_t address = load.accesses->address;
    if (read_number(trace->call->process, &load, &held) && is_same(value, &held))
      *LIST_ADD(trace->memory, loads) = load;
    // Only the call's own slots merely pass a number on.
    if (address >= trace->call->cfa || trace->call->cfa - address > LARGEST_FRAME)
      break;
    deed = fpe_past_store(trace->past, deed, address, spot.size, &spot.offset);
    if (deed < 0 || !undo(trace, deed, &spot))
      break;
  }
  return loads;
}

struct fpe_spot fpe_spot_of_argument(int index, size_t size) {
  return (struct fpe_spot){ZYDIS_REGISTER_XMM0 + index, .size = size, .is_float = true};
}

int fpe_spot_register(struct fpe_spot spot) {
  return spot.offset == 0 ? fpe_slot_dwarf_number(fpe_slot_of(spot.reg)) : -1;
}
