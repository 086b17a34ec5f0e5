#include "traps/scan/meaning.h"

#include <fnmatch.h>
#include <string.h>

/* Patterns for a mnemonic without its `v`. The first match counts. With no lane_slots, the
 * mnemonic's last two letters (ss, sd, ps, pd) give the lanes. */
static const struct {
  const char *pattern;
  scan_meaning meaning;
} patterns[] = {
    {"mov", {DO_MOVE, 0, 1, false}},
    {"kmov?", {DO_MOVE, 0, 1, false}},
    {"movdq[au]", {DO_MOVE, 0, 1, false}},
    {"movdq[au]32", {DO_MOVE, 0, 1, false}},
    {"movdq[au]64", {DO_MOVE, 0, 2, false}},
    {"mov[au]p[sd]", {.operation = DO_MOVE}},
    {"movs[sd]", {.operation = DO_MOVE}},
    {"movd", {DO_MOVE_LOW, 0, 1, true}},
    {"movq", {DO_MOVE_LOW, 0, 2, true}},
    {"maskmovp[sd]", {.operation = DO_MASKED_MOVE}},
    {"broadcastss", {DO_BROADCAST, 0, 1, false}},
    {"broadcastsd", {DO_BROADCAST, 0, 2, false}},
    {"pbroadcastd", {DO_BROADCAST, 0, 1, false}},
    {"pbroadcastq", {DO_BROADCAST, 0, 2, false}},
    {"unpcklps", {DO_SHUFFLE, 0x0415, 1, false}},
    {"unpckhps", {DO_SHUFFLE, 0x2637, 1, false}},
    {"unpcklpd", {DO_SHUFFLE, 0x0145, 2, false}},
    {"unpckhpd", {DO_SHUFFLE, 0x2367, 2, false}},
    {"punpckldq", {DO_SHUFFLE, 0x0415, 1, false}},
    {"punpckhdq", {DO_SHUFFLE, 0x2637, 1, false}},
    {"punpcklqdq", {DO_SHUFFLE, 0x0145, 2, false}},
    {"movlhps", {DO_SHUFFLE, 0x0145, 2, false}},
    {"movhlps", {DO_SHUFFLE, 0x6723, 2, false}},
    {"movhp[sd]", {DO_SHUFFLE, 0x0145, 2, false}},
    {"movlp[sd]", {DO_SHUFFLE, 0x4523, 2, false}},
    {"movddup", {DO_SHUFFLE, 0x4545, 2, false}},
    {"movsldup", {DO_SHUFFLE, 0x4466, 1, false}},
    {"movshdup", {DO_SHUFFLE, 0x5577, 1, false}},
    {"shufp[sd]", {.operation = DO_SHUFFLE_TWO}},
    {"permilp[sd]", {.operation = DO_SHUFFLE_ONE}},
    {"pshufd", {DO_SHUFFLE_ONE, 0, 1, false}},
    {"blendp[sd]", {.operation = DO_BLEND}},
    {"insert[fi][136]*", {DO_INSERT_BLOCK, 0, 1, false}},
    {"extract[fi][136]*", {DO_EXTRACT_BLOCK, 0, 1, false}},
    {"cvt[sp]s2[sp]d", {.operation = DO_CONVERT, .detail = 1}},
    {"cvt[sp]d2[sp]s", {.operation = DO_CONVERT, .detail = 2}},
    {"cvtdq2p[sd]", {.operation = DO_CONVERT, .detail = 1}},
    {"pmovsxdq", {DO_CONVERT, 1, 2, false}},
    {"andnp[sd]", {.operation = DO_AND_NOT}},
    {"andp[sd]", {.operation = DO_AND}},
    {"orp[sd]", {.operation = DO_OR}},
    {"xorp[sd]", {.operation = DO_XOR}},
    {"[kp]andn*", {DO_AND_NOT, 0, 1, false}},
    {"[kp]and*", {DO_AND, 0, 1, false}},
    {"por*", {DO_OR, 0, 1, false}},
    {"kor?", {DO_OR, 0, 1, false}},
    {"[kp]xor*", {DO_XOR, 0, 1, false}},
    {"knot?", {DO_NOT, 0, 1, false}},
    {"blendvp[sd]", {.operation = DO_SELECT}},
    {"pblendvb", {DO_SELECT, 0, 1, false}},
    {"blendmp[sd]", {.operation = DO_SELECT_BY_MASK}},
    {"pcmpeqd", {DO_COMPARE_INTEGER, ORDER_EQUAL, 1, false}},
    {"pcmpgtd", {DO_COMPARE_INTEGER, ORDER_GREATER, 1, false}},
    {"pcmpd", {DO_COMPARE_INTEGER, 0, 1, false}},
    {"jb", {DO_BRANCH, ORDER_LESS, 1, false}},
    {"jbe", {DO_BRANCH, ORDER_LESS | ORDER_EQUAL, 1, false}},
    {"jz", {DO_BRANCH, ORDER_EQUAL, 1, false}},
    {"jnz", {DO_BRANCH, ORDER_LESS | ORDER_GREATER, 1, false}},
    {"jnb", {DO_BRANCH, ORDER_EQUAL | ORDER_GREATER, 1, false}},
    {"jnbe", {DO_BRANCH, ORDER_GREATER, 1, false}},
    {"jp", {DO_BRANCH, 0, 1, false}},
    {"jnp", {DO_BRANCH, ORDER_ANY, 1, false}},
    {"cmp[sp][sd]", {.operation = DO_COMPARE}},
    {"*comis[sd]", {.operation = DO_COMPARE_TO_FLAGS}},
    {"add[sp][sd]", {.operation = DO_ADD}},
    {"sub[sp][sd]", {.operation = DO_SUBTRACT}},
    {"mul[sp][sd]", {.operation = DO_MULTIPLY}},
    {"fmadd132[sp][sd]", {.operation = DO_MULTIPLY_ADD, .detail = 132}},
    {"fmadd213[sp][sd]", {.operation = DO_MULTIPLY_ADD, .detail = 213}},
    {"fmadd231[sp][sd]", {.operation = DO_MULTIPLY_ADD, .detail = 231}},
    {"max[sp][sd]", {.operation = DO_MAXIMUM}},
    {"div[sp][sd]", {.operation = DO_DIVIDE}},
    {"sqrt[sp][sd]", {.operation = DO_ROOT}},
    {"rcp*[sp][sd]", {.operation = DO_ESTIMATE}},
    {"rsqrt*[sp][sd]", {.operation = DO_ESTIMATE, .detail = 1}},
    {"min[sp][sd]", {.operation = DO_ARITHMETIC}},
    {"addsubp[sd]", {.operation = DO_ARITHMETIC}},
    {"f*m*[123][sp][sd]", {.operation = DO_ARITHMETIC}},
    {"cvt*ps2dq", {DO_ARITHMETIC, 0, 1, false}},
};

static scan_meaning look_up(const char *name) {
  if (*name == 'v')
    name++;
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
    if (fnmatch(patterns[i].pattern, name, 0) != 0)
      continue;
    scan_meaning meaning = patterns[i].meaning;
    if (!meaning.lane_slots) {
      const char *suffix = name + strlen(name) - 2;
      meaning.is_scalar = suffix[0] == 's';
      meaning.lane_slots = suffix[1] == 'd' ? 2 : 1;
    }
    return meaning;
  }
  return (scan_meaning){DO_OTHER, 0, 1, false};
}

scan_meaning scan_meaning_of(ZydisMnemonic mnemonic) {
  static scan_meaning known[ZYDIS_MNEMONIC_MAX_VALUE + 1];
  if (!known[mnemonic].lane_slots)
    known[mnemonic] = look_up(ZydisMnemonicGetString(mnemonic));
  return known[mnemonic];
}
