// The reporter's end of common/search.h.
#ifndef TRAPS_X86_64_CLASSES_H
#define TRAPS_X86_64_CLASSES_H

#include "common/search.h"

// `bytes` are the request's. It stops at what cannot be decoded, or once the reply is full.
void fpe_classes_search(const struct search_request *request, const uint8_t *bytes,
                        struct search_reply *reply);

#endif
