#include "traps/scan/x86_64/concrete.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

static const content unknown;

static content cut(content value, size_t size) {
  if (size < sizeof value.bytes) {
    memset(value.bytes + size, 0, sizeof value.bytes - size);
    value.known |= (uint16_t)(0xffff << size);
  }
  return value;
}

content concrete_address(const concrete_state *state, const scan_operand *operand) {
  if (operand->index < PLACE_GENERAL) /* a gather */
    return unknown;
  const bool is_absolute = operand->place == PLACE_NONE;
  const content base =
      is_absolute ? content_of_word(state->bias) : state->registers[operand->place];
  const content index =
      operand->index == PLACE_NONE ? content_of_word(0) : state->registers[operand->index];
  return content_has(base, 0, 8) && content_has(index, 0, 8)
             ? content_of_word(base.words[0] + index.words[0] * operand->scale +
                               (uint64_t)operand->number)
             : unknown;
}

static content fetch(const concrete_state *state, const scan_operand *operand) {
  if (operand->type == OPERAND_IMMEDIATE)
    return content_of_word((uint64_t)operand->number);
  if (operand->type == OPERAND_REGISTER) /* but for ah, bh, ch and dh */
    return operand->number ? unknown : state->registers[operand->place];
  const content address =
      operand->type == OPERAND_MEMORY ? concrete_address(state, operand) : unknown;
  return address.known ? cut(state->load(state->context, operand, address.words[0]), operand->size)
                       : unknown;
}

static bool is(const char *name, const char *pattern) {
  return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static int64_t signed_value(content value, size_t size) {
  return size == sizeof(int32_t) ? (int32_t)value.words[0] : (int64_t)value.words[0];
}

static content compute_integer(const concrete_state *state, const scan_instruction *instruction,
                               const char *name) {
  const size_t size = instruction->out.size;
  if (is(name, "lea")) {
    concrete_state unbiased = *state; /* `lea rax, [rax*8]` has no base either */
    unbiased.bias = instruction->last.index == PLACE_NONE ? state->bias : 0;
    return concrete_address(&unbiased, &instruction->last);
  }
  const content a = fetch(state, &instruction->first), b = fetch(state, &instruction->last);
  if (is(name, "@(mov|mov[dq])"))
    return b;
  if (is(name, "movsxd"))
    return content_has(b, 0, 4) ? content_of_word((uint64_t)signed_value(b, 4)) : unknown;
  if (!content_has(a, 0, size) || !content_has(b, 0, size))
    return unknown;
  const uint64_t x = a.words[0], y = instruction->has_immediate ? 0 : b.words[0];
  return instruction->has_immediate ? unknown
         : is(name, "add")          ? content_of_word(x + y)
         : is(name, "sub")          ? content_of_word(x - y)
         : is(name, "inc")          ? content_of_word(x + 1)
         : is(name, "dec")          ? content_of_word(x - 1)
         : is(name, "imul") && instruction->first.place == instruction->out.place &&
                 !(instruction->writes &
                   ~(PLACE_BIT(instruction->out.place) | PLACE_BIT(PLACE_FLAGS)))
             ? content_of_word(x * y)
         : is(name, "shl") ? content_of_word(x << (y & (8 * size - 1)))
                           : unknown;
}

/* In double precision these give a float's result exactly, but for the fused ones. */
static double compute_lane(const char *name, double out, double a, double b, bool is_float) {
  if (*name != 'f')
    return is(name, "add*")    ? a + b
           : is(name, "sub*")  ? a - b
           : is(name, "mul*")  ? a * b
           : is(name, "div*")  ? a / b
           : is(name, "sqrt*") ? sqrt(b)
           : is(name, "min*")  ? (a < b ? a : b)
                               : (a > b ? a : b);
  const double x = (is(name, "*231*") ? a : out) * (is(name, "fn*") ? -1 : 1);
  const double y = is(name, "*213*") ? a : b;
  const double z = (is(name, "*132*")   ? a
                    : is(name, "*213*") ? b
                                        : out) *
                   (is(name, "*sub*") ? -1 : 1);
  return is_float ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z);
}

