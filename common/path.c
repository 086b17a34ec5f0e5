#include "common/path.h"

#include <fnmatch.h>
#include <string.h>

const char *path_from(const char *folder, const char *path) {
  size_t length = folder && path ? strlen(folder) : 0;
  return length && !strncmp(path, folder, length) && path[length] == '/' ? path + length + 1 : path;
}

const char *path_resolve(arena *memory, const char *folder, const char *path) {
  char *rest = folder && *path != '/' ? arena_printf(memory, "%s/%s", folder, path)
                                      : arena_strdup(memory, path);
  if (*rest != '/')
    return rest;
  char *resolved = ARENA_NEW(memory, char, strlen(rest) + 1), *end = resolved;
  for (const char *part; (part = strsep(&rest, "/"));) {
    if (!strcmp(part, "..")) {
      end = end > resolved ? strrchr(resolved, '/') : end;
      *end = '\0';
    } else if (*part && strcmp(part, ".") != 0) {
      end = stpcpy(stpcpy(end, "/"), part);
    }
  }
  return *resolved ? resolved : "/";
}

bool text_matches_any(const char *text, const char *const *patterns) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0)
      return true;
  return false;
}
