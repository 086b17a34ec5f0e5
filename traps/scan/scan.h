/* Finds floating-point hazards in machine code without running it. */
#ifndef TRAPS_SCAN_SCAN_H
#define TRAPS_SCAN_SCAN_H

#include "traps/scan/x86_64/function.h"

typedef enum hazard_kind {
  HAZARD_STALE_LANES,      /* related: the masked load */
  HAZARD_HOISTED_DIVISION, /* related: the test */
  HAZARD_HOISTED_ROOT,     /* related: the test */
  HAZARD_ROOT_ESTIMATE,    /* related: the test */
  HAZARD_FLUSH_TO_ZERO,    /* related: the constructor */
} hazard_kind;

/* Addresses are the image's. */
typedef struct hazard {
  hazard_kind kind;
  uint64_t address;
  uint64_t related;
} hazard;

typedef struct hazard_list {
  arena *memory;
  LIST(hazard) all;
} hazard_list;

static inline void hazard_add(hazard_list *hazards, hazard found) {
  *LIST_ADD(hazards->memory, hazards->all) = found;
}

/* Appends what the three searches below find in the whole image, in the list's arena. Code that
 * cannot be decoded is passed over. Not safe in threads. */
void scan_image_hazards(const scan_image *image, hazard_list *hazards);

/* Unmasked arithmetic on a register whose masked-off lanes a load left as they happened to be. */
void scan_find_stale_lanes(scan_search *search, hazard_list *hazards);

/* A division or root whose result is thrown away just when a later test finds its operand bad. */
void scan_find_hoisted(scan_search *search, hazard_list *hazards);

/* A library's constructor that leaves flush-to-zero or denormals-are-zero on. */
void scan_find_flush_to_zero(const scan_image *image, hazard_list *hazards);

#endif
