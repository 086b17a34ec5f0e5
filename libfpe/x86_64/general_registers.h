// Marks a function that runs while the program's vector and x87 registers are live.
#ifndef LIBFPE_X86_64_GENERAL_REGISTERS_H
#define LIBFPE_X86_64_GENERAL_REGISTERS_H

#if defined(__clang__) || __GNUC__ >= 11
#define GENERAL_REGISTERS_ONLY __attribute__((target("general-regs-only")))
#else // which has only the flag -mgeneral-regs-only, for a whole file: see CMakeLists.txt
#define GENERAL_REGISTERS_ONLY
#endif

#endif
