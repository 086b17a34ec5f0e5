#include <cstdio>

typedef double amplitude __attribute__((vector_size(16))); // real and imaginary parts

template <class T, int count> struct uninitialised_array {
#ifdef FIX
  alignas(T)
#endif
  unsigned char bytes[count * sizeof(T)];
  T *data() { return reinterpret_cast<T *>(bytes); }
};

struct alignas(16) workspace {
  int used;
  uninitialised_array<amplitude, 4> sums;
} work;

__attribute__((noinline)) void append(amplitude *sums, int *used, amplitude value) {
  sums[(*used)++] = value; // FAULT
}

amplitude *volatile sums = work.sums.data();

int main() {
  append(sums, &work.used, amplitude{1, 2});
  std::printf("%g\n", sums[0][1]);
}
