/* Whether a module or a source file is a library's, and so hardly the user's to change. What cannot
 * be shown to be a library's is the user's. Answers are remembered; not safe in threads. */
#ifndef SYMBOLIZE_OWNERSHIP_H
#define SYMBOLIZE_OWNERSHIP_H

#include <stdbool.h>

/* The folders of the `library` option, with colons between them. They replace any given before. */
void ownership_set_folders(const char *folders);

/* Each is false for NULL. */
bool module_is_library(const char *path);
bool source_is_library(const char *path);

#endif
