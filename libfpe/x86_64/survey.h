// What poisoning needs to know of a function, read from its machine code. Async-signal-safe.
#ifndef LIBFPE_X86_64_SURVEY_H
#define LIBFPE_X86_64_SURVEY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The floating-point arithmetic that some code does, as a set of bits.
enum fpe_arithmetic { FPE_ARITHMETIC_FLOAT = 1, FPE_ARITHMETIC_DOUBLE = 2 };

struct fpe_survey {
  uint64_t odd_floats;  // bit N: a float is read at rbp - 8 N - 4, and rbp is the frame pointer
  uint32_t frame_size;  // the largest fixed amount that it takes from the stack
  uint8_t arithmetic;   // enum fpe_arithmetic
  uint8_t movable_size; // of its first instruction, if that works at any address; otherwise 0
  bool has_prologue;    // it starts as only a function does, not as a part split off from one
};

// `first_byte` stands in for code[0], which may hold a breakpoint.
struct fpe_survey fpe_survey_function(const uint8_t *code, size_t size, uint8_t first_byte);

// Whether a stretch of functions does float arithmetic and no double arithmetic.
bool fpe_survey_only_floats(const uint8_t *code, size_t size);

#endif
