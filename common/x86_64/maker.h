// What the reporter tells a process so that it can see in which lanes an SSE or AVX instruction has
// made a NaN, and in which it has only passed one on.
#ifndef COMMON_X86_64_MAKER_H
#define COMMON_X86_64_MAKER_H

#include "common/x86_64/guard.h"
#include "common/x86_64/step.h"

enum { FPE_MAKER_SOURCES = 3 };

struct fpe_maker {
  uint8_t lane_count; // 0 if it makes no NaN: a comparison, a conversion or an x87 instruction
  uint8_t lane_size;  // 4 or 8 bytes
  bool mixes_lanes;   // a lane depends on others among the same 16 bytes
  struct fpe_register_name sources[FPE_MAKER_SOURCES], mask; // the unused ones are unknown
  struct fpe_memory_operand memory; // another source, which is broadcast if it is one lane long
};

#endif
