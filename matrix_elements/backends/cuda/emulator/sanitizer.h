/* Whether AddressSanitizer is built in. GCC and clang say so in different ways. */
#ifndef FPE_ME_BACKENDS_CUDA_EMULATOR_SANITIZER_H
#define FPE_ME_BACKENDS_CUDA_EMULATOR_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define HAS_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#define HAS_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#else
#define HAS_ADDRESS_SANITIZER 0
#endif

#endif
