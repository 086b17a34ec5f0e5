// The raw record of one fault, as the signal handler writes it. common/channel.h has the exchange
// with the separate process that turns it into a finding.
//
// A record is a header followed by sections, each a struct fpe_section and a payload padded to
// eight bytes. Readers skip sections that they do not know, and a structure only ever grows at its
// end, so the version changes only when an old reader would be misled.
//
// Each distinct site and stack of each process has one file, FOLDER/HOST-PID-UNIQUE.fault, which
// appears whole or not at all. Only its header's `count` and `flags` change afterwards.
//
// A record with FPE_SECTION_TALLY has its current header in another file of the folder, a tally:
// an array of FPE_TALLY_HEADERS headers.
#ifndef COMMON_RECORD_H
#define COMMON_RECORD_H

#include "common/poison.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FPE_RECORD_MAGIC "FPEFAULT"
#define FPE_RECORD_SUFFIX ".fault"
#define FPE_FINDING_SUFFIX ".finding" // in its place, for what the reporter has made of the record
#define FPE_TALLY_SUFFIX ".tally"
// Beside the records, a sentence that the user must see. A gap says that something was not watched,
// and keeps the run from passing.
#define FPE_NOTICE_SUFFIX ".notice"
#define FPE_GAP_SUFFIX ".gap"
// Added to the name of any of these while it is being written.
#define FPE_PART_SUFFIX ".part"

enum {
  FPE_RECORD_VERSION = 1,
  FPE_RECORD_VERSION_TALLIED = 2, // the same, but its count is in a tally
  FPE_TALLY_HEADERS = 128,        // one page
  FPE_RECORD_MAX_SIZE = 16 << 20,
  FPE_RECORD_MAX_FRAMES = 256,
  FPE_RECORD_MAX_BUILD_ID = 64,
  FPE_RECORD_GREGS = 23,    // gregset_t, indexed by REG_RIP and so on
  FPE_FRAME_REGISTERS = 17, // in DWARF order: rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip
};

enum fpe_architecture { FPE_ARCHITECTURE_X86_64 };

enum fpe_record_flag {
  FPE_RECORD_SHOWN = 1,    // the full report reached the standard error of `fpe run`
  FPE_RECORD_RESUMED = 2,  // the program ran on past this fault
  FPE_RECORD_UNJUDGED = 4, // a later hit needed the reporter, which gave no verdict
  FPE_RECORD_FOLLOWS = 8,  // its finding may be that of another process with the same fault
  FPE_RECORD_MERGED = 16,  // its count has hits with other stacks than the one that it shows
};

struct fpe_record_header {
  char magic[8];
  uint32_t version;
  uint32_t size;  // of the whole record, in bytes
  uint64_t count; // hits so far; kept current through a shared mapping, so it survives SIGKILL
  uint32_t flags; // enum fpe_record_flag
  uint32_t architecture; // enum fpe_architecture: whose registers the sections hold
};

enum fpe_section_type {
  FPE_SECTION_FAULT = 1, // struct fpe_raw_fault
  FPE_SECTION_XSAVE,     // the signal frame's floating-point area, in the standard XSAVE layout
  FPE_SECTION_FRAMES,    // struct fpe_raw_frame[], innermost first
  FPE_SECTION_MODULE,    // struct fpe_raw_module and its path; one section for each module
  FPE_SECTION_COMMAND,   // the arguments, each ending in NUL
  FPE_SECTION_MAPS,      // text: /proc/self/maps, without libfpe's own files
  FPE_SECTION_EXECUTABLE,
  FPE_SECTION_DIRECTORY,
  FPE_SECTION_INPUT, // text: what standard input is, as /proc/self/fd/0 names it
  FPE_SECTION_HOST,
  FPE_SECTION_LABEL,        // text: the thread's label from fpe/fpe.h
  FPE_SECTION_OPTIONS,      // text: FPE_OPTIONS
  FPE_SECTION_SUPPRESSIONS, // text: the absolute path of the suppressions file
  FPE_SECTION_MESSAGE,      // text: what a failed assertion or the Fortran runtime said
  FPE_SECTION_FLUSH_SETTER, // text: the module that switched on flush-to-zero, if known
  FPE_SECTION_POISON,       // struct fpe_poison_origin[], by number
  FPE_SECTION_POISON_IDS,   // uint64_t[], the ID of each; without it, the number is in both halves
  FPE_SECTION_PYTHON_STACK, // text: as Python's faulthandler writes it
  FPE_SECTION_TRAP_SETTER,  // uint64_t: where the program itself switched on the trap that fired
  FPE_SECTION_TALLY,        // struct fpe_raw_tally
  FPE_SECTION_PRINTED,      // struct fpe_raw_number
  FPE_SECTION_MADE,         // uint64_t: the ID of the origin that this site gives to its NaNs
};

