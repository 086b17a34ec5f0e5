// The registers of a stopped thread, and the way to its memory. Nothing here allocates.
#ifndef TRAPS_X86_64_MACHINE_H
#define TRAPS_X86_64_MACHINE_H

#include "common/follow/overlay.h"
#include "common/x86_64/registers.h"
#include "symbolize/x86_64/decode.h"

struct fpe_machine {
  struct fpe_registers registers;
  const struct fpe_raw_fault *fault;
  fpe_read_function *read;
  void *context;
};

// `record` must outlive `machine`.
void fpe_machine_load(struct fpe_machine *machine, const struct fpe_record *record,
                      fpe_read_function *read, void *context);

// What report/ asks, in words that suit any processor.

// The general registers that may hold data, from number 0. Gives a constant, or NULL past the last.
const char *fpe_record_register(const struct fpe_record *record, size_t number, uint64_t *value);

// 0 if the record has no frames.
uint64_t fpe_record_stack_pointer(const struct fpe_record *record);

// Copies the first `count` vector registers. Bytes that the processor lacks are left as they are.
void fpe_record_vectors(const struct fpe_record *record, uint8_t (*vectors)[FPE_VECTOR_SIZE],
                        size_t count);

// What a SIGSEGV or SIGBUS was for. The first is an address that the processor refused outright.
enum fpe_access { FPE_ACCESS_MALFORMED, FPE_ACCESS_READ, FPE_ACCESS_WRITE, FPE_ACCESS_JUMP };
enum fpe_access fpe_fault_access(const struct fpe_raw_fault *fault);

// Whether the thread stopped after the faulting instruction, as with a trap of the x87.
static inline bool fpe_machine_is_past_fault(const struct fpe_machine *stopped) {
  return stopped->registers.rip != stopped->fault->pc;
}

// The rest is for this folder.

// Where byte `index` of a general, flags, vector, mask or x87 register lies in `registers`, as an
// offset from its start. Gives -1 for any other register, and for a part that the processor lacks.
ptrdiff_t fpe_machine_locate(const struct fpe_machine *machine, ZydisRegister reg, size_t index);

// The same for an operand in a register or in memory.
ptrdiff_t fpe_machine_locate_operand(const struct fpe_machine *machine,
                                     const ZydisDecodedOperand *operand, size_t index);

// A general or mask register, zero-extended; 0 for ZYDIS_REGISTER_NONE.
uint64_t fpe_machine_value(const struct fpe_machine *machine, ZydisRegister reg);

// The address of a memory operand, without the vector index of a gather or scatter.
uint64_t fpe_machine_address(const struct fpe_machine *machine,
                             const struct fpe_instruction *instruction,
                             const ZydisDecodedOperand *operand);

#endif
