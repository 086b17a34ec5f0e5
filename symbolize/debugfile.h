/* Finds separate debug files on this machine. libdw's own search is not used, because it falls
 * back on debuginfod servers, and loads a network library to do so. */
#ifndef SYMBOLIZE_DEBUGFILE_H
#define SYMBOLIZE_DEBUGFILE_H

#include "common/arena.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Folders or files, separated by colons, to search by build ID besides /usr/lib/debug. */
#define DEBUG_PATH_VARIABLE "FPE_DEBUG_PATH"

/* Adds to those. False, with errno set, if it cannot be read. */
bool debugfile_add_folder(const char *path);

const char *build_id_format(arena *memory, const uint8_t *bytes, size_t size); /* NULL if empty */
const char *build_id_read(arena *memory, Elf *elf);
bool elf_has_dwarf(Elf *elf);

/* Each gives the path of a file that is certain to belong to the binary, or NULL. */
const char *debugfile_find_by_id(arena *memory, const char *build_id);
const char *debugfile_find_by_link(arena *memory, const char *binary, const char *build_id,
                                   const char *link, uint32_t checksum);

/* Each opens a regular file for reading, without ever waiting on a pipe or device. */
int file_open_regular(const char *path);
FILE *file_read_regular(const char *path);

#endif
