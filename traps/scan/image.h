/* An x86-64 ELF file as it would lie in memory: its sections at their addresses, relocated as far
 * as the file alone allows. The sections of an object file are laid end to end. */
#ifndef TRAPS_SCAN_IMAGE_H
#define TRAPS_SCAN_IMAGE_H

#include "common/arena.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

typedef LIST(uint64_t) address_list;

typedef struct scan_section {
  uint64_t address;
  uint64_t size;
  uint8_t *bytes; /* NULL if the section is not loaded from the file */
  bool is_code;
  bool is_writable;
} scan_section;

typedef struct scan_image {
  LIST(scan_section) sections; /* by ELF index */
  LIST(const scan_section *) by_address;
  address_list functions;    /* where they start, in order: from symbols and the unwind table */
  address_list constructors; /* what the loader calls */
  bool is_program;           /* and not a library or an object file */
} scan_image;

/* Gives NULL, or a phrase that says what is wrong with the file. The image points into `elf`,
 * which must be open for private writing: ELF_C_READ_MMAP_PRIVATE, or elf_memory(). */
const char *scan_image_load(scan_image *image, Elf *elf, arena *memory);

/* The section that holds `size` bytes at `address`, or NULL. */
const scan_section *scan_image_section(const scan_image *image, uint64_t address, uint64_t size);

/* Copies bytes out of the image, and gives their section. NULL if they are not in the file. */
const scan_section *scan_image_read(const scan_image *image, uint64_t address, void *out,
                                    size_t size);

/* Where the function that holds `address` ends. A very long one is cut into pieces. */
uint64_t scan_image_function_end(const scan_image *image, const scan_section *section,
                                 uint64_t address);

#endif
