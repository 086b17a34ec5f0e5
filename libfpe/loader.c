#include "libfpe/loader.h"

#include "libfpe/memory.h"
#include "libfpe/next.h"
#include "libfpe/process.h"
#include "libfpe/sites.h"
#include "libfpe/thread.h"
#include "libfpe/watch.h"
#include "traps/resume.h"

#include <dlfcn.h>

enum { HITS_BEFORE_RESTING = 200 };

static int module_is_users(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  uint64_t start, end;
  module_bounds(module, &start, &end);
  return !module_is_ours(start) && defaults_class_of_module(module_path(module)) == MODULE_USERS;
}

void loader_count_tolerated(ucontext_t *context) {
  if (++thread.tolerated_hits != HITS_BEFORE_RESTING || dl_iterate_phdr(module_is_users, NULL))
    return;
  trap_set ours = process.watched & ~thread.own;
  traps_disable_in(context, ours);
  resume_keep_masked(traps_simd(ours));
}

__attribute__((used)) static void *dlopen_prepare(void) {
  if (process.watching && process.class == PROGRAM_INTERPRETER && !thread.busy) {
    thread.tolerated_hits = 0;
    watch_leave();
    watch_set(process.watched);
  }
  return NEXT(dlopen);
}

// dlopen() searches its caller's run path, so this must jump to it and leave no frame.
__asm__(".text\n"
        ".globl dlopen\n"
        ".type dlopen, @function\n"
        "dlopen:\n"
        "  .cfi_startproc\n"
        "  endbr64\n"
        "  sub $24, %rsp\n"
        "  .cfi_def_cfa_offset 32\n"
        "  mov %rdi, (%rsp)\n"
        "  mov %rsi, 8(%rsp)\n"
        "  call dlopen_prepare\n"
        "  mov (%rsp), %rdi\n"
        "  mov 8(%rsp), %rsi\n"
        "  add $24, %rsp\n"
        "  .cfi_def_cfa_offset 8\n"
        "  jmp *%rax\n"
        "  .cfi_endproc\n"
        ".size dlopen, . - dlopen\n");

EXPORTED int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  sites_forget_addresses();
  return result;
}
