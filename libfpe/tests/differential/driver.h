// What the two drivers share. Each trial, an instruction form or a function, runs in a process of
// its own on a number of cases, and prints a line: its number, a digest of all that it computed,
// and for each exception the number of cases that raised it.
//
// Usage: DRIVER CASES all|warm|last|warm-last < NUMBERS. `warm` first does much healthy long double
// arithmetic. With `last`, each case is the last floating-point code of its own process.
#ifndef LIBFPE_TESTS_DIFFERENTIAL_DRIVER_H
#define LIBFPE_TESTS_DIFFERENTIAL_DRIVER_H

#include <fenv.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <xmmintrin.h>

// Defined by each driver. Runs one case and digests its results. If `is_last`, no floating-point
// instruction follows the one on trial. Gives the flags, unless `is_last`.
unsigned trial_run(size_t trial, unsigned index, bool is_last);

void digest_add(const void *bytes, size_t size);

// The sticky flags, with the denormal flag that <fenv.h> leaves out. Inline, so that an exception
// that is only noticed here is the trial's.
__attribute__((always_inline)) static inline unsigned flags_read(void) {
  enum { DENORMAL = 2 };
  uint16_t status;
  const unsigned flags = (unsigned)fetestexcept(FE_ALL_EXCEPT);
  __asm__ volatile("fnstsw %0" : "=m"(status));
  return flags | ((status | _mm_getcsr()) & DENORMAL);
}

// The same for the same arguments.
unsigned choose(unsigned index, unsigned slot, unsigned count);

// Writes a special value of a format that is 16, 32, 64, 80 or 128 bits wide, with no arithmetic.
enum { SPECIAL_COUNT = 32 };
void special_write(void *to, unsigned width, unsigned which);

#endif
