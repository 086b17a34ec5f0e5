#include "fpe/me_kinematics.h"

double fpe_me_random_uniform(fpe_me_random *random) {
  uint64_t bits = random->state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  bits ^= bits >> 31;
  return (double)(int64_t)(bits >> 11 | 1) * 0x1p-53;
}
