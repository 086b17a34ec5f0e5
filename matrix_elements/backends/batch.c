#include "matrix_elements/backends/batch.h"

#include "matrix_elements/base/error.h"

#include <fpe/robust.h>

static const uint64_t quiet_nan_bits = 0x7ff8000000000000U;

/* Each check first looks at blocks with no branch inside, which the compiler makes into vectors. */
enum { BLOCK = 64 };

static fpe_me_code check_channels(const int32_t *channels, size_t count, size_t first,
                                  int32_t least, int32_t shift, size_t most, fpe_me_error *error) {
  const uint32_t lowest = (uint32_t)(least - shift), choices = (uint32_t)most + 1 - (uint32_t)least;
  size_t i = 0;
  for (uint32_t any = 0; channels && i + BLOCK <= count; i += BLOCK) {
    for (size_t k = 0; k < BLOCK; k++)
      any |= (uint32_t)channels[i + k] - lowest >= choices;
    if (any)
      break;
  }
  for (; channels && i < count; i++)
    if ((uint32_t)channels[i] - lowest >= choices)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                         "event %zu has channel %d, and the process has %zu%s", first + i + 1,
                         channels[i], most, most ? "" : ": it was created without channels");
  return FPE_ME_OK;
}

static fpe_me_code check_randoms(const double *randoms, size_t count, size_t first,
                                 const char *what, fpe_me_error *error) {
  const uint64_t one = fpe_to_bits(1.0);
  size_t i = 0;
  for (uint64_t any = 0; i + BLOCK <= count; i += BLOCK) {
    for (size_t k = 0; k < BLOCK; k++)
      any |= fpe_to_bits(randoms[i + k]) | (one - fpe_to_bits(randoms[i + k]));
    if (any & SIGN_BIT)
      break;
  }
  for (; i < count; i++) {
    uint64_t bits = fpe_to_bits(randoms[i]);
    if (bits > one && bits != SIGN_BIT)
      return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                         "event %zu's random number for its %s is not from 0 to 1", first + i + 1,
                         what);
  }
  return FPE_ME_OK;
}

fpe_me_code batch_check(const event_batch *b, size_t channels, size_t first, fpe_me_error *error) {
  fpe_me_code code = check_channels(b->channels, b->count, first, 1, b->shift, channels, error);
  if (code == FPE_ME_OK)
    code = check_channels(b->flow_channels, b->count, first, 0, b->shift, channels, error);
  if (code == FPE_ME_OK && b->helicities)
    code = check_randoms(b->helicity_random, b->count, first, "helicity", error);
  if (code == FPE_ME_OK && b->flows)
    code = check_randoms(b->flow_random, b->count, first, "colour flow", error);
  if (code == FPE_ME_OK && b->channel_random)
    code = check_randoms(b->channel_random, b->count, first, "channel", error);
  return code;
}

void event_flag(const event_batch *b, size_t event, fpe_me_status status) {
  memcpy(&b->values[event], &quiet_nan_bits, sizeof quiet_nan_bits);
  if (b->statuses)
    b->statuses[event] = (uint8_t)status;
}
