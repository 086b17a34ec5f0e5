#include "traps/x86_64/maker.h"

#include "traps/x86_64/guard.h"
#include "traps/x86_64/lowering.h"
#include "traps/x86_64/operation.h"

struct fpe_maker fpe_maker_of(const struct fpe_instruction *instruction) {
  struct fpe_operation operation;
  if (!fpe_operation_find(instruction, &operation) || operation.is_conversion ||
      operation.family == FPE_FAMILY_COMPARISON ||
      (operation.format != FPE_FLOAT && operation.format != FPE_DOUBLE) ||
      fpe_outcome_of(instruction).result.file != FPE_FILE_VECTOR)
    return (struct fpe_maker){0};
  struct fpe_maker maker = {.lane_count = (uint8_t)operation.lane_count,
                            .lane_size = (uint8_t)fpe_format_size(operation.format),
                            .mixes_lanes = operation.shape > FPE_SHAPE_ALTERNATING};
  struct fpe_register_name *next = maker.sources;
  for (const ZydisDecodedOperand *source = operation.sources;
       source < operation.sources + operation.source_count; source++)
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY)
      maker.memory = fpe_memory_lower(instruction, source);
    else
      *next++ = (struct fpe_register_name){FPE_FILE_VECTOR,
                                           (uint8_t)ZydisRegisterGetId(source->reg.value)};
  const ZydisRegister mask = instruction->info.avx.mask.reg;
  if (mask > ZYDIS_REGISTER_K0)
    maker.mask = (struct fpe_register_name){FPE_FILE_MASK, (uint8_t)ZydisRegisterGetId(mask)};
  return maker;
}
