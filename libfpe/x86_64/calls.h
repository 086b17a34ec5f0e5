// Entries that hand a call to a function of ours, whatever its signature. That may look at the
// arguments and return, and the call goes on with no frame of ours; or make the call itself.
#ifndef LIBFPE_X86_64_CALLS_H
#define LIBFPE_X86_64_CALLS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CALL_ENTRY_COUNT 4096

enum { CALL_INTEGER_REGISTERS = 6, CALL_VECTOR_REGISTERS = 8 };

// It lies on the stack, just below what the caller has put there.
struct call {
  uint64_t integers[CALL_INTEGER_REGISTERS];
  _Alignas(16) unsigned char vectors[CALL_VECTOR_REGISTERS][16];
  uint64_t vector_count; // as the caller of a variadic function gives it
  uint64_t entry;
  void *function;
  bool is_made, gives_long_double;
  uint64_t result, second_result;
  unsigned char float_result[16];
  const void *context; // for call_serve()'s own use
  const uint64_t caller;
  uint64_t stack[];
};

void *call_entry(size_t number);

// Each entry calls this, which origins/ways/ways.c defines. It must set `function`.
void call_serve(struct call *call);

// Calls `function`, with so many words of arguments from the stack. More than it has do no harm.
void call_make(struct call *call, size_t stack_words);

// An integer or pointer argument of a function that has only such, counted from 0.
static inline uint64_t *call_argument(struct call *call, size_t index) {
  return index < CALL_INTEGER_REGISTERS ? &call->integers[index]
                                        : &call->stack[index - CALL_INTEGER_REGISTERS];
}

static inline void *call_pointer(struct call *call, size_t index) {
  return (void *)*call_argument(call, index);
}

static inline int call_int(struct call *call, size_t index) {
  return (int)*call_argument(call, index);
}

// The first floating-point argument.
static inline void *call_float(struct call *call, bool is_long_double) {
  return is_long_double ? (void *)call->stack : call->vectors[0];
}

// For so many integer or pointer arguments.
static inline size_t call_stack_words(size_t count) {
  return count > CALL_INTEGER_REGISTERS ? count - CALL_INTEGER_REGISTERS : 0;
}

// A place in a list of variadic arguments. Unlike va_arg(), it gives an argument's address, and so
// loads no number into a register.
struct argument_list {
  unsigned integer_offset, vector_offset;
  char *stack, *registers;
};

enum argument_class { ARGUMENT_WORD, ARGUMENT_DOUBLE, ARGUMENT_LONG_DOUBLE };

// Those from `index` on, or those of the va_list that is at `index`.
static inline struct argument_list call_rest(struct call *call, size_t index, bool is_va_list) {
  return is_va_list ? *(struct argument_list *)call_pointer(call, index)
                    : (struct argument_list){(unsigned)(index * 8), offsetof(struct call, vectors),
                                             (char *)call->stack, (char *)call->integers};
}

void *argument_take(struct argument_list *list, enum argument_class class);

#endif
