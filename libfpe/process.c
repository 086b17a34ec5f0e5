// Start-up and exit. The library is linked with -z initfirst, so that other libraries' constructors
// are watched. Its own therefore runs before libc's: no getenv(), malloc() or dlopen() there.
#include "libfpe/process.h"

#include "common/folder.h"
#include "common/libraries.h"
#include "common/presence.h"
#include "libfpe/defaults/rest.h"
#include "libfpe/fault/capture.h"
#include "libfpe/fault/handler.h"
#include "libfpe/fault/precedents.h"
#include "libfpe/fault/sites.h"
#include "libfpe/fault/snapshot.h"
#include "libfpe/fault/store.h"
#include "libfpe/hooks.h"
#include "libfpe/interpose/arrivals.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/modules.h"
#include "libfpe/patch/executable.h"
#include "libfpe/x86_64/x87/x87.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct process process;

bool environment_entry_is(const char *entry, const char *name) {
  return string_starts_with(entry, name) && entry[strlen(name)] == '=';
}

const char *environment_get(char *const *environment, const char *name) {
  for (; environment && *environment; environment++)
    if (environment_entry_is(*environment, name))
      return *environment + strlen(name) + 1;
  return NULL;
}

bool environment_has_library(char *const *environment) {
  const char *preloads = environment_get(environment, "LD_PRELOAD");
  return preloads && (strstr(preloads, "libfpe.so") || strstr(preloads, "libfpe_poison.so"));
}

bool process_is_borrowed(void) {
  return getpid() != process.pid;
}

// For children that start in another directory.
static void environment_replace(const char *name, char *entry) {
  for (char **variable = process.environment; *variable; variable++)
    if (environment_entry_is(*variable, name))
      *variable = entry;
}

static void library_locate(void) {
  static char absolute[PATH_MAX], entry_buffer[4 * PATH_MAX];
  const char *preloads = environment_get(process.environment, "LD_PRELOAD");
  if (!environment_has_library(process.environment))
    return;
  process.library = module_path_at((uintptr_t)&process, NULL);
  const char *listed = strstr(preloads, process.library);
  if (*process.library == '/' || !listed || !getcwd(absolute, sizeof absolute) ||
      strpbrk(absolute, " :"))
    return;
  struct text path = {absolute, sizeof absolute, strlen(absolute), false};
  struct text entry = TEXT_ON(entry_buffer);
  text_add(&path, "/", process.library);
  text_add(&entry, "LD_PRELOAD=");
  text_add_bytes(&entry, preloads, (size_t)(listed - preloads));
  text_add(&entry, absolute, listed + strlen(process.library));
  if (!path.overflowed && !entry.overflowed) {
    process.library = absolute;
    environment_replace("LD_PRELOAD", entry_buffer);
  }
}

// A tag means something only in one job's ledger, and so in a folder of the job's own.
static bool out_choose(struct options *options) {
  if (!options->origins || *options->out)
    return false;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  struct text out = TEXT_ON(options->out);
  folder_add_default(&out, environment_get(process.environment, "TMPDIR"));
  text_add(&out, "/origins-");
  text_add_decimal(&out, now.tv_sec);
  text_add(&out, "-");
  text_add_decimal(&out, getpid());
  return true;
}

static bool options_load(struct text *error) {
  struct options *options = &process.options;
  const char *given = environment_get(process.environment, OPTIONS_VARIABLE);
  options_reset(options);
  if (!options_parse(options, given ? given : "", error))
    return false;
  bool anchored = out_choose(options);
  if (!options_anchor(options, &anchored, error))
    return false;
  if (*options->suppressions && access(options->suppressions, R_OK) != 0 && !*options->console) {
    text_add(error, "cannot read the suppressions in ", options->suppressions);
    return false;
  }
  struct text entry = TEXT_ON(process.options_entry);
  text_add(&entry, OPTIONS_VARIABLE "=");
  options_format(options, &entry);
  if (anchored)
    environment_replace(OPTIONS_VARIABLE, process.options_entry);
  return true;
}

static void fork_prepare(void) {
  sites_hold();
  if (process.watching)
    precedents_open();
  executable_hold_for_fork();
  sites_hold_is_for_fork();
}

static void fork_return(void) {
  executable_end_fork();
  sites_release();
}

static void fork_finish(void) {
  process.pid = getpid();
  rest_forget();
  holds_forget_other_threads();
  handler_forget_parent();
  sites_forget();
  snapshot_start();
  x87_process_goes_on();
}

