#include "traps/x86_64/meaning.h"

#include <fnmatch.h>
#include <string.h>

enum { B = FPE_BITS_B, C = FPE_BITS_C };

// A row with no `element` takes it from the type that ends the mnemonic, such as "ps" or "sd".
enum { BY_LETTER = 0xff }; // from the last letter instead: b, w, d or q

#define TYPE "[ps][hsd]"
#define ORDER "?([123][123][123])"
#define COPY FPE_RULE_COPY
#define LOGIC(bits, doing) FPE_RULE_LOGIC, doing, .source_count = 2, .table = (uint8_t)(bits)
#define ELEMENTS FPE_RULE_ELEMENTS
#define INTEGERS(count) FPE_RULE_ELEMENTS, .source_count = (count), .element = BY_LETTER
#define COMPARES "comparison of A with B", .family = FPE_FAMILY_COMPARISON
#define CONVERTS "conversion of A", .converts = true
#define X87 FPE_RULE_X87, DO_OTHER
#define BRANCH(test) FPE_RULE_SPREAD, DO_BRANCH, .detail = (test), .element = 4

// Extended patterns for a mnemonic without its "v". The first match counts.
// clang-format off
static const struct {
  const char *pattern;
  struct fpe_meaning meaning;
} rows[] = {
    {"@(mov|kmov?|movdq[au]?(32))", {COPY, DO_MOVE, .element = 4}},
    {"movdq[au]64", {COPY, DO_MOVE, .element = 8}},
    {"mov@([au]p|s)[sd]", {COPY, .operation = DO_MOVE}},
    {"mov[dq]", {COPY, DO_MOVE_LOW, .element = BY_LETTER, .is_scalar = true}},
    {"maskmovp[sd]", {COPY, DO_MASKED_MOVE, .steering = FPE_CHOSEN_BY_SECOND}},
    {"pmaskmov[dq]", {COPY, .steering = FPE_CHOSEN_BY_SECOND, .element = BY_LETTER}},
    {"@(broadcastss|pbroadcastd)", {COPY, DO_BROADCAST, .element = 4}},
    {"@(broadcastsd|pbroadcastq)", {COPY, DO_BROADCAST, .element = 8}},
    {"@(unpcklps|punpckldq)", {COPY, DO_SHUFFLE, .detail = 0x0415, .element = 4}},
    {"@(unpckhps|punpckhdq)", {COPY, DO_SHUFFLE, .detail = 0x2637, .element = 4}},
    {"@(unpcklpd|punpcklqdq|movlhps|movhp[sd])", {COPY, DO_SHUFFLE, .detail = 0x0145, .element = 8}},
    {"unpckhpd", {COPY, DO_SHUFFLE, .detail = 0x2367, .element = 8}},
    {"movhlps", {COPY, DO_SHUFFLE, .detail = 0x6723, .element = 8}},
    {"movlp[sd]", {COPY, DO_SHUFFLE, .detail = 0x4523, .element = 8}},
    {"movddup", {COPY, DO_SHUFFLE, .detail = 0x4545, .element = 8}},
    {"movsldup", {COPY, DO_SHUFFLE, .detail = 0x4466, .element = 4}},
    {"movshdup", {COPY, DO_SHUFFLE, .detail = 0x5577, .element = 4}},
    {"shufp[sd]", {COPY, .operation = DO_SHUFFLE_TWO}},
    {"@(permilp[sd]|pshufd)", {COPY, DO_SHUFFLE_ONE, .steering = FPE_INDEXED_BY_LAST}},
    {"blendp[sd]", {COPY, .operation = DO_BLEND}},
    {"blendvp[sd]", {COPY, DO_SELECT, .steering = FPE_CHOSEN_BY_LAST}},
    {"pblendvb", {COPY, DO_SELECT, .steering = FPE_CHOSEN_BY_LAST, .element = 1}},
    {"blendmp[sd]", {COPY, .operation = DO_SELECT_BY_MASK}},
    {"insert[fi][136]*", {COPY, DO_INSERT_BLOCK, .element = 4}},
    {"extract[fi][136]*", {COPY, DO_EXTRACT_BLOCK, .element = 4}},
    {"pmovsxdq", {COPY, DO_CONVERT, .detail = 1, .element = 8}},
    {"@(mov[sz]x?(d)|movbe|movdqu*|movnt*|movmskp?|movsh|movw|lddqu|cmov*|xchg|bswap)", {COPY, .element = 4}},
    {"@(cbw|cwd?(e)|cdq?(e)|cqo|kshift*|kunpck*|punpck*|?(p)align*|shuf[fi]*)", {COPY, .element = 4}},
    {"@(pmov[sz]x*|pmov[wdq][bwd]|pmov?2m|pmovm2?|pmovmskb|?(p)broadcast*)", {COPY, .element = 4}},
    {"@(pblend?(m)[bwdq]|insertps|extractps|pinsr?|pextr?|perm2[fi]128)", {COPY, .element = 4}},
    {"@(sh[lr]?([dx])|sar?(x)|ro[lr]?(x)|bt)", {COPY, .steering = FPE_INDEXED_BY_LAST}},
    {"@(ps@(ll|rl|ra)*|pro[lr]*|pshuf@(b|[hl]w))", {COPY, .steering = FPE_INDEXED_BY_LAST}},
    {"permi2*", {COPY, .steering = FPE_INDEXED_BY_FIRST}},
    {"perm?(t2)@([bwdq]|p[sd])", {COPY, .steering = FPE_INDEXED_BY_SECOND}},
    {"?(p)@(compress|expand)*", {COPY, .steering = FPE_INDEXED_BY_MASK}},

    {"andnp[sd]", {LOGIC(~B & C, DO_AND_NOT), .cancels = true}},
    {"andp[sd]", {LOGIC(B & C, DO_AND)}},
    {"orp[sd]", {LOGIC(B | C, DO_OR)}},
    {"xorp[sd]", {LOGIC(B ^ C, DO_XOR), .cancels = true}},
    {"[kp]andn?(?)", {LOGIC(~B & C, DO_AND_NOT), .element = BY_LETTER, .cancels = true}},
    {"[kp]and?(?)", {LOGIC(B & C, DO_AND), .element = BY_LETTER}},
    {"[kp]or?(?)", {LOGIC(B | C, DO_OR), .element = BY_LETTER}},
    {"[kp]xor?(?)", {LOGIC(B ^ C, DO_XOR), .element = BY_LETTER, .cancels = true}},
    {"knot?", {FPE_RULE_LOGIC, DO_NOT, .source_count = 1, .table = (uint8_t)~C, .element = BY_LETTER}},
    {"kxnor?", {LOGIC(~(B ^ C), DO_OTHER), .element = BY_LETTER, .cancels = true}},
    {"kortest?", {LOGIC(B | C, DO_OTHER), .element = BY_LETTER}},
    {"@(ktest?|ptest|testp[sd])", {LOGIC(B & C, DO_OTHER), .carry_table = ~B & C, .element = BY_LETTER}},
    {"pternlog?", {FPE_RULE_LOGIC, .source_count = 3, .element = BY_LETTER}}, // by its immediate
    {"@(and|test)", {LOGIC(B & C, DO_OTHER)}},
    {"andn", {LOGIC(~B & C, DO_OTHER), .cancels = true}},
    {"or", {LOGIC(B | C, DO_OTHER)}},
    {"xor", {LOGIC(B ^ C, DO_OTHER), .cancels = true}},
    {"not", {FPE_RULE_LOGIC, .source_count = 1, .table = (uint8_t)~C}},
    {"@(sub|sbb|cmp)", {FPE_RULE_SPREAD, .cancels = true}},

    {"pcmpeqd", {INTEGERS(2), .operation = DO_COMPARE_INTEGER, .detail = ORDER_EQUAL, .cancels = true}},
    {"pcmpgtd", {INTEGERS(2), .operation = DO_COMPARE_INTEGER, .detail = ORDER_GREATER, .cancels = true}},
    {"pcmpd", {INTEGERS(2), .operation = DO_COMPARE_INTEGER}},
    {"p@(cmp@(eq|gt)|sub?(s|us))[bwdq]", {INTEGERS(2), .cancels = true}},
    {"p@(cmp?(u)|test?(n)m|add?(s|us)|@(min|max)[su]|avg|sign)[bwdq]", {INTEGERS(2)}},
    {"p@(mul[lh]?(u|rs)[wdq]|mul?(u)dq|maddwd|maddubsw)", {INTEGERS(2)}},
    {"p@(abs|opcnt|lzcnt)[bwdq]", {INTEGERS(1)}},
    {"@(pack*|ph@(add|sub)*)", {FPE_RULE_PAIRS, .source_count = 2, .element = BY_LETTER}},

    {"jb", {BRANCH(ORDER_LESS)}},
    {"jbe", {BRANCH(ORDER_LESS | ORDER_EQUAL)}},
    {"jz", {BRANCH(ORDER_EQUAL)}},
    {"jnz", {BRANCH(ORDER_LESS | ORDER_GREATER)}},
    {"jnb", {BRANCH(ORDER_EQUAL | ORDER_GREATER)}},
    {"jnbe", {BRANCH(ORDER_GREATER)}},
    {"jp", {BRANCH(0)}},
    {"jnp", {BRANCH(ORDER_ANY)}},

    {"cvt@([sp]s2[sp]d|dq2p[sd])", {ELEMENTS, DO_CONVERT, CONVERTS, .detail = 1}},
    {"cvt[sp]d2[sp]s", {ELEMENTS, DO_CONVERT, CONVERTS, .detail = 2}},
    {"cvt?(t)ps2dq", {ELEMENTS, DO_ARITHMETIC, CONVERTS}},
    {"cvt*pi*", {FPE_RULE_SPREAD, DO_OTHER, CONVERTS}},
    {"cvt!(ne*)2*", {ELEMENTS, DO_OTHER, CONVERTS}},
    {"cmp" TYPE, {ELEMENTS, DO_COMPARE, COMPARES}},
    {"?(u)comi" TYPE, {ELEMENTS, DO_COMPARE_TO_FLAGS, COMPARES}},
    {"add" TYPE, {ELEMENTS, DO_ADD, .phrase = "A + B"}},
    {"sub" TYPE, {ELEMENTS, DO_SUBTRACT, .phrase = "A - B"}},
    {"mul" TYPE, {ELEMENTS, DO_MULTIPLY, .phrase = "A * B"}},
    {"div" TYPE, {ELEMENTS, DO_DIVIDE, "A / B", .family = FPE_FAMILY_DIVISION}},
    {"sqrt" TYPE, {ELEMENTS, DO_ROOT, "square root of A", .family = FPE_FAMILY_ROOT}},
    {"min" TYPE, {ELEMENTS, DO_ARITHMETIC, "minimum of A and B", .family = FPE_FAMILY_COMPARISON}},
    {"max" TYPE, {ELEMENTS, DO_MAXIMUM, "maximum of A and B", .family = FPE_FAMILY_COMPARISON}},
    {"range" TYPE, {ELEMENTS, DO_OTHER, "minimum or maximum of A and B", .family = FPE_FAMILY_COMPARISON}},
    {"@(round|rndscale)" TYPE, {ELEMENTS, .phrase = "rounding of A"}},
    {"reduce" TYPE, {ELEMENTS, .phrase = "fraction of A"}},
    {"frcz" TYPE, {FPE_RULE_SPREAD, .phrase = "fraction of A"}},
    {"getexp" TYPE, {ELEMENTS, .phrase = "exponent of A"}},
    {"getmant" TYPE, {ELEMENTS, .phrase = "significand of A"}},
    {"scalef" TYPE, {ELEMENTS, .phrase = "A * 2^B"}},
    {"exp2" TYPE, {ELEMENTS, .phrase = "2^A"}},
    {"rcp28" TYPE, {ELEMENTS, DO_ESTIMATE, "1 / A", .family = FPE_FAMILY_DIVISION}},
    {"rsqrt28" TYPE, {ELEMENTS, DO_ESTIMATE, "1 / square root of A", FPE_FAMILY_ROOT, .detail = 1}},
    {"rcp?(14)" TYPE, {ELEMENTS, DO_ESTIMATE, .source_count = 1}},
    {"rsqrt?(14)" TYPE, {ELEMENTS, DO_ESTIMATE, .source_count = 1, .detail = 1}},
    {"fpclass" TYPE, {ELEMENTS, .source_count = 1}},
    {"fixupimm" TYPE, {ELEMENTS, .source_count = 3}},
    {"fmadd132" TYPE, {ELEMENTS, DO_MULTIPLY_ADD, "A * B + C", .detail = 132}},
    {"fmadd213" TYPE, {ELEMENTS, DO_MULTIPLY_ADD, "A * B + C", .detail = 213}},
    {"fmadd231" TYPE, {ELEMENTS, DO_MULTIPLY_ADD, "A * B + C", .detail = 231}},
    {"fmadd" TYPE, {ELEMENTS, .phrase = "A * B + C"}},
    {"fmsub" ORDER TYPE, {ELEMENTS, DO_ARITHMETIC, .phrase = "A * B - C"}},
    {"fnmadd" ORDER TYPE, {ELEMENTS, DO_ARITHMETIC, .phrase = "-(A * B) + C"}},
    {"fnmsub" ORDER TYPE, {ELEMENTS, DO_ARITHMETIC, .phrase = "-(A * B) - C"}},
    {"addsub" TYPE, {ELEMENTS, DO_ARITHMETIC, "A - B", .shape = FPE_SHAPE_ALTERNATING, "A + B"}},
    {"fmaddsub" ORDER TYPE, {ELEMENTS, DO_ARITHMETIC, "A * B - C", .shape = FPE_SHAPE_ALTERNATING, "A * B + C"}},
    {"fmsubadd" ORDER TYPE, {ELEMENTS, DO_ARITHMETIC, "A * B + C", .shape = FPE_SHAPE_ALTERNATING, "A * B - C"}},
    {"hadd" TYPE, {FPE_RULE_PAIRS, .phrase = "A + B", .shape = FPE_SHAPE_HORIZONTAL}},
    {"hsub" TYPE, {FPE_RULE_PAIRS, .phrase = "A - B", .shape = FPE_SHAPE_HORIZONTAL}},
    {"dp" TYPE, {FPE_RULE_SPREAD, .phrase = "A * B", .shape = FPE_SHAPE_DOT_PRODUCT}},

    // A is the destination of a form with two registers, and otherwise the top of the stack.
    {"f?(i)@(ld|st?(t)?(p))", {X87, CONVERTS}},
    {"f?(i)add?(p)", {X87, .phrase = "A + B"}},
    {"f?(i)sub?(p)", {X87, .phrase = "A - B"}},
    {"f?(i)subr?(p)", {X87, .phrase = "B - A"}},
    {"f?(i)mul?(p)", {X87, .phrase = "A * B"}},
    {"f?(i)div?(p)", {X87, "A / B", .family = FPE_FAMILY_DIVISION}},
    {"f?(i)divr?(p)", {X87, "B / A", .family = FPE_FAMILY_DIVISION}},
    {"fsqrt", {X87, "square root of A", .family = FPE_FAMILY_ROOT}},
    {"f?([iu])com?(i)*(p)", {X87, COMPARES}},
    {"ftst", {X87, "comparison of A with 0", .family = FPE_FAMILY_COMPARISON}},
    {"fprem?(1)", {X87, .phrase = "remainder of A / B"}},
    {"frndint", {X87, .phrase = "rounding of A"}},
    {"fscale", {X87, .phrase = "A * 2^B"}},
    {"fxtract", {X87, .phrase = "exponent of A"}},
    {"f2xm1", {X87, .phrase = "2^A - 1"}},
    {"fyl2x", {X87, .phrase = "B * log2(A)"}},
    {"fyl2xp1", {X87, .phrase = "B * log2(1 + A)"}},
    {"fsin", {X87, .phrase = "sine of A"}},
    {"fcos", {X87, .phrase = "cosine of A"}},
    {"fsincos", {X87, .phrase = "sine and cosine of A"}},
    {"fptan", {X87, .phrase = "tangent of A"}},
    {"fpatan", {X87, .phrase = "arc tangent of B / A"}},
    {"*", {FPE_RULE_SPREAD, .element = 4}},
};
// clang-format on

