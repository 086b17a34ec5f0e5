// Runs in the user's process, in the signal handler: see common/replay_plan.h.
//
// The thread forks one supervisor, which cuts itself off from shared memory and then forks the
// copies in turn, so that all start from the same memory whatever other threads do meanwhile.
// These are raw clones with no exit signal: the program gets no SIGCHLD, runs no fork handler, and
// cannot see them with wait().
#include "common/replay_plan.h"

#include "libfpe/fault/hot.h"
#include "libfpe/hooks.h"
#include "libfpe/mappings.h"
#include "libfpe/x86_64/hot_stub.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  PAGE_BYTES = 4096,
  TICK_MILLISECONDS = 10,
  OWN_STACK_REACH = 1 << 16, // on each side of the supervisor's frame
  XSAVE_EXTENT = 464,        // where the kernel says how large its XSAVE area is
  XSAVE_HEADER = 512,
};

// All that differs between copies for reasons of ours. It is shared, which keeps it out of digests.
struct workspace {
  _Alignas(64) uint8_t xsave[1 << 14];
  ucontext_t frame;
  struct fpe_replay_answer answer;
  struct fpe_replay_outcome *outcome;
  uint64_t return_address, program_stack, own_stack;
  uint32_t milliseconds_left;
  bool runs_on;
  int maps, pagemap;
  uint8_t signal_stack[1 << 17];
};

static struct workspace *work; // set only in the supervisor

void fpe_replay_sigreturn(void);
void fpe_replay_returned(void);
__asm__(".pushsection .text\n"
        ".globl fpe_replay_sigreturn, fpe_replay_returned\n"
        ".hidden fpe_replay_sigreturn, fpe_replay_returned\n"
        "fpe_replay_sigreturn: mov $15, %eax; syscall\n"
        "fpe_replay_returned: ud2\n"
        ".popsection");

static _Noreturn void quit(void) {
  for (;;)
    syscall(SYS_exit, 0);
}

// Mappings.

static bool protect_if_shared(const struct mapping *mapping, void *context) {
  (void)context;
  return !mapping->is_shared || mapping->start == (uint64_t)work ||
         mprotect((void *)mapping->start, mapping->end - mapping->start, PROT_READ) == 0;
}

// Digests.

struct digest {
  uint64_t sum;
  uint64_t live_stack; // the program's stack counts from here up
};

