/* Files of a MadGraph directory. These die instead of failing, and what they return is not freed.
 */
#ifndef FPE_ME_ATTACH_FILES_H
#define FPE_ME_ATTACH_FILES_H

#include <glob.h>
#include <stdbool.h>

#include "matrix_elements/base/cache.h"
#include "matrix_elements/fpe-me/command.h"

/* All that attaching adds: this folder, and in each P* directory a makefile that starts with the
 * mark. MadGraph's own is kept beside it. A GNUmakefile would not do: G* are madevent's channels.
 */
#define ENGINE_FOLDER "lib/fpe-engine"
#define ORIGINALS ENGINE_FOLDER "/original"
#define UNFINISHED ENGINE_FOLDER "/unfinished" /* the originals, while some are missing */
#define KEPT_MAKEFILE "fpe_madgraph.mk"
#define PLANTED_MARK "# Written by fpe-me attach."

/* Makes the madevent directory that a command is given the working one, and waits for another
 * attach or detach to end. Returns its name. */
const char *directory_enter(const command *self, int argc, char **argv);

/* Dies in an unpacked gridpack, where the command `verb` would change what computes the events. */
void gridpack_refuse(const char *path, const char *verb);

char *text_make(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The paths that match, in order. */
glob_t paths_find(const char *pattern);

/* The bytes are terminated, and the caller's to free. They are NULL if there is no such file. */
image file_read(const char *path);
bool files_are_equal(const char *first, const char *second);
bool makefile_is_planted(const char *path);

/* Makes the folders above it too. The file changes at one stroke, and only if it must: so make does
 * not take it for new. */
void file_write(const char *path, const char *bytes, size_t size);
void file_copy(const char *from, const char *to);

/* Copies a file with its mode, or a symbolic link as a link. */
void entry_copy(const char *from, const char *to);
void entry_move(const char *from, const char *to);

/* Removes a file or a whole folder, if it is there. */
void tree_remove(const char *path);

#endif