static uint8_t size_of_letter(char letter) {
  return letter == 'b' ? 1 : letter == 'w' ? 2 : letter == 'q' ? 8 : 4;
}

// Of a type such as "ps", "sd", "dq", "qq" or "w"; 0 for "si".
static uint8_t size_of_type(const char *type) {
  if (type[0] != 'p' && type[0] != 's')
    return size_of_letter(type[0]);
  return type[1] == 'h' ? 2 : type[1] == 'd' ? 8 : type[0] == 's' && type[1] == 'i' ? 0 : 4;
}

static void find_elements(const char *name, struct fpe_meaning *meaning) {
  const char *end = strchr(name, '\0'), *type = end - 2;
  if (meaning->converts && meaning->rule == FPE_RULE_ELEMENTS) {
    const char *from = name + strlen("cvt"), *to = strchr(name, '2') + 1;
    meaning->source_element = size_of_type(from + strspn(from, "tu"));
    meaning->element = size_of_type(to + strspn(to, "u"));
    meaning->is_scalar = to[strspn(to, "u")] == 's';
    return;
  }
  if (meaning->element == BY_LETTER) {
    meaning->element = size_of_letter(end[-1]);
  } else if (!meaning->element) {
    const bool has_type = fnmatch(TYPE, type, 0) == 0;
    meaning->element = has_type ? size_of_type(type) : 4;
    meaning->is_scalar = has_type && type[0] == 's';
  }
  meaning->source_element = meaning->element;
}

static struct fpe_meaning look_up(const char *name) {
  size_t row = 0;
  while (fnmatch(rows[row].pattern, name, FNM_EXTMATCH) != 0)
    row++;
  struct fpe_meaning meaning = rows[row].meaning;
  find_elements(name, &meaning);
  if (meaning.phrase)
    meaning.source_count = strchr(meaning.phrase, 'C') ? 3 : strchr(meaning.phrase, 'B') ? 2 : 1;
  meaning.lane_slots = meaning.element == 8 && name[0] != 'k' ? 2 : 1;
  if (meaning.element == 2 && meaning.operation >= DO_COMPARE) // halves do not fill a slot
    meaning.operation = DO_OTHER;
  return meaning;
}

struct fpe_meaning fpe_meaning_of(ZydisMnemonic mnemonic) {
  static struct fpe_meaning known[ZYDIS_MNEMONIC_MAX_VALUE + 1];
  if (!known[mnemonic].lane_slots) {
    const char *name = ZydisMnemonicGetString(mnemonic);
    known[mnemonic] = look_up(name + (name[0] == 'v'));
  }
  return known[mnemonic];
}
