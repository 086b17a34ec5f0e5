/* One function of a file that is running, decoded. */
#ifndef TRAPS_SCAN_X86_64_OPENED_H
#define TRAPS_SCAN_X86_64_OPENED_H

#include "traps/scan/x86_64/function.h"

typedef struct scan_file {
  Elf *elf;
  int fd;
  scan_image image;
} scan_file;

/* The file must be closed even if this fails. The image lives in `memory`. */
bool scan_file_open(scan_file *file, const char *path, arena *memory);
void scan_file_close(scan_file *file);

/* Decodes the function that holds `address`. Gives the index of the instruction that holds it, or
 * NOWHERE. */
int scan_file_decode_at(const scan_file *file, uint64_t address, scan_function *function,
                        arena *memory);

#endif
