// Prepares each module before its code runs.
#ifndef LIBFPE_INTERPOSE_ARRIVALS_H
#define LIBFPE_INTERPOSE_ARRIVALS_H

// Within thread_call(), for those that the program starts with. Later ones announce themselves.
void arrivals_start(void);

#endif
