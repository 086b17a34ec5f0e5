#include "common/installed.h"

#include "common/path.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

const char *installed_path(arena *memory, const char *relative) {
  char program[PATH_MAX];
  ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
  program[length > 0 ? length : 0] = '\0';
  return path_resolve(memory, program, arena_printf(memory, "../../%s", relative));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where) {
  (void)status, (void)type, (void)where;
  remove(path);
  return 0;
}

void folder_remove(const char *path) {
  enum { OPEN_FOLDERS = 16 };
  nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
