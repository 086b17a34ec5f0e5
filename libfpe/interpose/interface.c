// The library's side of fpe/fpe.h, and of the engine's bridge.
#include "libfpe/include/fpe/fpe.h"

#include "common/folder.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/process.h"

static void watching_pause(void) {
  thread.before_pause = watch_leave();
  thread.pause_depth++;
  holds_set(traps_simd(process.watched), __builtin_return_address(0));
}

static void watching_resume(void) {
  holds_read_flags();
  if (thread.pause_depth > 0 && --thread.pause_depth == 0)
    watch_set(thread.before_pause, __builtin_return_address(0));
}

static void label_set(const char *text, const int64_t *number) {
  struct text label = TEXT_ON(thread.label);
  text_add(&label, text ? text : "");
  thread.label_has_number = number != NULL;
  thread.label_number = number ? *number : 0;
}

EXPORTED const struct fpe_interface fpe_interface_1 = {watching_pause, watching_resume, label_set};

// The bridge calls this, if it finds it, when the engine has given a process its first results.
EXPORTED void fpe_me_bridge_is_used(void);
void fpe_me_bridge_is_used(void) {
  store_remove_mark(FOLDER_MARK_NO_ENGINE);
}
