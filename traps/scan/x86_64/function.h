/* A function's instructions in a compact form, with the ways in which control passes among them. */
#ifndef TRAPS_SCAN_X86_64_FUNCTION_H
#define TRAPS_SCAN_X86_64_FUNCTION_H

#include "traps/scan/image.h"
#include "traps/x86_64/meaning.h"

/* Registers have one numbering, so that a set of them is a uint64_t. */
enum {
  PLACE_VECTOR = 0,
  PLACE_MASK = 32,
  PLACE_GENERAL = 40,
  PLACE_RSP = PLACE_GENERAL + 4,
  PLACE_RBP = PLACE_GENERAL + 5,
  PLACE_FLAGS = 56,
  PLACE_NONE,
};
#define PLACE_BIT(place) ((uint64_t)1 << (place))

enum { NOWHERE = -1 }; /* in place of the index of an instruction */

typedef enum operand_type {
  OPERAND_NONE,
  OPERAND_REGISTER,
  OPERAND_MEMORY,
  OPERAND_IMMEDIATE
} operand_type;

typedef struct scan_operand {
  int64_t number; /* an immediate or a displacement; with no base and no index, an address */
  operand_type type;
  uint8_t place; /* the register, or the base */
  uint8_t index;
  uint8_t scale;
  uint8_t size; /* in bytes */
} scan_operand;

typedef enum scan_flow {
  FLOW_NEXT,
  FLOW_BRANCH,
  FLOW_JUMP,
  FLOW_CALL,
  FLOW_RETURN,
  FLOW_STOP
} scan_flow;

typedef struct scan_instruction {
  uint64_t address;
  ZydisMnemonic mnemonic;
  struct fpe_meaning meaning;
  /* out = first OPERATION last, in every encoding. With one source, it is `last`. */
  scan_operand out, first, last;
  uint8_t selector; /* the register that a blendv chooses by */
  uint8_t mask;     /* an AVX-512 mask register, or PLACE_NONE */
  uint8_t immediate;
  bool has_immediate;
  bool is_zeroing; /* masked lanes become zero, and do not keep their value */
  bool is_legacy;  /* SSE, which leaves the upper part of a register alone */
  bool is_store;   /* it writes `out` in memory */
  uint64_t reads;  /* registers whose values it computes with */
  uint64_t writes; /* with all that a call may change */

  scan_flow flow;
  uint64_t target_address; /* of a branch, jump or call; 0 if it is not known */
  int target;              /* the same as an index, if it is in this function */
  int first_source;        /* a list of the branches and jumps that come here ... */
  int next_source;         /* ... linked through them */
  bool follows_previous;   /* control comes here from the instruction before */
} scan_instruction;

typedef struct scan_function {
  const scan_image *image;
  LIST(scan_instruction) code;
  bool has_frame_pointer;
} scan_function;

/* Whether code in [start, end) has a merge-masked load, or both a test and a division or root.
 * Several times faster than decoding it, and false for most functions. */
bool scan_function_is_suspect(const scan_section *section, uint64_t start, uint64_t end);

/* The function lives in `memory`, and points to `image`. */
scan_function scan_function_decode(const scan_image *image, const scan_section *section,
                                   uint64_t start, uint64_t end, arena *memory);

/* Steps through the instructions that can run just before `at`, starting from `previous` = NOWHERE
 * and ending with NOWHERE. */
int scan_function_predecessor(const scan_function *function, int at, int previous);

bool scan_function_on_stack(const scan_function *function, const scan_operand *operand);

/* A search backwards through a function for the instructions that last wrote something. */
typedef struct scan_search {
  const scan_function *function;
  int *seen; /* for each instruction, the last round that came to it */
  int *pending;
  int round;
} scan_search;

enum { MOST_ORIGINS = 16 };

typedef struct scan_origins {
  int writers[MOST_ORIGINS];
  int count;
  bool reaches_entry; /* on some path nothing in the function writes it */
  bool is_partial;    /* there may be more */
} scan_origins;

/* The search lives in `memory`, and points to `function`. */
scan_search scan_search_create(const scan_function *function, arena *memory);

/* Where the value comes from that a register or a stack slot holds just before `at`. */
scan_origins scan_search_origins(scan_search *search, int at, const scan_operand *location);

#endif
