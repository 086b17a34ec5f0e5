// Runs instruction forms. test_differential.py writes a function for each, and the table of them.
#include "driver.h"

#include <string.h>

enum file { FILE_X87, FILE_MMX, FILE_VECTOR };

// The form's function has offsets into this.
struct machine {
  uint8_t memory[64];
  uint64_t stored[2], flags; // as integer code reads them at once after the instruction
  uint64_t general, mask, status;
  _Alignas(64) uint8_t registers[4][64];
};

extern const struct form {
  void (*run)(struct machine *, bool is_last);
  uint32_t file, width;
} forms[];

// Half of the cases have the same value in every lane.
static void lanes_fill(uint8_t *lanes, unsigned width, unsigned index, unsigned operand) {
  const unsigned size = width == 80 ? 64 : width / 8;
  for (unsigned at = 0; at < 64; at += size)
    special_write(lanes + at, width, choose(index, operand * 64 + index % 2 * at, SPECIAL_COUNT));
}

unsigned trial_run(size_t trial, unsigned index, bool is_last) {
  enum { ARITHMETIC_FLAGS = 0x8d5, X87_CONDITIONS = 0x4500 };
  const struct form *form = &forms[trial];
  const unsigned width =
      form->width == 16 || form->width == 32 || form->width == 80 ? form->width : 64;
  static struct machine machine;
  memset(&machine, 0, sizeof machine);
  lanes_fill(machine.memory, width, index, 2);
  for (unsigned i = 0; i < 4; i++)
    lanes_fill(machine.registers[i], form->file == FILE_X87 ? 80 : width, index, i);
  memcpy(&machine.general, machine.memory, sizeof machine.general);
  machine.mask = choose(index, 1001, 4) ? ~(uint64_t)choose(index, 1002, 1 << 16) : 0xfffe;
  form->run(&machine, is_last);
  machine.flags &= ARITHMETIC_FLAGS;
  machine.status &= X87_CONDITIONS;
  digest_add(&machine, sizeof machine);
  return is_last ? 0 : flags_read();
}
