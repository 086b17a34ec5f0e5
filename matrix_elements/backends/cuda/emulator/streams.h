/* The emulated device's objects, and the work that waits in its streams. Callers hold one lock. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_STREAMS_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_STREAMS_H

#include "matrix_elements/backends/cuda/driver.h"
#include "matrix_elements/backends/cuda/emulator/grid.h"

/* The driver's results that only the emulator gives. */
enum { RESULT_MISUSE = RESULT_INVALID_VALUE, RESULT_LAUNCH_FAILED = 719 };

/* Keeps the description for cuGetErrorString, and returns `result`. */
cuda_result fault_note(cuda_result result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
const char *fault_description(void);

/* ---- Objects ---- */

typedef enum object_kind { DEVICE_MEMORY, HOST_MEMORY, MODULE, STREAM, EVENT } object_kind;

/* A handle is an object's address. A module is also its one function. */
typedef struct object {
  struct object *next;
  object_kind kind;
  region memory;
  struct {
    void *library;
    int file;
    const emulated_kernel *kernel;
    int most_shared;
  } module;
  struct {
    uint64_t recorded, reached; /* the numbers of commands */
    double seconds;
  } event;
} object;

/* Zeros, or NULL without memory. */
object *object_create(object_kind kind);
void object_destroy(object *o);
size_t objects_count(void);
size_t objects_device_bytes(void);

/* NULL if there is no such object. */
object *object_find(object_kind kind, const void *handle);
object *object_holding(object_kind kind, const void *address, size_t size);

/* ---- Work ---- */

typedef enum command_kind { COPY_IN, COPY_OUT, FILL, LAUNCH, RECORD, WAIT } command_kind;

typedef struct command {
  struct command *next;
  uint64_t number;
  command_kind kind;
  const object *stream; /* NULL for the default one, which here waits for no other */
  void *to;
  const void *from;
  size_t size;
  unsigned fill;
  object *subject; /* the event, or the launch's module */
  uint64_t awaited;
  grid grid; /* owns its parameter */
} command;

cuda_result command_add(command c);

/* Runs a stream's commands, and of the others only those that it waits for. */
cuda_result stream_drain(const object *stream);

/* Whether a command that has not run yet names this object, or copies to or from it. */
bool object_is_busy(const object *o);

/* Whether a launch that is added to a stream now could run beside an earlier one of the module. */
bool launch_may_overlap(const object *module, const object *stream);

#endif
