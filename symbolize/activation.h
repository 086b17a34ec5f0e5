/* One call on a thread's stack, with what is known of the machine while it ran. */
#ifndef SYMBOLIZE_ACTIVATION_H
#define SYMBOLIZE_ACTIVATION_H

#include "symbolize/symbolize.h"

enum { GENERAL_REGISTERS = 17, VECTOR_REGISTERS = 32, VECTOR_BYTES = 64 };

/* A number as the program holds it. */
typedef struct scalar {
  const char *label; /* how to mention it: "amp(0) = 3" */
  uint64_t bits;
  size_t size; /* 4 or 8 */
  bool is_float;
} scalar;

/* The stopped process. */
typedef struct machine {
  void *context;
  /* Gives how many leading bytes were readable. */
  size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
  /* Gives a sentence if the value looks as if it was never set, or else NULL. */
  const char *(*inspect)(void *context, const scalar *value);
  const uint8_t (*vectors)[VECTOR_BYTES]; /* of the innermost call, or NULL */
  uint64_t thread_pointer;
  /* How many more elements of arrays to search for a NaN or an infinity; NULL for no search. */
  int64_t *search_budget;
} machine;

typedef struct activation {
  module *code;     /* NULL if its file is not to be had */
  const char *path; /* of the module as the process saw it; NULL for generated code */
  const char *build_id;
  uint64_t address; /* in the file */
  uint64_t bias;
  bool is_return_address;
  bool is_innermost;

  const machine *process; /* NULL if it has gone: there are then no variables */
  uint64_t cfa;
  uint64_t registers[GENERAL_REGISTERS]; /* in DWARF's order */
  uint32_t known;                        /* bit N for registers[N] */
  const struct activation *caller;
} activation;

/* As module_describe(), with the arguments and locals of the frames that are not a runtime's. */
void activation_describe(const activation *call, arena *memory, frame_list *frames);

#endif
