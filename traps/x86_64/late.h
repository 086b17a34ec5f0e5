// Which x87 instructions may not have their trap arrive late.
#ifndef TRAPS_X86_64_LATE_H
#define TRAPS_X86_64_LATE_H

#include "symbolize/x86_64/decode.h"

// `bytes` is a copy of `size` bytes of code, and `at` the offset of an x87 instruction in it.
// `previous` is that of the instruction before, or `size`.
// Whether the code that runs before the next waiting instruction could tell that an invalid
// operation, a division by zero or an overflow has left it undone. Also true for a load of the
// control word, whose trap could be taken for that of an earlier instruction; but not for the two
// around a conversion to an integer, which the signal handler knows by sight.
bool fpe_x87_must_wait(const uint8_t *bytes, size_t size, size_t at, size_t previous);

#endif
