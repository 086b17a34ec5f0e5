/* Holding a device's results against the CPU's. */
#ifndef FPE_ME_BACKENDS_CUDA_TESTS_COMPARE_H
#define FPE_ME_BACKENDS_CUDA_TESTS_COMPARE_H

#include "matrix_elements/tests/support.h"

/* The same events for the same process and count, with a channel of its own for each. */
sample events_draw(const fpe_me_process *process, size_t count);

/* Evaluates the inputs of `batch` on the CPU, and compares every output that it has. */
void assert_matches_cpu(const char *text, fpe_me_options options, fpe_me_batch batch);

#endif
