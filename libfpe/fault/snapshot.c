// The timer and the requests send SIGFPE, which a watched thread can neither block nor take over.
#include "libfpe/fault/snapshot.h"

#include "libfpe/fault/activity.h"
#include "libfpe/fault/sites.h"
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/signals.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"
#include "libfpe/x86_64/context.h"
#include "libfpe/x86_64/resume.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 8000, PARKING_MS = 2000 };

enum progress { NOT_BEGUN, BEGUN, TAKEN };

// There is one snapshot in the life of a process: a batch system repeats its signals.
static struct snapshot {
  _Atomic enum progress state;
  enum fpe_raw_event event;
  int signal;
  bool is_last; // the process is about to end, so nothing is lost by waking a thread
  atomic_int unanswered;
  _Atomic pid_t last_ticked; // the thread that last got a request from its CPU clock
  int waited_ms;             // for the other threads
} snapshot;

static struct timespec deadline; // of CLOCK_REALTIME, which all hosts of a job share; or 0

void snapshot_start(void) {
  snapshot.state = NOT_BEGUN;
  snapshot.unanswered = snapshot.waited_ms = 0;
  if (!process.watching || !*process.options.deadline)
    return;
  const int64_t milliseconds = decimal_read(process.options.deadline);
  deadline = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
  struct sigevent event = {
      .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGFPE, .sigev_value.sival_ptr = &deadline};
  struct timespec now;
  int timer;
  clock_gettime(CLOCK_REALTIME, &now);
  if (now.tv_sec * 1000 + now.tv_nsec / 1000000 >= milliseconds) // it is part of the job's ending
    snapshot.state = TAKEN;
  else if (syscall(SYS_timer_create, CLOCK_REALTIME, &event, &timer) == 0)
    syscall(SYS_timer_settime, timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = deadline},
            NULL);
}

static void millisecond_sleep(void) {
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
}

struct place {
  ucontext_t *context;
  bool is_signal_frame; // or else it is from getcontext()
};

// Our own code is not the program's place, and may be using our stack.
static void place_record(struct place place) {
  // A thread that traps again and again is mostly found finishing an instruction out of line.
  ucontext_t context = *place.context;
  if (resume_state.mask_change)
    context_set_pc(&context, resume_state.pc);
  siginfo_t info = {.si_signo = snapshot.signal};
  struct fault fault = {.event = snapshot.event,
                        .info = place.is_signal_frame ? &info : NULL,
                        .context = &context,
                        .pc = context_pc(&context)};
  if (!thread.busy)
    sites_hit(&fault);
}

static void request_send_now(pid_t id) {
  siginfo_t request = {.si_signo = SIGFPE, .si_code = SI_QUEUE};
  request.si_value.sival_ptr = &snapshot;
  snapshot.unanswered++;
  if (syscall(SYS_rt_tgsigqueueinfo, process.pid, id, SIGFPE, &request) != 0)
    snapshot.unanswered--;
}

// A running thread may be about to sleep, and a signal would end that with EINTR. Linux 5.9 and
// later send that of a CPU clock only as the thread goes back to its own code.
static void request_send_at_tick(pid_t id) {
  enum { CLOCK_OF_THREAD = 6 }; // as pthread_getcpuclockid() makes it
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                           .sigev_signo = SIGFPE,
                           .sigev_value.sival_ptr = &snapshot,
                           ._sigev_un._tid = id};
  int timer;
  if (syscall(SYS_timer_create, ~(unsigned)id << 3 | CLOCK_OF_THREAD, &event, &timer) != 0)
    return;
  syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  for (; snapshot.waited_ms < PATIENCE_MS && snapshot.last_ticked != id && activity_is_running(id);
       snapshot.waited_ms++)
    millisecond_sleep();
  syscall(SYS_timer_delete, timer);
}

static void request_send_if_running(pid_t id) {
  if (activity_is_running(id))
    request_send_at_tick(id);
}

static void request_answer(const siginfo_t *info, struct place place) {
  if (info->si_code == SI_TIMER) { // its sender cannot know whether it will come
    snapshot.unanswered++;
    snapshot.last_ticked = gettid();
  }
  place_record(place);
  snapshot.unanswered--;
}

static void requests_send(void *unused) {
  (void)unused;
  // A thread that waits for a lock may get it just before the signal, and go on to sleep. And the
  // program's own handler of SIGFPE decides whether a wait goes on after that signal.
  const struct sigaction own = signals_action(SIGFPE);
  const bool cuts_nothing_short =
      snapshot.is_last ||
      ((!action_has_handler(&own) || own.sa_flags & SA_RESTART) && activity_is_at_standstill());
  threads_each_other(cuts_nothing_short ? request_send_now : request_send_if_running);
}

