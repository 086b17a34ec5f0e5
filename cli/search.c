/* Decodes for a watched process. common/search.h has the exchange. */
#include "cli/commands.h"
#include "common/channel.h"
#include "traps/x86_64/classes.h"

static int run_search(int argc, char **argv) {
  (void)argc, (void)argv;
  static uint8_t bytes[SEARCH_MAX_BYTES];
  static struct search_reply reply;
  struct search_request request;
  while (fpe_channel_receive(FPE_CHANNEL_FD, &request, sizeof request) &&
         request.size <= sizeof bytes && fpe_channel_receive(FPE_CHANNEL_FD, bytes, request.size)) {
    fpe_classes_search(&request, bytes, &reply);
    fpe_channel_send(FPE_CHANNEL_FD, &reply, (char *)&reply.found[reply.count] - (char *)&reply);
  }
  return 0;
}

const command command_search = {SEARCH_COMMAND, NULL, "", run_search};
