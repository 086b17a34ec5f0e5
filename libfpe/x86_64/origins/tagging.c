// Built with general registers only, for the stubs of hot instructions.
#include "libfpe/x86_64/origins/tagging.h"

#include "libfpe/x86_64/context.h"

#include <stdatomic.h>

enum { BLOCK = 16, X87_REGISTERS = 8, X87_TOP_SHIFT = 11 };

static bool lane_is_blank(const uint8_t *lane, size_t size) {
  uint64_t wide;
  uint32_t narrow;
  __builtin_memcpy(&narrow, lane, sizeof narrow);
  if (size == sizeof narrow)
    return (narrow & INT32_MAX) == 0x7fc00000;
  __builtin_memcpy(&wide, lane, sizeof wide);
  return (wide & INT64_MAX) == 0x7ff8000000000000;
}

static const uint8_t *operand_locate(const struct fpe_memory_operand *memory,
                                     const uint64_t *general) {
  uint64_t address = memory->displacement;
  address += memory->base == FPE_NO_REGISTER ? 0 : general[memory->base];
  address += memory->index == FPE_NO_REGISTER ? 0 : general[memory->index] * memory->scale;
  address = memory->is_short ? (uint32_t)address : address;
  return (const uint8_t *)(address + (memory->is_thread_local ? thread_pointer() : 0));
}

static bool lane_had_blank(const struct fpe_maker *maker, const struct maker_operands *operands,
                           size_t offset) {
  const struct fpe_memory_operand *memory = &maker->memory;
  for (size_t i = 0; i < FPE_MAKER_SOURCES; i++)
    if (maker->sources[i].file && lane_is_blank(operands->vectors[i] + offset, maker->lane_size))
      return true;
  return memory->size &&
         lane_is_blank(operand_locate(memory, operands->general) + offset % memory->size,
                       maker->lane_size);
}

// The memory behind a lane that is masked off may be missing.
unsigned tagging_find_lanes(const struct fpe_maker *maker, const struct maker_operands *operands) {
  const unsigned together = maker->mixes_lanes ? BLOCK / maker->lane_size : 1;
  unsigned lanes = ((1U << maker->lane_count) - 1) & (maker->mask.file ? operands->mask : ~0U);
  for (size_t lane = 0; lane < maker->lane_count; lane++)
    if ((lanes >> lane & 1) && lane_had_blank(maker, operands, lane * maker->lane_size))
      lanes &= ~(((1U << together) - 1) << (lane - lane % together));
  return lanes;
}

// In one store: a stub that a signal interrupts starts afresh, and would keep half a tag.
void tagging_apply(void *lane, size_t lane_size, uint64_t tag) {
  if (!lane_is_blank(lane, lane_size))
    return;
  uint64_t wide = 0;
  uint32_t narrow = 0;
  if (lane_size == sizeof narrow) {
    fpe_tag_write(FPE_TYPE_FLOAT, &narrow, tag);
    *(volatile uint32_t *)lane |= narrow;
  } else {
    fpe_tag_write(FPE_TYPE_DOUBLE, &wide, tag);
    *(volatile uint64_t *)lane |= wide;
  }
}

// Asking the processor for the layout takes long in a virtual machine.
static const struct fpe_raw_fault *layout_get(const ucontext_t *context) {
  static struct fpe_raw_fault layout;
  static atomic_bool is_known;
  if (!is_known) {
    struct fpe_raw_fault own = {0};
    context_describe(context, &own);
    for (size_t i = 0; i < sizeof own.xsave_offsets / sizeof *own.xsave_offsets; i++)
      layout.xsave_offsets[i] = own.xsave_offsets[i];
    is_known = true;
  }
  return &layout;
}

struct tagging tagging_prepare(const ucontext_t *context, const struct fpe_maker *maker,
                               struct fpe_register_name result, uint64_t tag) {
  if (!tag || !maker->lane_count)
    return (struct tagging){0};
  struct fpe_raw_fault raw = *layout_get(context);
  struct fpe_registers copy;
  uint8_t vectors[FPE_MAKER_SOURCES][FPE_VECTOR_SIZE];
  context_load(context, &raw, &copy);
  for (size_t i = 0; i < FPE_MAKER_SOURCES && maker->sources[i].file; i++)
    for (size_t at = 0; at < (size_t)maker->lane_count * maker->lane_size; at += BLOCK)
      __builtin_memcpy(vectors[i] + at,
                       copy.xsave + fpe_registers_locate_vector(&raw, maker->sources[i].number, at),
                       BLOCK);
  const struct maker_operands operands = {
      (const uint8_t(*)[FPE_VECTOR_SIZE])vectors, copy.general,
      maker->mask.file
          ? fpe_registers_word(&copy, (size_t)fpe_registers_locate_mask(&raw, maker->mask.number))
          : 0};
  return (struct tagging){tag, tagging_find_lanes(maker, &operands), maker->lane_size,
                          result.number};
}

void tagging_finish(ucontext_t *context, const struct tagging *tagging) {
  for (unsigned left = tagging->lanes; left; left &= left - 1)
    tagging_apply((uint8_t *)context->uc_mcontext.fpregs +
                      fpe_registers_locate_vector(layout_get(context), tagging->result,
                                                  (size_t)__builtin_ctz(left) * tagging->lane_size),
                  tagging->lane_size, tagging->tag);
}

// The stack may have moved, so registers are compared by their own numbers.
static size_t x87_depth(const struct _libc_fpstate *state, unsigned number) {
  return (number - (state->swd >> X87_TOP_SHIFT)) % X87_REGISTERS;
}

static struct fpe_special x87_read(const struct _libc_fpstate *state, unsigned number) {
  return state->ftw >> number & 1
             ? fpe_special_read(FPE_TYPE_EXTENDED, &state->_st[x87_depth(state, number)])
             : (struct fpe_special){0};
}

void tagging_finish_x87(const struct _libc_fpstate *before, struct _libc_fpstate *after,
                        uint64_t tag) {
  for (unsigned number = 0; tag && number < X87_REGISTERS; number++)
    if (fpe_special_is_blank(x87_read(after, number)) &&
        !fpe_special_is_nan(x87_read(before, number)))
      fpe_tag_write(FPE_TYPE_EXTENDED, &after->_st[x87_depth(after, number)], tag);
}
