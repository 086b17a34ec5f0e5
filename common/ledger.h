// The ledger: the origins of values that all processes of a job on one host have made, so that a
// value which has crossed a file, a pipe or a message can be traced by the process that meets it.
//
// It is the sparse file FOLDER/HOST.origins, which each process maps and adds to without a lock. A
// file of zeroes is an empty ledger. An origin's ID is a hash of its places in their binaries, so
// all processes, on any host, give an origin the same one, and agree on nothing beforehand. A value
// carries as many bits of the ID as it has room for.
#ifndef COMMON_LEDGER_H
#define COMMON_LEDGER_H

#include "common/record.h"

#define LEDGER_SUFFIX ".origins"

enum { LEDGER_ORIGINS = 1 << 17, LEDGER_MODULES = 4096, LEDGER_MODULE_SIZE = 1024 };
enum { LEDGER_DEPTH = 24, LEDGER_TEXT_SIZE = 16 << 20 };

// An origin's texts. The last is the stack of a script, as in FPE_SECTION_PYTHON_STACK.
enum { LEDGER_FILE, LEDGER_VARIABLE, LEDGER_SCRIPT, LEDGER_TEXTS };

// In both, `id` is written last, and is 0 until then.

struct ledger_module {
  _Atomic uint64_t id;
  _Alignas(8) char raw[LEDGER_MODULE_SIZE - sizeof(uint64_t)]; // a struct fpe_raw_module
};

struct ledger_origin {
  _Atomic uint64_t id;
  uint8_t source; // enum fpe_origin_source
  uint8_t depth;
  int32_t rank;                 // that sent it, or -1
  uint32_t texts[LEDGER_TEXTS]; // where each starts in the ledger's `text`, plus 1; or 0
  // Innermost first. Each is as the module's file has it, plus ledger_base() of the module. All are
  // return addresses, but for the first of FPE_ORIGIN_STACK and FPE_ORIGIN_MADE.
  uint64_t addresses[LEDGER_DEPTH];
};

struct ledger {
  _Atomic uint32_t module_count, origin_count; // may exceed the arrays, like the next
  _Atomic uint64_t text_size;
  _Atomic uint64_t listed[2 * LEDGER_ORIGINS]; // a hash table of the IDs in `origins`
  struct ledger_module modules[LEDGER_MODULES];
  struct ledger_origin origins[LEDGER_ORIGINS];
  char text[LEDGER_TEXT_SIZE];
};

// The modules lie one after another in an address space of the ledger's own. Below the first is
// what lay in no module.
enum { LEDGER_MODULE_BITS = 48 };
static inline uint64_t ledger_base(uint32_t module) {
  return (module + UINT64_C(1)) << LEDGER_MODULE_BITS;
}

#endif
