/* UMAMI, the binary interface through which MadGraph7's madspace calls a matrix element. These are
 * the numbers of its version 1.3 that we use, and madspace 0.2.1 has the same.
 *
 * Version 1.0 differs in two ways. Its input 8 is a stream, where later ones have a channel, so we
 * refuse that input. It numbers the failures from 5 on otherwise, so it may give one the wrong
 * name; every version takes all but 0 for a failure, and we write the cause to standard error. */
#ifndef FPE_ME_HOSTS_UMAMI_ABI_H
#define FPE_ME_HOSTS_UMAMI_ABI_H

#include "fpe/me.h"

typedef enum umami_status {
  UMAMI_DONE = 0,
  UMAMI_FAILED = 1,
  UMAMI_NO_SUCH_INPUT = 3,
  UMAMI_NO_SUCH_OUTPUT = 4,
  UMAMI_NO_SUCH_FACT = 6,
  UMAMI_INPUT_IS_MISSING = 7,
  UMAMI_NO_SUCH_PARAMETER = 8
} umami_status;

enum { UMAMI_ON_CPU = 0, UMAMI_ON_CUDA = 1 };

/* Each is an int, but for the masses: a double for each leg. */
enum { FACT_DEVICE, FACT_LEGS, FACT_DIAGRAMS, FACT_HELICITIES, FACT_FLOWS, FACT_MASSES };

/* Arrays are in columns: number k of event e is at [k * stride + e]. Indices are ints, from 0. */
typedef enum umami_input {
  IN_MOMENTA, /* [E, px, py, pz][legs] */
  IN_ALPHA_S,
  IN_FLAVOUR,
  IN_FLOW_RANDOM,
  IN_HELICITY_RANDOM,
  IN_DIAGRAM_RANDOM,
  IN_HELICITY, /* which we lack */
  IN_DIAGRAM,  /* in place of a drawn one, unless it is -1 */
  INPUT_COUNT
} umami_input;

typedef enum umami_output {
  OUT_VALUE,
  OUT_SHARES, /* [diagrams], which add up to 1 */
  OUT_FLOW,
  OUT_HELICITY,
  OUT_DIAGRAM,
  OUT_STREAM, /* no array: the pointer is the CUDA stream */
  OUTPUT_COUNT
} umami_output;

FPE_ME_API umami_status umami_get_meta(int fact, void *result);

/* Each gives a table with a flag for every key, and its length. */
FPE_ME_API umami_status umami_supported_inputs(const bool **flags, int *count);
FPE_ME_API umami_status umami_required_inputs(const bool **flags, int *count);
FPE_ME_API umami_status umami_supported_outputs(const bool **flags, int *count);

FPE_ME_API umami_status umami_initialize(void **handle, const char *card);
FPE_ME_API umami_status umami_free(void *handle);

FPE_ME_API umami_status umami_set_parameter(void *handle, const char *name, double real,
                                            double imaginary);
FPE_ME_API umami_status umami_get_parameter(void *handle, const char *name, double *real,
                                            double *imaginary);

/* Evaluates `count` events, from `offset` on. */
FPE_ME_API umami_status umami_matrix_element(void *handle, size_t count, size_t stride,
                                             size_t offset, size_t input_count,
                                             const int *input_keys, const void *const *inputs,
                                             size_t output_count, const int *output_keys,
                                             void *const *outputs);

#endif
