#include <cstdio>
#include <fpe/robust.h>

constexpr int events = 16, flows = 4;
int helicities = 3;

__attribute__((noinline)) void add_helicity(float (*cumulative)[events]) {
  for (int flow = 0; flow < flows; flow++)
    for (int event = 0; event < events; event++)
      cumulative[flow][event] += 1e-6f * (flow + 1);
}
void (*volatile amplitudes)(float (*)[events]) = add_helicity; // as if in another file

__attribute__((noinline)) void select_colours(int pages, float (*__restrict cumulative)[events],
                                              const float *__restrict random,
                                              int *__restrict colour) {
  for (int page = 0; page < pages; page++) {
    for (int helicity = 0; helicity < helicities; helicity++)
      amplitudes(cumulative);
#ifdef FIX_HEADER
    fpe_choose_lanesf(colour, cumulative[0], flows, random, events);
#else
    for (int event = 0; event < events; event++)
      for (int flow = 0; flow < flows; flow++) {
#ifdef FIX_VOLATILE
        volatile
#endif
        bool hit = random[event] < cumulative[flow][event] / cumulative[flows - 1][event]; // FAULT
        if (hit) {
          colour[event] = flow;
          break;
        }
      }
#endif
  }
}

float cumulative[flows][events], randoms[events];
int colour[events];

int main(int argc, char **) {
  for (int event = 0; event < events; event++)
    randoms[event] = (event + 0.5f) / events;
  select_colours(argc + 1, cumulative, randoms, colour);
  std::printf("colour flows %d to %d\n", colour[0], colour[events - 1]);
}
