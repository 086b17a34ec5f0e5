/* The precision of one build of the kernels, on any back end. The build defines one of
 * KERNEL_DOUBLE, KERNEL_MIXED, KERNEL_FLOAT and KERNEL_EXTENDED.
 *
 * NUMBER_TINY is where squares start to lose digits, with a margin. Sums of weights outside
 * LEAST_SUM and MOST_SUM have lost digits, or might not survive the last multiplications. */
#ifndef FPE_ME_BACKENDS_KERNELS_PRECISION_H
#define FPE_ME_BACKENDS_KERNELS_PRECISION_H

#if defined(KERNEL_FLOAT)
typedef float number;
typedef int number_bits;
#define NUMBER_TINY 0x1p-100F
#define NUMBER_BELOW_ONE 0x1.fffffep-1F
#define FOR_NUMBER(name) name##f
#elif defined(KERNEL_EXTENDED)
typedef long double number;
#define NUMBER_TINY 0x1p-8000L
#define NUMBER_BELOW_ONE (1 - 0x1p-63L)
#else
typedef double number;
typedef long long number_bits;
#define NUMBER_TINY 0x1p-900
#define NUMBER_BELOW_ONE (1 - 0x1p-53)
#define FOR_NUMBER(name) name
#endif

#if defined(KERNEL_EXTENDED)
typedef number colour_number;
#define LEAST_SUM 0
#define MOST_SUM 0x1p8000L
#elif defined(KERNEL_DOUBLE)
typedef number colour_number;
#define LEAST_SUM NUMBER_TINY
#define MOST_SUM 0x1p200
#else
typedef float colour_number;
#define LEAST_SUM 0x1p-100F
#define MOST_SUM 0x1.fffffep127F
#endif

/* What scaling.h computes on where there is no SIMD: in scalar code and on a GPU. Not vectors of
 * one lane, whose comparison GCC 12 for AArch64 can give as 1 in place of all ones. */
#if !KERNEL_BYTES
typedef double wide;
typedef long long wide_bits;
#define wide_to_bits(x) ((wide_bits)fpe_to_bits(x))
#define wide_from_bits fpe_from_bits
#define bits_greater(a, b) (-(wide_bits)((a) > (b)))
#endif

#endif
