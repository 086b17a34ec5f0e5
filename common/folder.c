#include "common/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void folder_add_default(struct text *path, const char *tmpdir) {
  text_add(path, tmpdir && *tmpdir == '/' ? tmpdir : "/tmp", "/fpe-");
  text_add_decimal(path, geteuid());
}

static bool entry_is_planted(int parent, const char *name) {
  struct stat outer, inner;
  return fstat(parent, &outer) == 0 && (outer.st_mode & S_IWOTH) && (outer.st_mode & S_ISVTX) &&
         fstatat(parent, name, &inner, AT_SYMLINK_NOFOLLOW) == 0 && inner.st_uid != geteuid() &&
         inner.st_uid != 0;
}

static int child_open(int parent, const char *name) {
  if (faccessat(parent, name, F_OK, 0) != 0 && mkdirat(parent, name, S_IRWXU) != 0 &&
      errno != EEXIST)
    return -1;
  if (entry_is_planted(parent, name)) {
    errno = EACCES;
    return -1;
  }
  return openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int folder_open(const char *path) {
  int folder = open(*path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
  while (folder >= 0 && *(path += strspn(path, "/"))) {
    char buffer[NAME_MAX + 2];
    struct text name = TEXT_ON(buffer);
    size_t length = strcspn(path, "/");
    text_add_bytes(&name, path, length);
    path += length;
    int child = child_open(folder, buffer), error = errno;
    close(folder);
    errno = error;
    folder = child;
  }
  return folder;
}

bool folder_add_console(struct text *identity) {
  struct stat status;
  if (fstat(STDERR_FILENO, &status) != 0)
    return false;
  text_add_hex(identity, status.st_dev, 1);
  text_add(identity, ".");
  text_add_hex(identity, status.st_ino, 1);
  return true;
}