static void mix(struct digest *digest, uint64_t word) {
  digest->sum = (digest->sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  digest->sum ^= digest->sum >> 32;
}

// A page that the copy has to itself is one that it has written.
static bool mix_written_pages(const struct mapping *mapping, void *context) {
  enum { BATCH = 512, EXCLUSIVE_BIT = 56 };
  struct digest *digest = context;
  const bool is_stack = mapping->start <= work->program_stack && work->program_stack < mapping->end;
  const uint64_t first = is_stack ? digest->live_stack : mapping->start;
  if (mapping->is_shared || first >= mapping->end)
    return true;
  uint64_t entries[BATCH];
  for (uint64_t page = first / PAGE_BYTES, i = 0; page < mapping->end / PAGE_BYTES; page++, i++) {
    if (i % BATCH == 0 && pread(work->pagemap, entries, sizeof entries, (off_t)(8 * page)) <= 0)
      return false;
    const uint64_t start = page * PAGE_BYTES;
    if (!(entries[i % BATCH] >> EXCLUSIVE_BIT & 1) ||
        start - (work->own_stack - OWN_STACK_REACH) < 2 * (uint64_t)OWN_STACK_REACH)
      continue;
    for (uint64_t at = start > first ? start : first; at < start + PAGE_BYTES; at += 8)
      mix(digest, hot_stub_keeps(at) ? 0 : *(const uint64_t *)at);
  }
  return true;
}

static void pass_checkpoint(struct digest digest) {
  if (!mappings_each(work->maps, 'w', mix_written_pages, &digest))
    quit();
  work->outcome->digests[work->outcome->count] = digest.sum;
  work->outcome->count++;
}

// A copy.

static void check_limits(void) {
  struct rusage usage;
  if (work->milliseconds_left <= TICK_MILLISECONDS || getrusage(RUSAGE_SELF, &usage) != 0 ||
      usage.ru_minflt + usage.ru_majflt > FPE_REPLAY_MAX_PAGES)
    quit();
  work->milliseconds_left -= TICK_MILLISECONDS;
}

static void catch_signal(int number, siginfo_t *info, void *context) {
  greg_t *gregs = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (number == SIGPROF) {
    check_limits();
    return;
  }
  if (number == SIGSYS && info->si_syscall == SYS_getrandom) { // or malloc would read the clock
    gregs[REG_RAX] = gregs[REG_RSI];
    return;
  }
  if (gregs[REG_RIP] == (greg_t)fpe_replay_returned) {
    work->outcome->has_returned = true;
    pass_checkpoint((struct digest){.live_stack = gregs[REG_RSP]});
    gregs[REG_RIP] = (greg_t)work->return_address;
    if (work->runs_on)
      return;
    quit();
  }
  // The stack is left out here: its live frames hold dead values too.
  struct digest digest = {.sum = number, .live_stack = UINT64_MAX};
  const int call = number == SIGSYS ? info->si_syscall : -1;
  mix(&digest, call);
  if (call == SYS_exit_group)
    mix(&digest, gregs[REG_RDI] & 0xff);
  for (greg_t i = 0; call == SYS_write && i < gregs[REG_RDX]; i++)
    mix(&digest, ((const uint8_t *)gregs[REG_RSI])[i]);
  pass_checkpoint(digest);
  quit();
}

// By system call, as sigaction() in this library only changes the program's view.
static void set_handler(int number, void (*handler)(int, siginfo_t *, void *)) {
  enum { SA_RESTORER = 0x04000000 };
  const struct {
    void (*handler)(int, siginfo_t *, void *);
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
  } action = {handler, SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER, fpe_replay_sigreturn, 0};
  if (syscall(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask) != 0)
    quit();
}

// Leaves the copy private memory and our own few calls. Any other call is a checkpoint.
static bool forbid_system_calls(void) {
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define GIVE(action) BPF_STMT(BPF_RET | BPF_K, action)
#define IF_EQUAL(value, action) UNLESS_EQUAL_SKIP(value, 1), GIVE(action)
  struct sock_filter filter[] = {
      LOAD(arch),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
      GIVE(SECCOMP_RET_TRAP),
      LOAD(nr),
      IF_EQUAL(SYS_rt_sigreturn, SECCOMP_RET_ALLOW),
      IF_EQUAL(SYS_exit, SECCOMP_RET_ALLOW),
      IF_EQUAL(SYS_getrusage, SECCOMP_RET_ALLOW),
      IF_EQUAL(SYS_brk, SECCOMP_RET_ALLOW),
      IF_EQUAL(SYS_munmap, SECCOMP_RET_ALLOW),
      IF_EQUAL(SYS_getpid, SECCOMP_RET_ERRNO), // gives 0, so our exit code leaves a copy alone
      IF_EQUAL(SYS_fstat, SECCOMP_RET_ERRNO | ENOSYS), // malloc and stdio can do without these
      IF_EQUAL(SYS_newfstatat, SECCOMP_RET_ERRNO | ENOSYS),
      UNLESS_EQUAL_SKIP(SYS_mmap, 4),
      LOAD(args[3]),
      IF_EQUAL(MAP_PRIVATE | MAP_ANONYMOUS, SECCOMP_RET_ALLOW),
      GIVE(SECCOMP_RET_TRAP),
      UNLESS_EQUAL_SKIP(SYS_pread64, 5),
      LOAD(args[0]),
      IF_EQUAL(work->maps, SECCOMP_RET_ALLOW),
      IF_EQUAL(work->pagemap, SECCOMP_RET_ALLOW),
      GIVE(SECCOMP_RET_TRAP),
  };
  const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static pid_t fork_unseen(void) {
  const pid_t parent = getpid(), child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
    quit();
  return child;
}

static void await(pid_t child) {
  while (child > 0 && syscall(SYS_wait4, child, NULL, __WALL, NULL) < 0 && errno == EINTR)
    continue;
}

static _Noreturn void run_copy(void) {
  const struct timeval tick = {.tv_usec = 1000L * TICK_MILLISECONDS};
  work->maps = open("/proc/self/maps", O_RDONLY);
  work->pagemap = open("/proc/self/pagemap", O_RDONLY);
  if (work->maps < 0 || work->pagemap < 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
      setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL) != 0 || !forbid_system_calls())
    quit();
  __asm__ volatile("mov %0, %%rsp; jmp fpe_replay_sigreturn" : : "r"(&work->frame) : "memory");
  __builtin_unreachable();
}

// The supervisor.

// Makes the signal frame from which a copy returns into the program.
static bool prepare_frame(const ucontext_t *context, const struct fpe_replay_start *start,
                          uint64_t caught) {
  const uint8_t *xsave = (const uint8_t *)context->uc_mcontext.fpregs;
  const struct _fpx_sw_bytes *extent = (const void *)(xsave + XSAVE_EXTENT);
  const bool is_extended = extent->magic1 == FP_XSTATE_MAGIC1;
  const size_t size = is_extended ? extent->extended_size : XSAVE_HEADER;
  if (size > sizeof work->xsave)
    return false;
  memcpy(work->xsave, xsave, size);
  memcpy(work->xsave, start->xsave, XSAVE_EXTENT);
  if (is_extended) {
    const size_t first = XSAVE_HEADER + 64;
    const size_t end =
        extent->xstate_size < sizeof start->xsave ? extent->xstate_size : sizeof start->xsave;
    memcpy(work->xsave + first, start->xsave + first, end - first);
    work->xsave[XSAVE_HEADER] |= start->xsave[XSAVE_HEADER]; // the components in use
  }
  const uint64_t blocked = ~caught;
  work->frame.uc_flags = context->uc_flags;
  work->frame.uc_stack =
      (stack_t){.ss_sp = work->signal_stack, .ss_size = sizeof work->signal_stack};
  work->frame.uc_mcontext.fpregs = (fpregset_t)work->xsave;
  memcpy(work->frame.uc_mcontext.gregs, start->gregs, sizeof start->gregs);
  memcpy(&work->frame.uc_sigmask, &blocked, sizeof blocked);
  return true;
}

static uint64_t signal_bit(int number) {
  return UINT64_C(1) << (number - 1);
}

static bool isolate(void) {
  const uint64_t alarm_signal = signal_bit(SIGALRM);
  set_handler(SIGALRM, NULL);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &alarm_signal, NULL, sizeof alarm_signal);
  alarm(FPE_REPLAY_MAX_SECONDS);
  // The kernel writes the processor's number into a thread's memory, so all copies use one.
  const int processor = sched_getcpu();
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(processor, &only);
  const int maps = open("/proc/self/maps", O_RDONLY);
  return sched_setaffinity(0, sizeof only, &only) == 0 &&
         prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0 && // so that a page fault costs one page
         mappings_each(maps, 'w', protect_if_shared, NULL);
}

