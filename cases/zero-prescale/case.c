#include <stdio.h>

__attribute__((noinline)) int is_kept(int event, int prescale) {
#ifdef FIX
  return prescale != 0 && event % prescale == 0;
#else
  return event % prescale == 0; // FAULT
#endif
}

volatile int event = 17, prescale = 0; // 0: the trigger is off

int main(void) { printf("%d\n", is_kept(event, prescale)); }