struct fpe_section {
  uint32_t type; // enum fpe_section_type
  uint32_t size; // of the payload, without padding; a text's size counts its final NUL
};

enum fpe_raw_event {
  FPE_EVENT_SIGNAL,          // see `signal`; for SIGFPE the instruction decides the kind
  FPE_EVENT_STACK_OVERFLOW,  // a SIGSEGV at the end of the thread's stack
  FPE_EVENT_FORTRAN_RUNTIME, // libgfortran is ending the program; no signal and no XSAVE area
  FPE_EVENT_FORTRAN_EXIT,    // a Fortran runtime calls exit(), with the status in `code`; likewise
  FPE_EVENT_FORTRAN_ABORT,   // the SIGABRT with which flang's runtime ends the program for an error
  FPE_EVENT_TERMINATED,      // no fault: where a thread was when its process got `signal`
  FPE_EVENT_TIMEOUT,         // the same, when the job's time ran out
  FPE_EVENT_PRINTED,         // no signal: a NaN or infinity is printed, to the place in the message
  FPE_EVENT_COUNT
};

struct fpe_raw_fault {
  uint32_t event;   // enum fpe_raw_event
  int32_t signal;   // si_signo
  int32_t code;     // si_code; at most 0 if the signal was sent, not caused by an instruction
  uint32_t trapped; // the exceptions being trapped, as MXCSR flag bits (1 invalid ... 16 underflow)
  uint64_t address; // si_addr
  uint64_t pc;      // the faulting instruction; for an x87 trap it lies before gregs[REG_RIP]
  uint64_t gregs[FPE_RECORD_GREGS]; // REG_TRAPNO: 0 integer division, 16 x87, 19 SSE or AVX
  uint8_t instruction[16];          // the bytes at `pc`
  uint32_t instruction_size;        // how many of them were readable
  int32_t pid, tid;
  int32_t rank;              // in MPI_COMM_WORLD, or -1
  uint64_t time_ns;          // since the epoch
  uint64_t fs_base;          // for thread-local operands and variables
  uint32_t xsave_offsets[8]; // of each state component, from CPUID leaf 0xD; 0 if absent
};

struct fpe_raw_frame {
  uint64_t pc;    // a return address, unless `exact`
  uint64_t cfa;   // the canonical frame address, or 0 if unknown
  uint32_t exact; // 1 if `pc` is the instruction itself (innermost, or interrupted by a signal)
  uint32_t known; // bit N is set if registers[N] holds this frame's value
  uint64_t registers[FPE_FRAME_REGISTERS];
};

struct fpe_raw_module {
  uint64_t start, end; // the addresses that it covers
  uint64_t bias;       // address in memory minus address in the file
  uint64_t file_size;  // with the next, tells a rebuilt file that has no build ID; 0 if unknown
  uint64_t file_mtime_ns;
  uint32_t build_id_size;
  uint32_t is_interpreters; // 1 if the preload knows it as an interpreter's own
  uint8_t build_id[FPE_RECORD_MAX_BUILD_ID];
  char path[]; // absolute, or "[vdso]"
};

struct fpe_raw_tally {
  uint64_t index;
  char name[];
};

struct fpe_raw_number {
  uint8_t bytes[16];
  uint32_t type; // enum fpe_float_type
};

// A checked view of a record's bytes. Texts are "" when absent, never NULL.
struct fpe_record {
  const struct fpe_record_header *header;
  const struct fpe_raw_fault *fault;
  const uint8_t *xsave; // NULL if absent, else at least 512 bytes; aligned to 8 only
  size_t xsave_size;
  const struct fpe_raw_frame *frames; // libfpe's own frames are left out
  size_t frame_count;
  const char *command; // arguments, each ending in NUL
  size_t command_size;
  const char *maps, *executable, *directory, *input, *host, *label, *options, *suppressions;
  const char *message, *flush_setter, *python_stack;
  uint64_t trap_setter;                    // a return address, or 0
  const struct fpe_poison_origin *origins; // none without the poison option
  size_t origin_count;
  const uint64_t *origin_ids;
  size_t origin_id_count;
  const struct fpe_raw_tally *tally; // or NULL, like the next
  const struct fpe_raw_number *printed;
  uint64_t made; // or 0
};

// Checks `size` bytes (aligned to 8) and points `record` into them. Returns NULL, or a constant
// that says what is wrong, such as "the record is truncated". Async-signal-safe, like all below.
const char *fpe_record_parse(const void *bytes, size_t size, struct fpe_record *record);

// The module after `previous` (NULL for the first), or NULL after the last.
const struct fpe_raw_module *fpe_record_next_module(const struct fpe_record *record,
                                                    const struct fpe_raw_module *previous);

// The module that covers `address`, or NULL.
const struct fpe_raw_module *fpe_record_find_module(const struct fpe_record *record,
                                                    uint64_t address);

#endif
