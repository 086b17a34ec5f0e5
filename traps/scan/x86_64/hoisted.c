/* The code that leads to a division is run on symbolic values, and then each lane's result is
 * followed twice: once supposing that the divisor was zero, which decides the tests of it, and once
 * supposing nothing. If the result is used only in the second case, a test guards its use but not
 * its computation. A square root is treated likewise, supposing a negative operand. */
#include "traps/scan/scan.h"
#include "traps/scan/x86_64/interpret.h"

enum {
  LONGEST_LEAD_IN = 160, /* instructions before the suspect */
  GUARD_DISTANCE = 120,  /* instructions from the suspect to some comparison */
  LONGEST_WALK = 1500,   /* instructions after it, over all paths */
  MOST_FORKS = 64,
  LANES_TRIED = 4, /* more than these come from a loop, and are all alike */
};

typedef struct lead_in {
  scan_state state;                  /* just after the suspect */
  slots operand;                     /* its divisor, or what it takes the root of */
  value conditions[LONGEST_LEAD_IN]; /* that hold on the way to it */
  int condition_count;
} lead_in;

typedef struct walk {
  int steps;
  int fork_count;
  struct {
    int at;
    uint64_t tainted;
  } forks[MOST_FORKS];
  int guard;         /* the first instruction at which the supposition decided something */
  bool is_used;      /* or may be: the walk could not tell */
  bool is_returned;  /* or just left in xmm0 */
  bool has_computed; /* arithmetic read the result */
} walk;

static const scan_instruction *instruction_at(const scan_search *search, int at) {
  return &search->function->code.items[at];
}

static int sole_predecessor(const scan_function *function, int at) {
  int first = scan_function_predecessor(function, at, NOWHERE);
  if (at == 0 || first == NOWHERE || scan_function_predecessor(function, at, first) != NOWHERE)
    return NOWHERE;
  return first;
}

static void run_lead_in(scan_search *search, value_table *values, int suspect, lead_in *result) {
  int path[LONGEST_LEAD_IN], length = 0;
  for (int at = suspect; at != NOWHERE && length < LONGEST_LEAD_IN;
       at = sole_predecessor(search->function, at))
    path[length++] = at;

  scan_state *state = &result->state;
  *state = (scan_state){.search = search, .values = values, .start = path[length - 1]};
  result->condition_count = 0;
  for (int i = length - 1; i > 0; i--) {
    const scan_instruction *instruction = instruction_at(search, path[i]);
    value taken = scan_state_condition(state, instruction);
    if (taken)
      result->conditions[result->condition_count++] =
          instruction->target == path[i - 1] ? taken : value_not(values, taken);
    scan_state_execute(state, path[i]);
  }
  result->operand = scan_state_read(state, &instruction_at(search, suspect)->last);
  scan_state_execute(state, suspect);
}

/* Whether a path with no less taint has already been followed from here. */
static bool walk_has_seen(walk *self, const scan_state *state, int at) {
  uint64_t tainted =
      state->tainted_registers | (state->has_tainted_stack ? PLACE_BIT(PLACE_NONE) : 0);
  for (int i = 0; i < self->fork_count; i++)
    if (self->forks[i].at == at && !(tainted & ~self->forks[i].tainted))
      return true;
  if (self->fork_count == MOST_FORKS)
    return self->is_used = true;
  self->forks[self->fork_count].at = at;
  self->forks[self->fork_count++].tainted = tainted;
  return false;
}

/* For errno's sake, compilers follow an inline root with a call of sqrt() if the operand was
 * negative. That is no guard. */
static bool call_uses_suspect(scan_state *state) {
  const value_table *values = state->values;
  const slots *argument = &state->registers[PLACE_VECTOR];
  return (state->tainted_registers & PLACE_BIT(PLACE_VECTOR)) || state->has_tainted_stack ||
         (values->supposed && values->is_supposed_negative &&
          (argument->at[0] == values->supposed || argument->at[1] == values->supposed));
}

static void walk_from(walk *self, scan_state *state, int at) {
  value_table *values = state->values;
  while (!self->is_used && (state->tainted_registers || state->has_tainted_stack)) {
    if (at == NOWHERE || at == (int)state->search->function->code.count ||
        ++self->steps > LONGEST_WALK || values->count == MOST_VALUES) {
      self->is_used = true;
      return;
    }
    const scan_instruction *instruction = instruction_at(state->search, at);
    if (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_STOP) {
      self->is_returned |=
          instruction->flow == FLOW_RETURN && (state->tainted_registers & PLACE_BIT(PLACE_VECTOR));
      return;
    }
    self->is_used = instruction->flow == FLOW_CALL && call_uses_suspect(state);
    values->has_decided = false;
    truth taken = value_truth(values, scan_state_condition(state, instruction));
    scan_state_execute(state, at);
    if (values->has_decided && self->guard == NOWHERE)
      self->guard = at;
    self->is_used |= state->has_leaked;
    self->has_computed |= state->has_computed;

    if (instruction->flow == FLOW_BRANCH && taken == TRUTH_UNKNOWN) {
      if (walk_has_seen(self, state, at))
        return;
      scan_state other = *state;
      walk_from(self, &other, instruction->target);
    }
    at = instruction->flow == FLOW_JUMP || taken == TRUTH_TRUE ? instruction->target : at + 1;
  }
}

