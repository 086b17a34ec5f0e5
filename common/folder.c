#include "common/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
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

static const char *mark_path(char buffer[PATH_MAX], const char *folder, const char *name) {
  struct text path = text_on(buffer, PATH_MAX);
  text_add(&path, folder, "/", name);
  return buffer;
}

// Without a descriptor to spare, only our own folder is known not to have been planted.
static bool folder_is_safe(const char *path) {
  struct stat status;
  int fd = folder_open(path);
  if (fd >= 0) {
    close(fd);
    return true;
  }
  mkdir(path, S_IRWXU);
  return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

// The last resort is the folder's set-user-ID bit, which means nothing to Linux.
void folder_mark_lost(const char *path) {
  char intact[PATH_MAX], lost[PATH_MAX];
  struct stat status;
  mark_path(intact, path, FOLDER_MARK_INTACT);
  mark_path(lost, path, FOLDER_MARK_LOST);
  if (folder_is_safe(path) && rename(intact, lost) != 0 && mknod(lost, S_IFREG | S_IRUSR, 0) != 0 &&
      errno != EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
    chmod(path, (status.st_mode & ALLPERMS) | S_ISUID);
}

bool folder_is_marked_lost(const char *path) {
  char lost[PATH_MAX];
  struct stat status;
  return access(mark_path(lost, path, FOLDER_MARK_LOST), F_OK) == 0 ||
         (stat(path, &status) == 0 && (status.st_mode & S_ISUID));
}

// The end of the path is what tells one run from another.
struct sockaddr_un folder_alarm_address(const char *path) {
  enum { TAIL = 96 };
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  struct text name = text_on(address.sun_path + 1, sizeof address.sun_path - 1);
  text_add(&name, "fpe:", path + (strlen(path) > TAIL ? strlen(path) - TAIL : 0));
  return address;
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
