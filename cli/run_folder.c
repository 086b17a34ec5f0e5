#include "cli/run_folder.h"

#include "cli/commands.h"
#include "cli/launch.h"
#include "common/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *out_make(arena *memory, const char *out) {
  return *out ? folder_make(out) : default_folder_make(memory);
}

const char *run_folder_make_unique(arena *memory, const char *parent) {
  parent = out_make(memory, parent);
  char date[32];
  strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime(&(time_t){time(NULL)}));
  char *path = parent ? arena_printf(memory, "%s/%s-XXXXXX", parent, date) : NULL;
  if (path && !mkdtemp(path)) {
    command_fail("cannot write to the folder %s: %m", parent);
    return NULL;
  }
  if (path)
    unlink(arena_printf(memory, "%s/" FOLDER_MARK_NOTHING_WATCHED, parent));
  return path;
}

static bool sentence_store(const char *path, const char *sentence) {
  FILE *out = fopen(path, "we");
  bool is_stored = out && fchmod(fileno(out), S_IRUSR | S_IWUSR) == 0 && fputs(sentence, out) >= 0;
  return out && fclose(out) == 0 && is_stored;
}

bool run_folder_await_job(arena *memory, const char *out) {
  out = out_make(memory, out);
  if (!out)
    return false;
  if (sentence_store(arena_printf(memory, "%s/" FOLDER_MARK_NOTHING_WATCHED, out),
                     "No program has been watched since `fpe env`. Yours may be static, have "
                     "started without LD_PRELOAD or FPE_OPTIONS, or not match --only."))
    return true;
  command_fail("cannot write to the folder %s: %m", out);
  return false;
}

static const char *path_in(const struct run_folder *folder, const char *name) {
  return arena_printf(folder->memory, "%s/%s", folder->path, name);
}

bool run_folder_open(struct run_folder *folder, arena *memory, const char *path) {
  static const char *const marks[] = {FOLDER_MARK_INTACT, FOLDER_MARK_UNMATCHED,
                                      FOLDER_MARK_NO_ENGINE};
  *folder = (struct run_folder){.memory = memory, .path = path, .alarm = -1};
  if (!folder_make(path))
    return false;
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
    if (mknod(path_in(folder, marks[i]), S_IFREG | S_IRUSR, 0) != 0) {
      command_fail("cannot write to the folder %s: %m", path);
      folder_mark_lost(path);
      return false;
    }
  struct sockaddr_un address = folder_alarm_address(path);
  folder->alarm = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind(folder->alarm, (struct sockaddr *)&address, sizeof address) != 0) {
    close(folder->alarm); // a sandbox may forbid it; the marks still serve all who can reach them
    folder->alarm = -1;
  }
  return true;
}

void run_folder_tell(struct run_folder *folder, const char *name, const char *sentence) {
  const char *path = path_in(folder, name);
  if (!sentence_store(path, sentence)) {
    unlink(path);
    command_fail("%s", sentence);
    folder->has_loss = true;
  }
}

void run_folder_collect(struct run_folder *folder) {
  folder->has_match |= unlink(path_in(folder, FOLDER_MARK_UNMATCHED)) != 0;
  folder->has_used_engine |= unlink(path_in(folder, FOLDER_MARK_NO_ENGINE)) != 0;
}

void run_folder_close(struct run_folder *folder) {
  folder->has_loss |= recv(folder->alarm, &(char){0}, 1, 0) > 0;
  close(folder->alarm);
  folder->has_loss = folder->has_loss || unlink(path_in(folder, FOLDER_MARK_INTACT)) != 0;
  if (folder->has_loss)
    folder_mark_lost(folder->path);
}
