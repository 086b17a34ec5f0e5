#include "libfpe/fault/passed.h"

#include "libfpe/fault/shortcuts.h"
#include "libfpe/fault/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MOST_COUNTS = 1024 };

static struct {
  _Atomic uint64_t key;
  struct passed_file *_Atomic file;
} counts[MOST_COUNTS];
static struct passed_file unstored;

static int file_open(uint64_t key) {
  int folder = store_open_folder();
  if (folder < 0)
    return -1;
  struct utsname system = {0};
  uname(&system);
  char buffer[NAME_MAX + 1];
  struct text text = TEXT_ON(buffer);
  text_add(&text, file_name(system.nodename), "-");
  text_add_hex(&text, key, 1);
  text_add(&text, PASSED_SUFFIX);
  int fd = openat(folder, buffer, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  close(folder);
  return fd;
}

// A write past the limit on file sizes would raise a signal. The file then stays empty, as it does
// on a full disk, and the report says that a count is missing.
static bool file_describe(int fd, enum passed_reason reason, const char *path) {
  struct passed_file file = {.magic = PASSED_MAGIC, .reason = reason};
  struct text text = TEXT_ON(file.path);
  text_add(&text, path);
  size_t start = offsetof(struct passed_file, magic);
  size_t end = offsetof(struct passed_file, path) + text.length + 1;
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= end &&
         pwrite(fd, (char *)&file + start, end - start, (off_t)start) == (ssize_t)(end - start);
}

static struct passed_file *file_map(uint64_t key, enum passed_reason reason, const char *path) {
  int saved_errno = errno, fd = file_open(key);
  void *file = MAP_FAILED;
  if (fd >= 0 && file_describe(fd, reason, path))
    file =
        mmap(NULL, offsetof(struct passed_file, path), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (fd >= 0)
    close(fd);
  errno = saved_errno;
  return file == MAP_FAILED ? &unstored : file;
}

// Two threads may each map the same file, which counts just as well.
struct passed_file *passed_open(enum passed_reason reason, const char *path) {
  uint64_t key = hash_add_text(reason + 1, path) | 1;
  for (size_t i = 0; i < MOST_COUNTS; i++) {
    __auto_type entry = &counts[(key + i) % MOST_COUNTS];
    uint64_t known = 0;
    if (!atomic_compare_exchange_strong(&entry->key, &known, key) && known != key)
      continue;
    if (!entry->file)
      entry->file = file_map(key, reason, path);
    return entry->file;
  }
  return &unstored;
}
