// The program whose records are stored beside it. Its lines must not move.
typedef double pair __attribute__((vector_size(16)));
volatile pair hits = {1, 2}, seconds = {4, 0}, rate;
__attribute__((noinline)) static void rates(int bin) {
  rate = hits / seconds + bin;
}

int main(void) {
  for (volatile int bin = 0; bin < 3; bin++)
    rates(bin);
  return 0;
}