static content compute_floats(const char *name, content out, content a, content b) {
  const bool is_float = is(name, "*s"), is_fused = *name == 'f';
  const size_t size = is_float ? sizeof(float) : sizeof(double);
  content result = is_fused ? out : a;
  for (size_t lane = 0; lane < (is(name, "*s?") ? 1 : sizeof out.bytes / size); lane++) {
    const unsigned bits = ((1U << size) - 1) << lane * size;
    const unsigned known =
        b.known & (is(name, "sqrt*") ? bits : a.known) & (is_fused ? out.known : bits);
    result.known = (uint16_t)((result.known & ~bits) | ((known & bits) == bits ? bits : 0));
    if (is_float)
      result.floats[lane] =
          (float)compute_lane(name, out.floats[lane], a.floats[lane], b.floats[lane], true);
    else
      result.doubles[lane] =
          compute_lane(name, out.doubles[lane], a.doubles[lane], b.doubles[lane], false);
  }
  return result;
}

static content compute_bits(const char *name, content a, content b) {
  for (size_t i = 0; i < 2; i++)
    a.words[i] = is(name, "*xor*")    ? a.words[i] ^ b.words[i]
                 : is(name, "*or*")   ? a.words[i] | b.words[i]
                 : is(name, "*andn*") ? ~a.words[i] & b.words[i]
                                      : a.words[i] & b.words[i];
  a.known &= b.known;
  return a;
}

/* Only the first lane is known afterwards. */
static content convert(const char *name, content b, size_t integer_size) {
  const size_t size = is(name, "cvtsi*")   ? integer_size
                      : is(name, "cvtss*") ? sizeof(float)
                                           : sizeof(double);
  const long double value = is(name, "cvtsi*")   ? (long double)signed_value(b, size)
                            : is(name, "cvtss*") ? b.floats[0]
                                                 : b.doubles[0];
  return !content_has(b, 0, size) ? unknown
         : is(name, "*s")         ? (content){.floats = {(float)value}, .known = 0xf}
                                  : (content){.doubles = {(double)value}, .known = 0xff};
}

static content compute_vector(const concrete_state *state, const scan_instruction *instruction,
                              const char *name) {
  const content a = fetch(state, &instruction->first), b = fetch(state, &instruction->last);
  if (is(name, "mov@([au]p[sd]|dq[au]*)"))
    return b;
  if (is(name, "mov[dq]"))
    return cut(b, is(name, "movd") ? sizeof(float) : sizeof(double));
  if (is(name, "movs[sd]"))
    return instruction->last.type == OPERAND_MEMORY
               ? b
               : (content){.words = {b.words[0]}, .known = b.known & (is(name, "*s") ? 0xf : 0xff)};
  if (is(name, "@(unpcklpd|movlhps|movhp[sd])"))
    return (content){.words = {a.words[0], b.words[0]},
                     .known = (uint16_t)((a.known & 0xff) | b.known << 8)};
  if (is(name, "unpckhpd"))
    return (content){.words = {a.words[1], b.words[1]}, .known = a.known >> 8 | (b.known & 0xff00)};
  if (is(name, "cvt@(si2s[sd]|ss2sd|sd2ss)"))
    return convert(name, b, instruction->last.size);
  if (is(name, "@(@(and|andn|or|xor)p[sd]|p@(and|andn|or|xor))"))
    return compute_bits(name, a, b);
  if (is(name, "@(add|sub|mul|div|sqrt|min|max|f?(n)m@(add|sub)+([123]))[sp][sd]"))
    return compute_floats(name, fetch(state, &instruction->out), a, b);
  return unknown;
}

void concrete_execute(concrete_state *state, const scan_instruction *instruction) {
  const scan_operand *out = &instruction->out, *first = &instruction->first,
                     *last = &instruction->last;
  const char *name = ZydisMnemonicGetString(instruction->mnemonic);
  name += *name == 'v';
  const int rax = PLACE_GENERAL;
  const bool sets_register = out->type == OPERAND_REGISTER && out->size >= sizeof(float) &&
                             (instruction->writes & PLACE_BIT(out->place)) &&
                             instruction->mask == PLACE_NONE;
  const content old_rax = state->registers[rax];
  content result = unknown;
  if (sets_register && is(name, "*xor*") && last->type == OPERAND_REGISTER &&
      first->place == last->place)
    result = cut(unknown, 0);
  else if (sets_register && out->place >= PLACE_GENERAL)
    result = cut(compute_integer(state, instruction, name), out->size);
  else if (sets_register && out->place < PLACE_MASK)
    result = compute_vector(state, instruction, name);
  for (int place = 0; place < PLACE_FLAGS; place++)
    if (instruction->writes & PLACE_BIT(place))
      state->registers[place] = sets_register && place == out->place ? result : unknown;
  if (is(name, "cdqe") && content_has(old_rax, 0, 4))
    state->registers[rax] = content_of_word((uint64_t)signed_value(old_rax, 4));
}
