/* What cpu/simd.h is to the CPU: here a slot is one number.
 *
 * The files of this folder are pasted into one text by source.c, in the language that C and CUDA
 * C++ share. Where that text is compiled for the host, emulator/prelude.h comes before it. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_PLATFORM_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_PLATFORM_H

#ifdef __CUDACC__
#define KERNEL_INLINE static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define IN_PAIRS _Pragma("unroll 2")
/* Has a 32-bit variable worked out here, and not where it is used. */
#define SETTLE(variable) asm volatile("" : "+r"(variable))
#define KERNEL_ENTRY(threads, blocks)                                                              \
  extern "C" __global__ void __launch_bounds__(threads, blocks)                                    \
      evaluate(const gpu_arguments arguments)
#define SHARED_MEMORY(name) extern __shared__ __align__(128) unsigned char name[]
/* Every access to global or shared memory is one of these, for the emulator to check. */
#define READ(object) (object)
#define WRITE(object) (object)
#endif

typedef number real;
typedef colour_number narrow;
typedef int truth;

typedef unsigned char flow_row;

#define bits_of wide_to_bits
#define truth_any(t) (t)
#define flow_is_allowed(row, flow) READ((row)[flow])

KERNEL_INLINE truth real_less(real a, real b) {
  return a < b;
}

KERNEL_INLINE real real_select(truth condition, real yes, real no) {
  return condition ? yes : no;
}

KERNEL_INLINE real real_of(number x) {
  return x;
}

KERNEL_INLINE real real_abs(real x) {
  return FOR_NUMBER(fabs)(x);
}

KERNEL_INLINE real real_max(real a, real b) {
  return a < b ? b : a;
}

KERNEL_INLINE real real_min(real a, real b) {
  return a < b ? a : b;
}

KERNEL_INLINE real real_divide(real a, real b) {
  return FOR_NUMBER(fpe_safe_div)(a, b, 0);
}

KERNEL_INLINE real real_sqrt(real x) {
  return FOR_NUMBER(fpe_safe_sqrt)(x);
}

#if defined(KERNEL_STRAIGHT)

/* The workspace is a thread's own variables. A narrow number takes a whole one, and the compiler
 * drops the conversions. */
#define SLOT_READ(object) (object)
#define SLOT_WRITE(object) (object)

KERNEL_INLINE void narrows_load(narrow *to, const real *row, unsigned column, int count) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = (narrow)row[column + i];
}

KERNEL_INLINE void narrows_store(real *row, unsigned column, const narrow *from, int count) {
  UNROLLED for (int i = 0; i < count; i++) row[column + i] = from[i];
}

KERNEL_INLINE void slots_load(real *to, const real *from, int count) {
  UNROLLED for (int i = 0; i < count; i++) to[i] = from[i];
}

KERNEL_INLINE void slots_store(real *to, const real *from, int count) {
  slots_load(to, from, count);
}

#else

/* Shared memory serves eight threads' pieces of 16 bytes at once, if their places in a line of 128
 * bytes differ. Eight events give that by themselves. With fewer, neighbouring threads also take
 * neighbouring states, which are a power of two apart. So each line is shuffled by a key of its
 * own, and each event's keys differ from another's in at least two bits. */
KERNEL_INLINE void *shuffled(const void *pointer, unsigned piece) {
  const unsigned seat = threadIdx.x % (1U << EVENT_SHIFT);
  const unsigned seat_key = EVENT_SHIFT == 1 ? 7 * seat : 0x6530 >> 4 * (seat % 4) & 7;
  if (EVENT_SHIFT >= 3)
    return (char *)pointer + 16 * piece;
#if defined(__CUDACC__) && defined(KERNEL_ALL_SHARED)
  const unsigned address = (unsigned)__cvta_generic_to_shared(pointer);
  return __cvta_shared_to_generic(address ^ ((address >> 3 & 0x70) ^ seat_key << 4) ^ piece << 4);
#else
  const unsigned long long address = (unsigned long long)pointer;
  return (void *)(address ^ (((unsigned)address >> 3 & 0x70) ^ seat_key << 4) ^ piece << 4);
#endif
}

#define SLOT_READ(object) READ(*(const real *)shuffled(&(object), 0))
#define SLOT_WRITE(object) WRITE(*(real *)shuffled(&(object), 0))

/* A state moves in pieces of up to 16 bytes, one instruction each, as far as its size allows. One
 * whose size is a multiple of four slots is aligned to that. */
typedef struct __attribute__((aligned(2 * sizeof(real)))) two_slots {
  real slots[2];
} two_slots;

typedef struct __attribute__((aligned(16))) whole_piece {
  real slots[16 / sizeof(real)];
} whole_piece;

#define LOAD_PIECES(type, group)                                                                   \
  UNROLLED for (int i = 0, size = sizeof(type) / sizeof(real); i < count; i += size) {             \
    const type piece =                                                                             \
        READ(*(const type *)shuffled(from + (i - i % (group)), i % (group) / size));               \
    UNROLLED for (int k = 0; k < size; k++) to[i + k] = piece.slots[k];                            \
  }

#define STORE_PIECES(type, group)                                                                  \
  UNROLLED for (int i = 0, size = sizeof(type) / sizeof(real); i < count; i += size) {             \
    type piece;                                                                                    \
    UNROLLED for (int k = 0; k < size; k++) piece.slots[k] = from[i + k];                          \
    WRITE(*(type *)shuffled(to + (i - i % (group)), i % (group) / size)) = piece;                  \
  }

KERNEL_INLINE void slots_load(real *to, const real *from, int count) {
  if (count % 4 == 0) {
    LOAD_PIECES(whole_piece, 4)
  } else if (count % 2 == 0) {
    LOAD_PIECES(two_slots, 2)
  } else {
    UNROLLED for (int i = 0; i < count; i++) to[i] = SLOT_READ(from[i]);
  }
}

KERNEL_INLINE void slots_store(real *to, const real *from, int count) {
  if (count % 4 == 0) {
    STORE_PIECES(whole_piece, 4)
  } else if (count % 2 == 0) {
    STORE_PIECES(two_slots, 2)
  } else {
    UNROLLED for (int i = 0; i < count; i++) SLOT_WRITE(to[i]) = from[i];
  }
}

/* Narrow numbers are packed, and always move as two columns. */
typedef struct __attribute__((aligned(2 * sizeof(narrow)))) two_narrows {
  narrow columns[2];
} two_narrows;

KERNEL_INLINE void narrows_load(narrow *to, const real *row, unsigned column, int count) {
  const two_narrows two = READ(*(const two_narrows *)shuffled((const narrow *)row + column, 0));
  UNROLLED for (int i = 0; i < count; i++) to[i] = two.columns[i];
}

KERNEL_INLINE void narrows_store(real *row, unsigned column, const narrow *from, int count) {
  const two_narrows two = {{from[0], from[count - 1]}};
  WRITE(*(two_narrows *)shuffled((narrow *)row + column, 0)) = two;
}

#endif

#endif
