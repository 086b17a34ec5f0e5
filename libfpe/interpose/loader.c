#include "libfpe/interpose/loader.h"

#include "libfpe/fault/sites.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/interpose/watch.h"
#include "libfpe/memory.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/resume.h"

#include <dlfcn.h>

enum { HITS_BEFORE_RESTING = 200 };

static int module_is_users(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  uint64_t start, end;
  module_bounds(module, &start, &end);
  return !module_is_ours(start) && defaults_class_of_module(module_path(module)) == MODULE_USERS;
}

bool loader_has_users_code(void) {
  return dl_iterate_phdr(module_is_users, NULL);
}

void loader_count_tolerated(ucontext_t *context) {
  if (++thread.tolerated_hits != HITS_BEFORE_RESTING || loader_has_users_code())
    return;
  thread.is_resting = true;
  trap_set ours = process.watched & ~thread.own;
  traps_disable_in(context, ours);
  resume_keep_masked(traps_simd(ours));
}

__attribute__((used)) static void *dlopen_prepare(void) {
  if (process.watching && process.class == PROGRAM_INTERPRETER && !thread.busy) {
    thread.tolerated_hits = 0;
    thread.is_resting = false;
    watch_leave();
    watch_set(process.watched);
  }
  return NEXT(dlopen);
}

// A Java virtual machine switches traps off whenever it enters Java code. So it is given, for each
// of the user's native methods, a gate that switches them on again and jumps to the method.
#define GATE_COUNT 4096
#define GATE_SIZE 16
#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)
__attribute__((used)) static void *gate_targets[GATE_COUNT];
__attribute__((used)) static uint32_t gate_keeps;
extern const char gates[];
__asm__(
    ".text\n"
    "gate_pass:\n"
    "  stmxcsr -8(%rsp)\n"
    "  mov gate_keeps(%rip), %r10d\n"
    "  and %r10d, -8(%rsp)\n"
    "  ldmxcsr -8(%rsp)\n"
    "  jmp *%r11\n"
    ".balign " TEXT(
        GATE_SIZE) "\n"
                   "gates:\n"
                   ".set gate, 0\n"
                   ".rept " TEXT(GATE_COUNT) "\n"
                                             "  mov gate_targets + 8 * gate(%rip), %r11\n"
                                             "  jmp gate_pass\n"
                                             "  .balign " TEXT(GATE_SIZE) "\n"
                                                                          "  .set gate, gate + 1\n"
                                                                          ".endr\n");

static void *method_find(void *library, const char *name) {
  static _Atomic size_t gate_count;
  void *method = next_dlsym()(library, name);
  const char *path = method ? module_path_at((uintptr_t)method, NULL) : NULL;
  bool is_users = path && defaults_class_of_module(path) == MODULE_USERS;
  size_t gate = is_users ? gate_count++ : GATE_COUNT;
  if (gate >= GATE_COUNT)
    return method;
  gate_keeps = ~(traps_simd(process.watched) << MXCSR_MASK_SHIFT);
  gate_targets[gate] = method;
  return (void *)(gates + gate * GATE_SIZE);
}

__attribute__((used)) static symbol_finder *dlsym_prepare(void *library, const char *name) {
  bool is_method = process.class == PROGRAM_INTERPRETER && library != RTLD_NEXT &&
                   library != RTLD_DEFAULT && string_starts_with(name, "Java_");
  return is_method ? method_find : next_dlsym();
}

// What these two do depends on their caller, so each jumps to what its NAME_prepare() returns.
__asm__(".text\n"
        ".irp name, dlopen, dlsym\n"
        ".globl \\name\n"
        ".type \\name, @function\n"
        "\\name:\n"
        "  .cfi_startproc\n"
        "  endbr64\n"
        "  sub $24, %rsp\n"
        "  .cfi_def_cfa_offset 32\n"
        "  mov %rdi, (%rsp)\n"
        "  mov %rsi, 8(%rsp)\n"
        "  call \\name\\()_prepare\n"
        "  mov (%rsp), %rdi\n"
        "  mov 8(%rsp), %rsi\n"
        "  add $24, %rsp\n"
        "  .cfi_def_cfa_offset 8\n"
        "  jmp *%rax\n"
        "  .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endr\n");

EXPORTED int dlclose(void *library) {
  int result = NEXT(dlclose)(library);
  sites_forget_addresses();
  return result;
}
