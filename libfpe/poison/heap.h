// Poisons blocks, for the wrappers of allocators.
#ifndef LIBFPE_POISON_HEAP_H
#define LIBFPE_POISON_HEAP_H

#include <stddef.h>
#include <stdint.h>

typedef size_t block_measure(void *block); // as malloc_usable_size()

// Poisons the block, which may be NULL, from byte `kept` to its measured end, or to `size` if there
// is no `measure`. `frame` is that of the function that the program called. Gives the block.
void *block_poison(void *block, size_t kept, size_t size, block_measure *measure,
                   const uintptr_t *frame);

// The barrier prevents a tail call, which would give up the frame.
#define IN_OWN_FRAME(call)                                                                         \
  __extension__({                                                                                  \
    void *returned = call;                                                                         \
    __asm__ volatile("" : "+r"(returned));                                                         \
    returned;                                                                                      \
  })

#endif
