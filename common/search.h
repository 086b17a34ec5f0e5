// How the user's process, which has no decoder, finds instructions of some class in its code.
//
// It starts `fpe __search` with a stream socket as FPE_CHANNEL_FD. Each request is followed by its
// bytes, and is answered by a reply that ends after the last instruction found.
#ifndef COMMON_SEARCH_H
#define COMMON_SEARCH_H

#include <stdint.h>

#define SEARCH_COMMAND "__search"

enum { SEARCH_MAX_BYTES = 1 << 16, SEARCH_MAX_FOUND = 1024 };

enum instruction_class {
  CLASS_MODE_ACCESS, // reads or writes the vector unit's modes and masks
  CLASS_LATE_X87,    // needs a wait after it if the x87's traps are on; see traps/x86_64/late.h
};

enum { ACCESS_READS = 0xff };

// Enough to run an instruction at another address.
struct located_instruction {
  uint64_t address;
  uint8_t length;
  uint8_t displacement_offset; // where its 32-bit distance from the pc starts, or 0 if none
  uint8_t singled_out; // of a mode access: the exceptions that it masks by name, or ACCESS_READS
};

struct search_request {
  uint64_t address; // of the first byte, which starts an instruction
  uint32_t size;
  uint32_t class; // enum instruction_class
};

struct search_reply {
  uint32_t decoded; // bytes: up to a full reply, or to the first that start no whole instruction
  uint32_t count;
  struct located_instruction found[SEARCH_MAX_FOUND];
};

#endif
