// What the reporter has decided for any process of a family: a program and all that it forks.
// Starting the reporter takes milliseconds, so a process that meets the same fault with the same
// stack follows that decision. It still stores a record of its own, with its own count, and links
// the earlier finding beside it. Async-signal-safe. Calls must not overlap within a process.
#ifndef LIBFPE_FAULT_PRECEDENTS_H
#define LIBFPE_FAULT_PRECEDENTS_H

#include "common/channel.h"
#include "libfpe/fault/sites.h"

// Before fork(), so that the children share what they learn with one another too.
void precedents_open(void);

// What two consultations share if one can stand for the other. 0 if none can stand for this one.
uint64_t precedent_key(const struct site *site, const struct fpe_greeting *greeting,
                       const struct fpe_record *record);

void precedent_set(uint64_t key, const struct fpe_greeting *greeting,
                   const struct fpe_decision *decision);

// Passes on a payload of FPE_REQUEST_TEACH.
void precedents_add_lessons(const void *lessons, size_t size);

// For the first consultation about a site. Returns whether an earlier decision holds for this hit,
// and then sets `decision`. It does not if this hit's result may matter more than the earlier
// one's.
bool precedent_follow(uint64_t key, const struct fpe_greeting *greeting, const struct fault *fault,
                      const struct hit *hit, struct fpe_decision *decision);

#endif