// A thread that comes second stands in for the request that it cannot take meanwhile.
static void snapshot_take(struct place place, enum fpe_raw_event event, int number, bool is_last) {
  enum progress found = NOT_BEGUN;
  if (atomic_compare_exchange_strong(&snapshot.state, &found, BEGUN)) {
    snapshot.event = event;
    snapshot.signal = number;
    snapshot.is_last = is_last;
    thread_call(requests_send, NULL);
    place_record(place);
    for (; snapshot.unanswered > 0 && snapshot.waited_ms < PATIENCE_MS; snapshot.waited_ms++)
      millisecond_sleep();
    snapshot.state = TAKEN;
    return;
  }
  sigset_t requests;
  sigemptyset(&requests);
  sigaddset(&requests, SIGFPE);
  while (snapshot.state == BEGUN) {
    siginfo_t info;
    if (syscall(SYS_rt_sigtimedwait, &requests, &info, &(struct timespec){.tv_nsec = 1000000},
                sizeof(uint64_t)) == SIGFPE &&
        info.si_value.sival_ptr == &snapshot)
      request_answer(&info, place);
  }
}

// As when a pool ends its workers.
static bool sender_is_same_program(const siginfo_t *info) {
  char path_buffer[64], program[PATH_MAX];
  struct text path = TEXT_ON(path_buffer);
  text_add(&path, "/proc/");
  text_add_decimal(&path, info->si_pid);
  text_add(&path, "/exe");
  ssize_t length = signal_was_sent(info) ? readlink(path_buffer, program, sizeof program) : -1;
  return length == (ssize_t)strlen(process.executable) &&
         memcmp(program, process.executable, (size_t)length) == 0;
}

struct sender {
  const siginfo_t *info;
  bool is_same_program;
};

static void sender_judge(void *argument) {
  struct sender *sender = argument;
  sender->is_same_program = sender_is_same_program(sender->info);
}

void snapshot_on_signal(const siginfo_t *info, ucontext_t *context, bool is_fatal) {
  sigset_t saved;
  signals_block_all(&saved);
  struct sender sender = {info, true};
  if (!thread.busy && !process_is_borrowed())
    thread_call(sender_judge, &sender);
  if (!sender.is_same_program || snapshot.state == BEGUN)
    snapshot_take((struct place){context, true}, FPE_EVENT_TERMINATED, info->si_signo, is_fatal);
  signals_restore(&saved);
}

// A thread must not act on being woken. It waits for the end, or for the SIGTERM of `fpe run`.
static void thread_park(ucontext_t *context) {
  while (snapshot.state == BEGUN)
    millisecond_sleep();
  const uint64_t ending = snapshot.event == FPE_EVENT_TIMEOUT
                              ? ~*(const uint64_t *)&context->uc_sigmask & 1 << (SIGTERM - 1)
                              : 0;
  uint64_t pending = 0;
  for (int waited = 0; waited < PARKING_MS && !(pending & ending); waited++) {
    millisecond_sleep();
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
  }
}

static bool signal_is_ours(const siginfo_t *info) {
  return info->si_signo == SIGFPE && (info->si_code == SI_TIMER || info->si_code == SI_QUEUE) &&
         (info->si_value.sival_ptr == &deadline || info->si_value.sival_ptr == &snapshot);
}

static void signal_answer(const siginfo_t *info, struct place place) {
  if (info->si_value.sival_ptr == &deadline)
    snapshot_take(place, FPE_EVENT_TIMEOUT, SIGTERM, true);
  else
    request_answer(info, place);
}

bool snapshot_claim_signal(const siginfo_t *info, ucontext_t *context) {
  if (!signal_is_ours(info))
    return false;
  signal_answer(info, (struct place){context, true});
  if (snapshot.is_last)
    thread_park(context);
  return true;
}

// A thread that waits for every signal would be handed ours.
EXPORTED int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *limit) {
  for (siginfo_t taken;;) {
    int number = NEXT(sigtimedwait)(set, &taken, limit);
    if (number != SIGFPE || !signal_is_ours(&taken)) {
      if (number > 0 && info)
        *info = taken;
      return number;
    }
    ucontext_t context = {0};
    sigset_t saved;
    getcontext(&context);
    signals_block_all(&saved);
    signal_answer(&taken, (struct place){&context, false});
    signals_restore(&saved);
  }
}

EXPORTED int sigwaitinfo(const sigset_t *set, siginfo_t *info) {
  return sigtimedwait(set, info, NULL);
}

EXPORTED int sigwait(const sigset_t *set, int *number) {
  int taken;
  do
    taken = sigtimedwait(set, NULL, NULL);
  while (taken < 0 && errno == EINTR);
  if (taken > 0)
    *number = taken;
  return taken < 0 ? errno : 0;
}
