#include "cli/launch.h"

#include "common/folder.h"
#include "common/installed.h"
#include "report/store/suppression.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_ROW = 256 };

static int help_print(arena *memory, const launch_syntax *syntax) {
  enum { FLAG_WIDTH = 21 };
  fputs(syntax->command->help, stdout);
  for (const struct option_row *row = option_rows; syntax->help_ending && row->name; row++) {
    const char *flag = row->flag ? arena_printf(memory, "--%s %s", row->flag, row->argument) : "";
    for (char *line, *rest = arena_strdup(memory, row->help); (line = strsep(&rest, "\n"));
         flag = "")
      printf("  %-*s%s\n", FLAG_WIDTH, flag, line);
  }
  fputs(syntax->help_ending ?: "", stdout);
  return 0;
}

int launch_options_read(arena *memory, const launch_syntax *syntax, int argc, char **argv,
                        struct options *options) {
  LIST(struct option) flags = {0};
  *LIST_ADD(memory, flags) = (struct option){"help", no_argument, NULL, 'h'};
  for (const struct option_row *row = option_rows; row->name; row++)
    if (row->flag)
      *LIST_ADD(memory, flags) = (struct option){row->flag, row->type != OPTION_SWITCH, NULL,
                                                 FIRST_ROW + (int)(row - option_rows)};
  for (size_t i = 0; i < sizeof syntax->own_switches / sizeof *syntax->own_switches; i++)
    *LIST_ADD(memory, flags) = syntax->own_switches[i];
  (void)LIST_ADD(memory, flags);
  char message[OPTIONS_MAX_MESSAGE];
  struct text error = TEXT_ON(message);
  const char *inherited = getenv(OPTIONS_VARIABLE);
  options_reset(options);
  if (inherited && !options_parse(options, inherited, &error))
    return command_fail(OPTIONS_VARIABLE ": %s", message);
  for (int option; (option = getopt_long(argc, argv, "+h", flags.items, NULL)) != -1;) {
    if (option == 0) // one of the command's own switches
      continue;
    if (option < FIRST_ROW)
      return option == 'h' ? help_print(memory, syntax) : command_usage(syntax->command, option);
    if (!options_set(options, &option_rows[option - FIRST_ROW], optarg ? optarg : "1", &error))
      return command_fail("--%s", message);
  }
  suppression_list rules = {0};
  if (*options->suppressions && !suppressions_read(options->suppressions, memory, &rules, stderr))
    return EXIT_OWN_ERROR;
  bool changed;
  return options_anchor(options, &changed, &error) ? GO_ON : command_fail("%s", message);
}

const char *folder_make(const char *path) {
  int fd = folder_open(path);
  if (fd < 0) {
    command_fail("cannot use the folder %s: %m", path);
    return NULL;
  }
  close(fd);
  return path;
}

const char *default_folder_make(arena *memory) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  folder_add_default(&path, getenv("TMPDIR"));
  return folder_make(arena_strdup(memory, buffer));
}

// LD_PRELOAD is split at spaces and colons, with no way to quote; a link gets around that.
static const char *library_find(arena *memory, const char *name, const char *link_folder) {
  const char *path = installed_path(memory, arena_printf(memory, FPE_LIBRARY_FOLDER "/%s", name));
  if (access(path, R_OK) != 0)
    path = installed_path(memory, arena_printf(memory, "lib/%s", name));
  struct stat folder;
  char *target = arena_strndup(memory, path, (size_t)(file_name(path) - path));
  if (access(path, R_OK) != 0 || stat(target, &folder) != 0) {
    command_fail("cannot read %s: %m", path);
    return NULL;
  }
  if (!strpbrk(path, " :"))
    return path;
  const char *home = *link_folder && !strpbrk(link_folder, " :") ? folder_make(link_folder)
                                                                 : default_folder_make(memory);
  if (!home)
    return NULL;
  const char *link = arena_printf(memory, "%s/lib-%jx-%jx", home, (uintmax_t)folder.st_dev,
                                  (uintmax_t)folder.st_ino);
  const char *fresh = arena_printf(memory, "%s.%d", link, getpid());
  if (!strpbrk(link, " :") && symlink(target, fresh) == 0 && rename(fresh, link) == 0)
    return arena_printf(memory, "%s/%s", link, name);
  command_fail("cannot preload from %s, or from a link in %s: a path must have no space or colon",
               target, home);
  return NULL;
}

const char *preload_find(arena *memory, const struct options *options, const char *link_folder) {
  return library_find(memory, options->poison ? "libfpe_poison.so" : "libfpe.so", link_folder);
}

bool preload_set(arena *memory, const struct options *options, const char *link_folder) {
  const char *list = preload_find(memory, options, link_folder);
  const char *bridge = options->engine ? library_find(memory, BRIDGE_LIBRARY, link_folder) : "";
  if (!list || !bridge)
    return false;
  char *others = arena_printf(memory, "%s %s", bridge, getenv("LD_PRELOAD") ?: "");
  for (const char *other; (other = strsep(&others, " :"));)
    if (*other && !string_starts_with(file_name(other), "libfpe.so") &&
        !string_starts_with(file_name(other), "libfpe_poison.so"))
      list = arena_printf(memory, "%s:%s", list, other);
  const char *sanitizer = getenv("ASAN_OPTIONS");
  return setenv("LD_PRELOAD", list, 1) == 0 &&
         setenv("ASAN_OPTIONS",
                arena_printf(memory, "verify_asan_link_order=0:%s", sanitizer ? sanitizer : ""),
                1) == 0;
}
