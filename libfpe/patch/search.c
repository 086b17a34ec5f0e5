#include "libfpe/patch/search.h"

#include "libfpe/fault/reporter.h"
#include "libfpe/fault/sites.h"
#include "libfpe/fault/unwind.h"
#include "libfpe/memory.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
  LOOKAHEAD = 256, // a class may depend on the code that follows
  LONGEST_GAP = 1 << 16,
};

// It names the process that holds it, so that a child is not held up by a thread left behind.
static _Atomic pid_t lock_holder;
static atomic_uint unloads_under_way;

static bool lock_take(void) {
  const pid_t self = getpid();
  return atomic_exchange(&lock_holder, self) != self;
}

static void pause_briefly(void) {
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
}

void search_lock(void) {
  while (!lock_take())
    pause_briefly();
}

bool search_try_lock(void) {
  if (!lock_take())
    return false;
  const bool is_steady = unloads_under_way == 0;
  if (!is_steady)
    search_unlock();
  return is_steady;
}

void search_unlock(void) {
  lock_holder = 0;
}

void search_unload_begin(void) {
  unloads_under_way++;
  while (lock_holder == getpid())
    pause_briefly();
}

void search_unload_end(void) {
  unloads_under_way--;
}

struct session {
  const struct search *search;
  int channel; // -1 until the first guess
  enum search_result result;
};

static bool session_ask(struct session *session, const struct search_request *request,
                        const uint8_t *bytes, struct search_reply *reply) {
  if (session->channel < 0)
    session->channel = reporter_start(NULL, SEARCH_COMMAND);
  int fd = session->channel;
  return fd >= 0 && fpe_channel_send(fd, request, sizeof *request) &&
         fpe_channel_send(fd, bytes, request->size) &&
         fpe_channel_receive(fd, reply, offsetof(struct search_reply, found)) &&
         reply->count <= SEARCH_MAX_FOUND &&
         fpe_channel_receive(fd, reply->found, reply->count * sizeof *reply->found);
}

// Decodes from the start of a function, since only that tells instructions from their operands.
static void function_search(struct session *session, uint64_t start, uint64_t last_guess,
                            bool is_gap) {
  static uint8_t bytes[SEARCH_MAX_BYTES];
  static struct search_reply reply;
  for (uint64_t at = start; at <= last_guess; at += reply.decoded) {
    uint64_t wanted = last_guess + LOOKAHEAD - at;
    struct search_request request = {
        at, memory_read(at, bytes, wanted < sizeof bytes ? wanted : sizeof bytes),
        session->search->class};
    bool is_sound = session_ask(session, &request, bytes, &reply);
    for (size_t i = 0; is_sound && i < reply.count && reply.found[i].address <= last_guess; i++)
      if (is_gap && !session->search->takes_gaps)
        session->result = SEARCH_PARTIAL;
      else
        is_sound = session->search->take(&reply.found[i]);
    if (!is_sound || reply.decoded == 0) {
      session->result = is_sound ? SEARCH_PARTIAL : SEARCH_FAILED;
      return;
    }
  }
}

// Where the stretch around `guess` that is in no function starts, or 0 if that is far away.
static uint64_t gap_start(uint64_t guess, uint64_t segment, uint64_t last_guess,
                          uint64_t last_start) {
  uint64_t at = guess;
  for (; at > segment && !stack_function_at(at - 1); at--)
    if (at - 1 == last_guess)
      return last_start;
    else if (guess - at > LONGEST_GAP)
      return 0;
  return at;
}

static void segment_search(struct session *session, const uint8_t *code, const uint8_t *end) {
  const uint64_t segment = (uintptr_t)code;
  uint64_t start = 0, last_guess = 0;
  bool is_gap = false;
  while (session->result != SEARCH_FAILED) {
    const uint8_t *guess = session->search->guess(code, (size_t)(end - code));
    const uint64_t function = guess ? stack_function_at((uintptr_t)guess) : 0;
    const uint64_t next = guess && !function && session->search->reads_gaps
                              ? gap_start((uintptr_t)guess, segment, last_guess, start)
                              : function;
    if (guess && !next)
      session->result = SEARCH_PARTIAL;
    if (start && next != start)
      function_search(session, start, last_guess, is_gap);
    if (!guess || (session->search->reads_gaps && session->result == SEARCH_PARTIAL))
      return;
    start = next;
    is_gap = !function;
    last_guess = (uintptr_t)guess;
    code = guess + 1;
  }
}

// Older linkers put the headers and the constants in the code's segment, before .init and after
// .fini.
static void segment_trim(const struct dl_phdr_info *module, const uint8_t **code,
                         const uint8_t **end) {
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    const Elf64_Dyn *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    for (; module->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++) {
      const uint8_t *place = (const uint8_t *)(module->dlpi_addr + entry->d_un.d_ptr);
      if ((entry->d_tag == DT_INIT || entry->d_tag == DT_FINI) && place > *code && place < *end &&
          !stack_function_at((uintptr_t)place))
        *(entry->d_tag == DT_INIT ? code : end) = place;
    }
  }
}

enum search_result search_module(const struct dl_phdr_info *module, const struct search *search) {
  struct session session = {search, -1, SEARCH_COMPLETE};
  sites_hold();
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    const uint8_t *code = (const uint8_t *)(module->dlpi_addr + at->p_vaddr);
    const uint8_t *end = code + at->p_filesz;
    if (at->p_type != PT_LOAD || !(at->p_flags & PF_X) || !(at->p_flags & PF_R))
      continue;
    if (at->p_offset == 0 && search->reads_gaps)
      segment_trim(module, &code, &end);
    segment_search(&session, code, end);
  }
  if (session.channel >= 0)
    reporter_finish(session.channel, session.result == SEARCH_FAILED);
  sites_release();
  return session.result;
}