static void follow_lane(walk *self, const lead_in *before, int suspect, int lane) {
  scan_state state = before->state;
  const scan_instruction *instruction = instruction_at(state.search, suspect);
  scan_state_set_lane(&state, instruction->out.place, lane, instruction->meaning.lane_slots,
                      value_make(state.values, VALUE_SUSPECT, 0, 0, 0));
  *self = (walk){.guard = NOWHERE};
  walk_from(self, &state, suspect + 1);
}

/* The test that comes too late for this lane, or NOWHERE. */
static int late_guard(const lead_in *before, int suspect, int lane) {
  value_table *values = before->state.values;
  struct fpe_meaning meaning = instruction_at(before->state.search, suspect)->meaning;
  value operand = before->operand.at[(lane + 1) * meaning.lane_slots - 1];
  bool is_root = meaning.operation == DO_ROOT;
  if (values->nodes[operand].kind == VALUE_CONSTANT ||
      value_sign(values, operand) >= (is_root ? SIGN_NOT_NEGATIVE : SIGN_POSITIVE))
    return NOWHERE;

  values->supposed = operand;
  values->is_supposed_negative = is_root;
  for (int i = 0; i < before->condition_count; i++)
    if (value_truth(values, before->conditions[i]) == TRUTH_FALSE)
      return NOWHERE;
  walk bad, any;
  follow_lane(&bad, before, suspect, lane);
  /* An estimate raises nothing itself. The steps that refine it compute 0 * inf. */
  if (bad.is_used || bad.guard == NOWHERE ||
      (meaning.operation == DO_ESTIMATE && !bad.has_computed))
    return NOWHERE;
  values->supposed = 0;
  follow_lane(&any, before, suspect, lane);
  return any.is_used || (any.is_returned && !bad.is_returned) ? bad.guard : NOWHERE;
}

/* Saves most of the work. A comparison before the suspect matters only if it leaves a mask, or
 * flags that nothing has yet read or changed. */
static bool is_near_comparison(const scan_function *function, int suspect) {
  const scan_instruction *code = function->code.items;
  for (int at = suspect; at < suspect + GUARD_DISTANCE && at < (int)function->code.count; at++)
    if (fpe_meaning_compares(code[at].meaning))
      return true;
  bool are_flags_live = true;
  for (int at = suspect; at >= 0 && at > suspect - GUARD_DISTANCE; at--) {
    if (fpe_meaning_compares(code[at].meaning) &&
        (are_flags_live || code[at].meaning.operation != DO_COMPARE_TO_FLAGS))
      return true;
    are_flags_live &= code[at].flow == FLOW_NEXT && !(code[at].writes & PLACE_BIT(PLACE_FLAGS));
  }
  return false;
}

static hazard_kind kind_of(struct fpe_meaning meaning) {
  if (meaning.operation == DO_ROOT)
    return HAZARD_HOISTED_ROOT;
  return meaning.detail ? HAZARD_ROOT_ESTIMATE : HAZARD_HOISTED_DIVISION;
}

void scan_find_hoisted(scan_search *search, hazard_list *hazards) {
  static value_table values;
  for (int at = 0; at < (int)search->function->code.count; at++) {
    const scan_instruction *suspect = instruction_at(search, at);
    struct fpe_meaning meaning = suspect->meaning;
    if (!fpe_meaning_needs_guard(meaning) || suspect->mask != PLACE_NONE ||
        !is_near_comparison(search->function, at))
      continue;
    value_reset(&values);
    lead_in before;
    run_lead_in(search, &values, at, &before);
    int lanes = meaning.is_scalar ? 1 : suspect->out.size / 4 / meaning.lane_slots;
    int guard = NOWHERE;
    for (int lane = 0; lane < lanes && lane < LANES_TRIED && guard == NOWHERE; lane++)
      guard = late_guard(&before, at, lane);
    if (guard != NOWHERE)
      hazard_add(hazards, (hazard){kind_of(meaning), suspect->address,
                                   instruction_at(search, guard)->address});
  }
}
