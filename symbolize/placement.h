/* Infers where a module was loaded, from a backtrace that has only addresses.
 *
 * A load address is a multiple of the page size. Under the right one, each caller's address lies in
 * or just after a call, and that call leads to the function of the frame before. */
#ifndef SYMBOLIZE_PLACEMENT_H
#define SYMBOLIZE_PLACEMENT_H

#include "symbolize/module.h"

typedef struct traced_frame {
  uint64_t pc;
  module *code; /* these three are set once the frame is placed */
  uint64_t address;
  bool is_return_address;
} traced_frame;

typedef enum placement_result {
  PLACEMENT_FOUND,
  PLACEMENT_ABSENT,    /* no frame seems to be in the module */
  PLACEMENT_MISMATCH,  /* some must be, and no load address fits */
  PLACEMENT_AMBIGUOUS, /* more than one fits, or one that may fit by chance */
} placement_result;

typedef struct placer placer;

/* It lives as long as the module. */
placer *placer_create(module *code);

/* Places those of the frames, innermost first, that lie in the module. Frames that were placed in
 * other modules count as evidence, so a failure may be worth another try after those. */
placement_result placer_place(placer *self, traced_frame *frames, size_t count);

#endif
