#include "common/origin.h"

enum {
  PAYLOAD_BITS = 51,
  FLOAT_LOSES = 29,
  HALF_LOSES = 42,
  TAG_BITS = 47,
  JOB_SHIFT = 12,
  JOB_BITS = 9,
  SIGNATURE = 0xfe5,
};

#define LOW_BITS(count) ((UINT64_C(1) << (count)) - 1)

// The fraction ends `end` bits above the number's first, and the exponent starts at `exponent`.
static const struct layout {
  uint8_t size, used, end, exponent, exponent_bits;
} layouts[] = {
    [FPE_TYPE_FLOAT] = {4, 4, 23, 23, 8},
    [FPE_TYPE_DOUBLE] = {8, 8, 52, 52, 11},
    [FPE_TYPE_EXTENDED] = {16, 10, 63, 64, 15},
    [FPE_TYPE_QUAD] = {16, 16, 112, 112, 15},
};

__extension__ typedef unsigned __int128 wide;

size_t fpe_float_size(enum fpe_float_type type) {
  return layouts[type].size;
}

// Not memcpy(), which uses vector registers.
static wide bits_read(const struct layout *layout, const volatile uint8_t *bytes) {
  wide bits = 0;
  for (size_t i = layout->used; i-- > 0;)
    bits = bits << 8 | bytes[i];
  return bits;
}

struct fpe_special fpe_special_read(enum fpe_float_type type, const void *number) {
  const struct layout *layout = &layouts[type];
  const wide bits = bits_read(layout, number), fraction = bits << (128 - layout->end);
  if (~(uint64_t)(bits >> layout->exponent) & LOW_BITS(layout->exponent_bits))
    return (struct fpe_special){FPE_FINITE, false, 0};
  return (struct fpe_special){!fraction         ? FPE_INFINITE
                              : fraction >> 127 ? FPE_QUIET_NAN
                                                : FPE_SIGNALLING_NAN,
                              fraction << (1 + PAYLOAD_BITS) != 0,
                              (uint64_t)(fraction << 1 >> (128 - PAYLOAD_BITS))};
}

void fpe_tag_write(enum fpe_float_type type, void *number, uint64_t tag) {
  const struct layout *layout = &layouts[type];
  const unsigned room = layout->end - 1U;
  volatile uint8_t *bytes = number;
  wide bits = bits_read(layout, bytes) >> room << room;
  bits |= (wide)tag << (128 - PAYLOAD_BITS) >> (128 - room);
  for (size_t i = 0; i < layout->used; i++, bits >>= 8)
    bytes[i] = (uint8_t)bits;
}

// A tag is neither what half precision leaves of another, nor a small number, as programs use.
static bool payload_may_be_tag(uint64_t payload) {
  return payload >> TAG_BITS == 0 && payload >> HALF_LOSES != 0 &&
         (payload & LOW_BITS(HALF_LOSES)) >> FLOAT_LOSES != 0;
}

uint64_t fpe_tag_of(uint64_t id) {
  return (id & LOW_BITS(TAG_BITS) & ~LOW_BITS(JOB_SHIFT)) | SIGNATURE;
}

uint64_t fpe_origin_id(uint64_t hash, uint64_t job) {
  const uint64_t shared = LOW_BITS(JOB_BITS) << JOB_SHIFT;
  while (!payload_may_be_tag(fpe_tag_of(hash)))
    hash = hash * UINT64_C(0x9e3779b97f4a7c15) + 1;
  return (hash & ~shared) | (job & shared);
}

static bool payload_is_whole(uint64_t payload) {
  return payload & LOW_BITS(FLOAT_LOSES);
}

bool fpe_tag_is_in(struct fpe_special special) {
  return special.class == FPE_QUIET_NAN && !special.has_more &&
         payload_may_be_tag(special.payload) &&
         (!payload_is_whole(special.payload) || special.payload == fpe_tag_of(special.payload));
}

bool fpe_tag_fits(struct fpe_special special, uint64_t id) {
  const unsigned lost = payload_is_whole(special.payload) ? 0 : FLOAT_LOSES;
  return fpe_tag_is_in(special) && special.payload >> lost == fpe_tag_of(id) >> lost;
}

bool fpe_tag_is_foreign(struct fpe_special special, uint64_t job) {
  return fpe_tag_is_in(special) && payload_is_whole(special.payload) &&
         fpe_origin_id(special.payload, job) != special.payload;
}