// fork() without its handlers, from glibc 2.34 on. Ours are async-signal-safe, as it must be.
EXPORTED pid_t _Fork(void); // NOLINT(readability-redundant-declaration)
pid_t _Fork(void) {
  fork_prepare();
  const pid_t child = NEXT(_Fork)();
  const int error = errno;
  if (child == 0)
    fork_finish();
  else
    fork_return();
  errno = error;
  return child;
}

static void start(void *unused) {
  (void)unused;
  char message[OPTIONS_MAX_MESSAGE];
  struct text error = TEXT_ON(message);
  text_add(&error, OPTIONS_VARIABLE ": ");
  store_start();
  if (!options_load(&error)) {
    store_print_line(message);
    syscall(SYS_exit_group, EXIT_BAD_OPTIONS);
  }
  next_resolve_libc();
  process.pid = getpid();
  library_locate();
  pthread_atfork(fork_prepare, fork_return, fork_finish);

  const struct options *options = &process.options;
  const char *started_as = (const char *)getauxval(AT_EXECFN);
  if (readlink("/proc/self/exe", process.executable, sizeof process.executable - 1) <= 0 ||
      path_is_loader(process.executable)) {
    struct text executable = TEXT_ON(process.executable);
    text_add(&executable, process.arguments[0] ? process.arguments[0] : "");
  }
  const bool is_selected = options_select(options, process.executable) ||
                           (started_as && options_select(options, started_as));
  if (*options->console)
    presence_show(options->out, is_selected);
  if (!is_selected)
    return;
  if (*options->only)
    store_remove_mark(FOLDER_MARK_UNMATCHED);
  process.class = options->strict ? PROGRAM_PLAIN : class_of_this_program();
  if (process.class == PROGRAM_TOOL) {
    if (*options->out)
      passed_add(passed_open(PASSED_TOOL, process.executable), 1);
    return;
  }

  process.watched = traps_make(options->traps, 0);
  process.watching = true;
  if (!*options->console && (*options->only || !this_program_only_assists()))
    store_note_watched();
  capture_start();
  signals_start();
  snapshot_start();
  arrivals_start();
  if (options->poison && fpe_poison_start)
    fpe_poison_start();
}

// A sanitizer intercepts our calls to libc, and must have started, on the main stack, by then.
static void sanitizers_start(void) {
  __attribute__((weak)) extern void __asan_init(void), __lsan_init(void), __msan_init(void),
      __tsan_init(void);
  void (*const starts[])(void) = {__asan_init, __lsan_init, __msan_init, __tsan_init};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
    if (starts[i]) {
      starts[i]();
      break;
    }
}

// The work runs on a stack of our own, so that the program finds the leftovers that it would have.
__attribute__((constructor)) static void process_start(int count, char **arguments,
                                                       char **environment) {
  (void)count;
  process.arguments = arguments;
  process.environment = environment;
  sanitizers_start();
  thread_call(start, NULL);
  if (process.watching) {
    thread_start_main();
    watch_set(process.watched, NULL);
  }
}

static void exit_prepare(void) {
  if (process.watching && !process_is_borrowed()) {
    handler_before_exit();
    x87_check_all_threads();
    sites_wait();
    watch_check_at_exit(true);
    store_finish();
  }
}

static void start_finish(void *unused) {
  (void)unused;
  signals_start();             // a sanitizer may have gone around sigaction()
  at_quick_exit(exit_prepare); // first, and so run last
  if (this_program_is_julia()) // it describes its compiled code to debuggers only if asked
    setenv("ENABLE_GDBLISTENER", "1", false);
}

// The first moment at which libc and all other libraries are ready.
EXPORTED int __libc_start_main(void *main, int count, char **arguments, void *init, void *fini,
                               void *linker_fini, void *stack_end);
int __libc_start_main(void *main, int count, char **arguments, void *init, void *fini,
                      void *linker_fini, void *stack_end) {
  if (process.watching)
    thread_call(start_finish, NULL);
  return NEXT(__libc_start_main)(main, count, arguments, init, fini, linker_fini, stack_end);
}

__attribute__((destructor)) static void process_finish(void) {
  exit_prepare();
  if (process.watching && !process_is_borrowed()) {
    sites_summarize();
  }
}

EXPORTED void _exit(int status) {
  exit_prepare();
  NEXT(_exit)(status);
  __builtin_unreachable();
}

EXPORTED void _Exit(int status) {
  _exit(status);
}

// gcc's shared AddressSanitizer runtime otherwise refuses to start behind another preload.
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
  return "verify_asan_link_order=0";
}
