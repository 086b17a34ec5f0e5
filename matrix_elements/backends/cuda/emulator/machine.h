/* What a kernel that is compiled for the host sees of the emulator. It includes nothing. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_MACHINE_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_MACHINE_H

typedef enum access_kind { ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC } access_kind;

typedef struct source_line {
  const char *file;
  int line;
} source_line;

typedef struct emulated_machine {
  struct {
    unsigned x;
  } thread, block, threads, blocks;
  unsigned char *shared;
  void (*barrier)(void);
  /* Returns the address, or does not return. */
  void *(*check)(const void *address, unsigned size, unsigned alignment, access_kind kind,
                 source_line where);
} emulated_machine;

/* The library's symbol `evaluate`. */
typedef struct emulated_kernel {
  void (*run)(const emulated_machine *machine, const void *parameter);
  unsigned parameter_bytes, most_threads;
} emulated_kernel;

#endif
