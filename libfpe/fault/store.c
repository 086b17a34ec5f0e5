#include "libfpe/fault/store.h"

#include "common/folder.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static char first_stderr[sizeof process.options.console];
static char first_stored[PATH_MAX];
static bool has_loss;

// A closed pipe and a file size limit each raise a signal, which must not reach the program.
static bool bytes_write(int fd, const char *bytes, size_t size) {
  sigset_t saved, caused;
  signals_block_all(&saved);
  for (ssize_t written; size > 0 && (written = write(fd, bytes, size)) > 0; size -= written)
    bytes += written;
  int error = errno;
  if (size > 0 && (error == EPIPE || error == EFBIG)) {
    sigemptyset(&caused);
    sigaddset(&caused, error == EPIPE ? SIGPIPE : SIGXFSZ);
    sigtimedwait(&caused, NULL, &(struct timespec){0});
  }
  signals_restore(&saved);
  errno = error;
  return size == 0;
}

void store_start(void) {
  struct text identity = TEXT_ON(first_stderr);
  folder_add_console(&identity);
}

static bool stderr_is(const char *wanted) {
  char buffer[sizeof first_stderr];
  struct text identity = TEXT_ON(buffer);
  return folder_add_console(&identity) && strcmp(buffer, wanted) == 0;
}

// Once standard error has been closed, its descriptor goes to the next file that is opened.
bool store_can_print(void) {
  return stderr_is(first_stderr) || (*first_stderr && stderr->_fileno == STDERR_FILENO &&
                                     !store_is_collected() && fcntl(STDERR_FILENO, F_GETFD) == 0);
}

bool store_is_on_console(void) {
  return stderr_is(process.options.console) && store_can_print();
}

void store_print(const char *bytes, size_t size) {
  if (store_can_print())
    bytes_write(STDERR_FILENO, bytes, size);
}

void store_print_line(const char *line) {
  char buffer[PATH_MAX];
  struct text text = TEXT_ON(buffer);
  text_add(&text, "fpe: ", line, "\n");
  store_print(buffer, text.length);
}

void store_add_folder(struct text *path) {
  if (*process.options.out)
    text_add(path, process.options.out);
  else
    folder_add_default(path, environment_get(process.environment, "TMPDIR"));
}

static void path_add(struct text *path, uint64_t time_ns, const char *suffix) {
  struct utsname system = {0};
  uname(&system);
  store_add_folder(path);
  text_add(path, "/", file_name(system.nodename), "-");
  text_add_decimal(path, getpid());
  text_add(path, "-");
  text_add_hex(path, time_ns, 1);
  text_add(path, suffix);
}

void store_add_record_path(struct text *path, uint64_t time_ns) {
  path_add(path, time_ns, FPE_RECORD_SUFFIX);
}

static bool mark_apply(const char *name, bool removes) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  text_add(&path, process.options.out, "/", name);
  return *process.options.console && (removes ? unlink(buffer) : access(buffer, F_OK)) == 0;
}

void store_remove_mark(const char *name) {
  mark_apply(name, true);
}

void store_note_watched(void) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  store_add_folder(&path);
  text_add(&path, "/" FOLDER_MARK_NOTHING_WATCHED);
  const int error = errno;
  if (access(buffer, F_OK) == 0) // unlink() would lock a folder that all ranks share
    unlink(buffer);
  errno = error;
}

bool store_is_collected(void) {
  return mark_apply(FOLDER_MARK_INTACT, false);
}

static void alarm_raise(void) {
  int fd = *process.options.console ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
  if (fd < 0)
    return;
  struct sockaddr_un address = folder_alarm_address(process.options.out);
  sendto(fd, "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address, sizeof address);
  close(fd);
}

static void loss_mark(void) {
  char buffer[PATH_MAX];
  struct text folder = TEXT_ON(buffer);
  store_add_folder(&folder);
  folder_mark_lost(buffer);
  has_loss = true;
  alarm_raise();
}

void store_account_for(const char *path) {
  if (!*path) {
    loss_mark();
    return;
  }
  if (!store_is_collected()) // it may have gone to a folder of that name in another namespace
    alarm_raise();
  if (!*first_stored && !process_is_borrowed()) {
    struct text copy = TEXT_ON(first_stored);
    text_add(&copy, path);
  }
}

void store_finish(void) {
  if (has_loss || (*first_stored && access(first_stored, F_OK) != 0 && errno == ENOENT))
    loss_mark();
}

int store_open_folder(void) {
  char buffer[PATH_MAX];
  struct text text = TEXT_ON(buffer);
  store_add_folder(&text);
  return folder_open(buffer);
}

// Gives the open file, or -1 with errno set.
static int file_create(const char *path, const void *bytes, size_t size) {
  int folder = store_open_folder();
  if (folder < 0)
    return -1;
  char buffer[NAME_MAX + 1];
  struct text text = TEXT_ON(buffer);
  text_add(&text, file_name(path), FPE_PART_SUFFIX);
  int fd = openat(folder, buffer, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  bool stored = fd >= 0 && bytes_write(fd, bytes, size) &&
                renameat(folder, buffer, folder, file_name(path)) == 0;
  int error = errno;
  if (fd >= 0 && !stored) {
    unlinkat(folder, buffer, 0);
    close(fd);
  }
  close(folder);
  errno = error;
  return stored ? fd : -1;
}

// strerror() may load a translation.
static const char *error_describe(int error) {
  switch (error) {
  case ENOSPC:
  case EDQUOT:
    return "the disk is full";
  case EFBIG:
    return "the file size limit is too low";
  case EMFILE:
  case ENFILE:
    return "too many files are open";
  default:
    return "the folder is not writable, or is another user's";
  }
}

struct fpe_record_header *store_record(const char *path, const struct fpe_record_header *record) {
  int fd = file_create(path, record, record->size);
  if (fd < 0) {
    char buffer[PATH_MAX];
    struct text message = TEXT_ON(buffer);
    text_add(&message, "cannot store ", path, ": ", error_describe(errno));
    store_print_line(buffer);
    return NULL;
  }
  void *header = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  return header == MAP_FAILED ? NULL : header;
}

struct sentence {
  char text[PATH_MAX], path[PATH_MAX];
};

static bool sentence_write(struct sentence *made, const char *program, const char *what,
                           const char *suffix) {
  struct text text = TEXT_ON(made->text), path = TEXT_ON(made->path);
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  text_add(&text, program, " ", what, ".");
  path_add(&path, (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec, suffix);
  int fd = file_create(made->path, made->text, text.length);
  if (fd >= 0)
    close(fd);
  return fd >= 0;
}

static void sentence_store(const char *program, const char *what, const char *suffix) {
  struct sentence made;
  const bool is_stored = sentence_write(&made, program, what, suffix);
  store_account_for(is_stored ? made.path : "");
  if (!is_stored || !(process.options.quiet || store_is_collected()))
    store_print_line(made.text);
}

static struct sentence advance_gap;

void store_gap_in_advance(const char *what) {
  if (*process.options.out &&
      !sentence_write(&advance_gap, process.executable, what, FPE_GAP_SUFFIX))
    loss_mark();
}

void store_take_gap_back(void) {
  if (*advance_gap.path)
    unlink(advance_gap.path);
}

void store_notice(const char *program, const char *what) {
  sentence_store(program, what, FPE_NOTICE_SUFFIX);
}

void store_gap(const char *program, const char *what) {
  sentence_store(program, what, FPE_GAP_SUFFIX);
}
