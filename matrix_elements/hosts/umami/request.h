/* One call of umami_matrix_element, on its way to the engine. Any number of threads may make one.
 */
#ifndef FPE_ME_HOSTS_UMAMI_REQUEST_H
#define FPE_ME_HOSTS_UMAMI_REQUEST_H

#include "matrix_elements/hosts/umami/abi.h"
#include "matrix_elements/hosts/umami/family.h"

/* The arrays are the caller's, or NULL, and start at the first event. */
typedef struct request {
  size_t count, stride;
  const void *in[INPUT_COUNT];
  void *out[OUTPUT_COUNT];
} request;

static inline size_t input_size(int key) {
  return key == IN_FLAVOUR || key == IN_DIAGRAM ? sizeof(int32_t) : sizeof(double);
}

static inline size_t output_size(int key) {
  return key == OUT_VALUE || key == OUT_SHARES ? sizeof(double) : sizeof(int32_t);
}

/* Whether the family numbers all as its one process does, so that the engine can take the arrays
 * as they are. */
bool request_is_direct(const family *f, const request *r);

/* Hands the arrays to one process. They may be in a GPU's memory. */
fpe_me_code request_pass(const fpe_me_process *process, const request *r, bool is_resident,
                         fpe_me_error *error);

/* `flavours` is on the host, or NULL. */
fpe_me_code flavours_check(const family *f, const int32_t *flavours, size_t count,
                           fpe_me_error *error);

/* Any request whose arrays are on the host. */
fpe_me_code request_evaluate(const family *f, const request *r, fpe_me_error *error);

/* Any whose arrays are on the first CUDA device. It returns when they are written. */
fpe_me_code request_evaluate_resident(const family *f, const request *r, fpe_me_error *error);

/* Gives `copy` the arrays that `like` has, for `count` events, in one block for the caller to free.
 * NULL without memory. */
void *request_allocate(request *copy, const family *f, const request *like, size_t count);

size_t input_columns(const family *f, int key);
size_t output_columns(const family *f, int key);

#endif