static _Noreturn void supervise(const ucontext_t *context, const struct fpe_replay_plan *plan) {
  static const int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP, SIGSYS, SIGPROF};
  uint64_t caught = 0;
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
    set_handler(signals[i], catch_signal);
    caught |= signal_bit(signals[i]);
  }
  if (!isolate())
    quit();
  if (fpe_poison_stop)
    fpe_poison_stop();
  hot_freeze();
  work->own_stack = (uint64_t)__builtin_frame_address(0);
  work->program_stack = context->uc_mcontext.gregs[REG_RSP];
  work->runs_on = plan->runs_on;
  if (plan->frame_end) {
    uint64_t *return_slot = (uint64_t *)plan->frame_end - 1;
    work->return_address = *return_slot;
    *return_slot = (uint64_t)fpe_replay_returned;
  }
  for (int i = 0; i < FPE_REPLAY_COPIES && prepare_frame(context, &plan->starts[i], caught); i++) {
    work->outcome = &work->answer.outcomes[i];
    work->milliseconds_left = plan->milliseconds;
    const pid_t copy = fork_unseen();
    if (copy == 0)
      run_copy();
    await(copy);
    // Where the first copy ran out of time, the others would have nothing to be compared with.
    const uint32_t reached = work->answer.outcomes[0].count;
    work->runs_on &= reached == 2;
    if (!reached)
      break;
  }
  quit();
}

size_t fpe_replay_serve(ucontext_t *context, const void *plan, size_t plan_size, void *answer,
                        size_t capacity) {
  if (plan_size != sizeof(struct fpe_replay_plan) || capacity < sizeof(struct fpe_replay_answer))
    return 0;
  struct workspace *shared =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return 0;
  const pid_t supervisor = fork_unseen();
  if (supervisor == 0) {
    work = shared;
    supervise(context, plan);
  }
  await(supervisor);
  memcpy(answer, &shared->answer, sizeof shared->answer);
  munmap(shared, sizeof *shared);
  return sizeof(struct fpe_replay_answer);
}
