#include "matrix_elements/process/orders.h"

#include "matrix_elements/process/syntax.h"

#include <limits.h>
#include <string.h>

enum { MAX_NAME = 64 };

/* MadGraph's other names. A power of an alpha is two powers in the squared amplitude. */
static const struct {
  const char *name, *meaning;
  bool is_alpha;
} aliases[] = {{"EW", "QED", false},
               {"QED", "EW", false},
               {"aEW", "EW", true},
               {"aEW", "QED", true},
               {"aS", "QCD", true}};

/* Its order is NO_ORDER if the word names none. Its power is what one of those written means. */
static written_order find_order(const fpe_me_model *model, const char *word) {
  char name[MAX_NAME] = "";
  size_t length = strcspn(word, "^");
  bool is_squared = token_is(word + length, "^2");
  memcpy(name, word, length < MAX_NAME && (is_squared || !word[length]) ? length : 0);
  written_order found = {model_find_order(model, name), is_squared, AT_MOST, 1};
  for (size_t i = 0; found.order == NO_ORDER && i < sizeof aliases / sizeof *aliases; i++)
    if (token_is(name, aliases[i].name) && !(is_squared && aliases[i].is_alpha))
      found = (written_order){model_find_order(model, aliases[i].meaning),
                              is_squared || aliases[i].is_alpha, AT_MOST, 1 + aliases[i].is_alpha};
  return found;
}

bool order_starts(const fpe_me_model *model, tokens at) {
  if (!token_is_word(*at))
    return false;
  return (*at[1] && strchr("<=!", *at[1])) || strchr(*at, '^') ||
         (find_order(model, *at).order != NO_ORDER && model_find_name(model, *at) < 0);
}

void order_read(pool *p, const fpe_me_model *model, tokens *at, written_orders *out) {
  const char *name = (*at)[0], *mark = (*at)[1];
  written_order x = find_order(model, name);
  if (x.order == NO_ORDER)
    pool_fail(p, FPE_ME_UNSUPPORTED, "the model has no coupling order '%.40s'", name);
  x.relation = token_is(mark, "==") ? EXACTLY : token_is(mark, ">") ? ABOVE : AT_MOST;
  int count;
  if ((x.relation == AT_MOST && !token_is(mark, "<=") && !token_is(mark, "=")) ||
      !token_is_number((*at)[2], &count))
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "%s needs <=, =, == or > and a count", name);
  x.power *= count;
  *at += 3;
  for (size_t i = 0; i < out->count; i++) {
    written_order y = out->items[i];
    if (y.order == x.order && y.is_squared == x.is_squared &&
        (x.is_squared || (y.relation == AT_MOST) == (x.relation == AT_MOST)))
      return;
  }
  LIST_ADD(p, *out, x);
}

static bool has_negative_power(const fpe_me_model *model, int order) {
  for (int i = 0; i < model->vertex_count; i++)
    if (vertex_order(model, &model->vertices[i], order) < 0)
      return true;
  return false;
}

/* MadGraph takes a squared order as a bound on each diagram too, if there is no other. Otherwise
 * that bound only saves time, and is left out where it could change the result. */
static void add_square(pool *p, const fpe_me_model *model, written_order x, bool has_bound,
                       reaction *r) {
  if (r->square_count == REACTION_MAX_SQUARES)
    pool_fail(p, FPE_ME_TOO_LARGE, "the limit is %d squared orders", REACTION_MAX_SQUARES);
  for (int i = 0; i < r->square_count; i++)
    if (x.power < 0 && r->squares[i].power < 0)
      pool_fail(p, FPE_ME_BAD_ARGUMENT, "only one squared order may be negative");
  bool is_bound =
      x.power >= 0 && x.relation != ABOVE && !(has_bound && has_negative_power(model, x.order));
  r->squares[r->square_count++] = (square_limit){r->limit_count, x.relation, x.power};
  reaction_limit(p, r, x.order, INT_MIN, is_bound ? x.power : INT_MAX);
}

void orders_apply(pool *p, const fpe_me_model *model, const written_orders *orders, reaction *r) {
  bool has_bound = false;
  for (size_t i = 0; i < orders->count; i++)
    has_bound |= !orders->items[i].is_squared && orders->items[i].relation != ABOVE;
  for (size_t i = 0; i < orders->count; i++) {
    written_order x = orders->items[i];
    if (x.is_squared)
      add_square(p, model, x, has_bound, r);
    else if (x.relation == ABOVE)
      reaction_limit(p, r, x.order, x.power + 1, INT_MAX);
    else if (x.relation == EXACTLY)
      reaction_limit(p, r, x.order, x.power, x.power);
    else if (x.power >= 0) /* at tree level, MadGraph takes a negative bound as none */
      reaction_limit(p, r, x.order, INT_MIN, x.power);
    r->orders_given = true;
  }
}

const char *orders_text(pool *p, const fpe_me_model *model, const written_orders *orders) {
  static const char *const marks[] = {[AT_MOST] = "<=", [EXACTLY] = "==", [ABOVE] = ">"};
  const char *text = "";
  for (size_t i = 0; i < orders->count; i++) {
    written_order x = orders->items[i];
    text = text_format(p, "%s %s%s%s%d", text,
                       x.order == ORDER_WEIGHTED ? "WEIGHTED" : model->orders[x.order].name,
                       x.is_squared ? "^2" : "", marks[x.relation], x.power);
  }
  return text;
}
