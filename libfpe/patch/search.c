#include "libfpe/patch/search.h"

#include "libfpe/fault/reporter.h"
#include "libfpe/fault/sites.h"
#include "libfpe/fault/unwind.h"
#include "libfpe/memory.h"

enum { LONGEST_INSTRUCTION = 15 };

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
static void function_search(struct session *session, uint64_t start, uint64_t last_guess) {
  static uint8_t bytes[SEARCH_MAX_BYTES];
  static struct search_reply reply;
  for (uint64_t at = start; at <= last_guess; at += reply.decoded) {
    uint64_t wanted = last_guess + LONGEST_INSTRUCTION - at;
    struct search_request request = {
        at, memory_read(at, bytes, wanted < sizeof bytes ? wanted : sizeof bytes),
        session->search->class};
    bool is_sound = session_ask(session, &request, bytes, &reply);
    for (size_t i = 0; is_sound && i < reply.count && reply.found[i].address <= last_guess; i++)
      is_sound = session->search->take(&reply.found[i]);
    if (!is_sound || reply.decoded == 0) {
      session->result = is_sound ? SEARCH_PARTIAL : SEARCH_FAILED;
      return;
    }
  }
}

static void segment_search(struct session *session, const uint8_t *code, const uint8_t *end) {
  uint64_t function = 0, last_guess = 0;
  while (session->result != SEARCH_FAILED) {
    const uint8_t *guess = session->search->guess(code, (size_t)(end - code));
    uint64_t next = guess ? stack_function_at((uintptr_t)guess) : 0;
    if (guess && !next)
      session->result = SEARCH_PARTIAL;
    if (function && next != function)
      function_search(session, function, last_guess);
    if (!guess)
      return;
    function = next;
    last_guess = (uintptr_t)guess;
    code = guess + 1;
  }
}

enum search_result search_module(const struct dl_phdr_info *module, const struct search *search) {
  struct session session = {search, -1, SEARCH_COMPLETE};
  sites_hold();
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
       at++) {
    const uint8_t *code = (const uint8_t *)(module->dlpi_addr + at->p_vaddr);
    if (at->p_type == PT_LOAD && (at->p_flags & PF_X) && (at->p_flags & PF_R))
      segment_search(&session, code, code + at->p_filesz);
  }
  if (session.channel >= 0)
    reporter_finish(session.channel, session.result == SEARCH_FAILED);
  sites_release();
  return session.result;
}
