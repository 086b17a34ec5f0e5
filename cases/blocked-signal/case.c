#include <fpe/robust.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

__attribute__((noinline)) double rate(double events, double seconds) {
#ifdef FIX
  return fpe_safe_div(events, seconds, 0);
#else
  return events / seconds; // FAULT
#endif
}

volatile double events = 32, seconds = 0; // quicker than a tick of the clock

static void *worker(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  printf("%g events a second\n", rate(events, seconds));
  return unused;
}

int main(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
}
