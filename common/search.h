// How the user's process, which has no decoder, finds instructions of some class in its code.
//
// It starts `fpe __search` with a stream socket as FPE_CHANNEL_FD. Each request is followed by its
// bytes, and is answered by a reply that ends after the last instruction found.
#ifndef COMMON_SEARCH_H
#define COMMON_SEARCH_H

#include <stdint.h>

// Enough to run an instruction at another address.
struct located_instruction {
  uint64_t address;
  uint8_t length;
  uint8_t displacement_offset; // where its 32-bit distance from the pc starts, or 0 if none
};

#endif
