/* Reads the lines of python/ufo/ufo_reader.py, or of standard.model, which explains each kind. A
 * line refers only to earlier ones: by their number among their kind, or by their name. */
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/model/ufo/ufo.h"

#include <fpe/robust.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ITEMS = 1 << 20, MOST_COUNT = 1000 };

typedef struct named {
  const char *name;
  const void *structure;
} named;

typedef struct parser {
  pool *pool;
  fpe_me_model *model;
  ufo *ufo;
  const char *text;
  char *at;                /* the rest of the line, which is cut into words */
  const char *kind, *name; /* of the line, for messages */
  LIST(named) colours, lorentzes;
  LIST(formula_step) steps;
  const char *file; /* that the line comes from, or NULL */
} parser;

static _Noreturn void refuse(const parser *p, const char *what) {
  pool_fail(p->pool, FPE_ME_BAD_ARGUMENT, "%s%s%s %.80s %s", p->file ? p->file : "",
            p->file ? ", " : "", p->kind, p->name, what);
}

/* Memory that outlives the parser. */
static void *keep(parser *p, size_t count, size_t size) {
  return pool_move(p->pool, &p->ufo->memory, pool_take(p->pool, count, size));
}

static char *take_word(parser *p) {
  if (!p->at)
    refuse(p, "is incomplete");
  return strsep(&p->at, " ");
}

static int integer_of(const parser *p, const char *word, int least, int most) {
  int number;
  const char *rest = integer_parse(word, &number);
  if (!rest || *rest || number < least || number > most)
    refuse(p, "has a number that is out of range, or a name with a space");
  return number;
}

static int take_integer(parser *p, int least, int most) {
  return integer_of(p, take_word(p), least, most);
}

static int take_index(parser *p, size_t count) {
  return take_integer(p, 0, (int)count - 1);
}

/* Each item starts with its name. */
static int reference_of(const parser *p, const char *word, const void *items, size_t count,
                        size_t size) {
  for (size_t i = 0; i < count && (*word < '0' || *word > '9'); i++) {
    const char *name = *(const char *const *)((const char *)items + i * size);
    if (*name == *word && strcmp(name, word) == 0)
      return (int)i;
  }
  return integer_of(p, word, 0, (int)count - 1);
}

#define REFERENCE(p, word, list)                                                                   \
  reference_of(p, word, (list).items, (list).count, sizeof *(list).items)
#define TAKE_REFERENCE(p, list) REFERENCE(p, take_word(p), list)

static double number_of(const parser *p, const char *word) {
  double number;
  const char *end = word + strlen(word);
  if (number_parse(word, end, &number) != end || !fpe_isfinite(number))
    refuse(p, "has a number that is not finite");
  return number;
}

static double complex take_coefficient(parser *p) {
  const double most = 1e9;
  double re = number_of(p, take_word(p)), im = number_of(p, take_word(p));
  if (fabs(re) > most || fabs(im) > most)
    refuse(p, "has a coefficient above 1e9");
  return re + im * I;
}

static const char *take_obstacle(parser *p) {
  return p->at && strcmp(take_word(p), "!") == 0 ? p->at : NULL;
}

/* ---- Quantities ---- */

static formula take_formula(parser *p) {
  int depth = 0;
  for (p->steps.count = 0; p->at; depth++) {
    const char *word = take_word(p);
    formula_step step = {.action = STEP_NUMBER};
    int operands = 0;
    if (*word == '$')
      step = (formula_step){.action = STEP_QUANTITY, REFERENCE(p, word + 1, p->ufo->quantities)};
    else if ((*word >= '0' && *word <= '9') ||
             !formula_find_operator(word, &step.action, &operands))
      step.number = number_of(p, word);
    if ((depth -= operands) < 0 || depth == FORMULA_MAX_DEPTH)
      refuse(p, "has a formula that is nested too deeply");
    LIST_ADD(p->pool, p->steps, step);
  }
  if (depth != 1)
    refuse(p, "is incomplete");
  formula_step *steps = keep(p, p->steps.count, sizeof *steps);
  return (formula){memcpy(steps, p->steps.items, p->steps.count * sizeof *steps), p->steps.count};
}

formula ufo_parse_formula(pool *scratch, ufo *u, char *text) {
  return take_formula(
      &(parser){.pool = scratch, .ufo = u, .at = text, .kind = "a", .name = "formula"});
}

static void parse_quantity(parser *p) {
  quantity q = {.name = p->name = take_word(p)};
  q.kind = *p->kind == 'e' ? EXTERNAL : *p->kind == 'c' ? COUPLING : INTERNAL;
  q.is_real = *p->kind == 'r';
  if (q.kind == EXTERNAL) {
    q.input = number_of(p, take_word(p));
    q.address.block = take_word(p);
    q.address.count = take_integer(p, 0, ADDRESS_MAX_INDICES);
    for (int i = 0; i < q.address.count; i++)
      q.address.indices[i] = take_integer(p, -INT_MAX, INT_MAX);
  } else {
    q.formula = take_formula(p);
  }
  if (p->ufo->values)
    refuse(p, "comes after a vertex");
  LIST_ADD(p->pool, p->ufo->quantities, q);
}

/* ---- Particles and orders ---- */

static void parse_order(parser *p) {
  coupling_order order = {.name = p->name = take_word(p)};
  order.weight = take_integer(p, -MOST_COUNT, MOST_COUNT);
  order.most = take_integer(p, -INT_MAX, INT_MAX);
  LIST_ADD(p->pool, p->ufo->orders, order);
}

static void parse_particle(parser *p) {
  particle x = {.name = p->name = take_word(p)};
  x.own_name = take_word(p);
  x.pdg = take_integer(p, -INT_MAX, INT_MAX);
  x.antiparticle = (int)p->ufo->particles.count;
  for (int i = 0; i < (int)p->ufo->particles.count; i++)
    if (p->ufo->particles.items[i].pdg == -x.pdg) {
      p->ufo->particles.items[i].antiparticle = x.antiparticle;
      x.antiparticle = i;
    }
  int states = take_integer(p, 1, MOST_COUNT), colour = take_integer(p, -MOST_COUNT, MOST_COUNT);
  x.spin = states == 2 ? SPIN_FERMION : states == 3 ? SPIN_VECTOR : SPIN_SCALAR;
  x.colour = colour == 8 ? OCTET : abs(colour) == 3 ? TRIPLET : SINGLET;
  x.is_antitriplet = colour == -3;
  particle_source source = {.mass = TAKE_REFERENCE(p, p->ufo->quantities)};
  source.width = TAKE_REFERENCE(p, p->ufo->quantities);
  x.obstacle = take_obstacle(p);
  if (p->ufo->particles.count == MODEL_MAX_PARTICLES)
    pool_fail(p->pool, FPE_ME_TOO_LARGE, "the limit is %d particles", MODEL_MAX_PARTICLES);
  LIST_ADD(p->pool, p->ufo->particles, x);
  LIST_ADD(p->pool, p->ufo->particle_sources, source);
}

/* ---- Structures ---- */

static void parse_colour(parser *p) {
  colour_structure *s = keep(p, 1, sizeof *s);
  p->name = take_word(p);
  s->legs = take_integer(p, 3, FPE_ME_MAX_LEGS);
  s->is_of_f = take_integer(p, 0, 1);
  s->count = take_integer(p, 0, s->legs <= VERTEX_MAX_LEGS ? MOST_ITEMS : 0);
  colour_term *terms = keep(p, (size_t)s->count, sizeof *terms);
  for (colour_term *t = terms; t < terms + s->count; t++) {
    t->coefficient = take_coefficient(p);
    t->power = take_integer(p, -VERTEX_MAX_LEGS, VERTEX_MAX_LEGS);
    for (int leg = 0; leg < s->legs; leg++)
      t->next[leg] = (int8_t)take_integer(p, -1, s->legs - 1);
  }
  s->terms = terms;
  s->obstacle = take_obstacle(p);
  LIST_ADD(p->pool, p->colours, (named){p->name, s});
}

/* Returns the dimension that it has beyond one for each leg. */
static int parse_factor(parser *p, int legs, lorentz_factor *f) {
  const char *kind = take_word(p);
  f->kind = *kind == 'd'   ? FACTOR_DOT
            : *kind == 'e' ? FACTOR_EPSILON
            : *kind == 'c' ? FACTOR_CHAIN
                           : FACTOR_TRIPLE;
  f->row = take_integer(p, -1, legs - 1);
  f->column = take_integer(p, -1, legs - 1);
  f->count = take_integer(p, 0, FACTOR_MAX_VECTORS);
  int dimension = f->kind == FACTOR_CHAIN || f->kind == FACTOR_TRIPLE;
  for (int i = 0; i < f->count; i++) {
    f->vectors[i] = take_index(p, VERTEX_MAX_LEGS + (size_t)legs);
    dimension += f->vectors[i] >= VERTEX_MAX_LEGS;
  }
  return dimension;
}

static void parse_lorentz(parser *p) {
  lorentz_structure *s = keep(p, 1, sizeof *s);
  p->name = take_word(p);
  s->legs = take_integer(p, 3, FPE_ME_MAX_LEGS);
  s->count = take_integer(p, 0, s->legs <= VERTEX_MAX_LEGS ? MOST_ITEMS : 0);
  lorentz_term *terms = keep(p, (size_t)s->count, sizeof *terms);
  for (lorentz_term *t = terms; t < terms + s->count; t++) {
    t->coefficient = take_coefficient(p);
    t->right_handed = take_index(p, 1U << s->legs);
    t->count = take_integer(p, 0, TERM_MAX_FACTORS);
    lorentz_factor *factors = keep(p, (size_t)t->count, sizeof *factors);
    t->dimension = 4 - s->legs;
    for (int i = 0; i < t->count; i++)
      t->dimension -= parse_factor(p, s->legs, &factors[i]);
    t->factors = factors;
  }
  s->terms = terms;
  s->obstacle = take_obstacle(p);
  LIST_ADD(p->pool, p->lorentzes, (named){p->name, s});
}

/* ---- Vertices ---- */

static void values_start(parser *p) {
  if (!p->ufo->values)
    p->ufo->values = keep(p, p->ufo->quantities.count, sizeof *p->ufo->values);
}

static vertex_term take_vertex_term(parser *p) {
  vertex_term t = {.colour = p->colours.items[TAKE_REFERENCE(p, p->colours)].structure};
  t.lorentz = p->lorentzes.items[TAKE_REFERENCE(p, p->lorentzes)].structure;
  int coupling = TAKE_REFERENCE(p, p->ufo->quantities);
  t.coupling = &p->ufo->values[coupling];
  t.coupling_name = p->ufo->quantities.items[coupling].name;
  return t;
}

/* A UFO lists outgoing particles. */
static void parse_vertex(parser *p) {
  ufo *u = p->ufo;
  values_start(p);
  vertex v = {.name = p->name = take_word(p)};
  v.legs = take_integer(p, 3, FPE_ME_MAX_LEGS);
  for (int leg = 0; leg < v.legs; leg++)
    v.particles[leg] = u->particles.items[TAKE_REFERENCE(p, u->particles)].antiparticle;
  v.order_count = take_integer(p, 0, (int)u->orders.count);
  order_power *orders = keep(p, (size_t)v.order_count, sizeof *orders);
  for (int i = 0, weight = 0; i < v.order_count; i++) {
    orders[i].order = TAKE_REFERENCE(p, u->orders);
    orders[i].power = take_integer(p, -MOST_COUNT, MOST_COUNT);
    weight += abs(orders[i].power * u->orders.items[orders[i].order].weight);
    if (weight > INT16_MAX / FPE_ME_MAX_LEGS)
      refuse(p, "has a weighted order that is too large");
  }
  v.orders = orders;
  v.term_count = take_integer(p, 1, MOST_ITEMS);
  v.terms = keep(p, (size_t)v.term_count, sizeof *v.terms);
  for (int i = 0; i < v.term_count; i++)
    v.terms[i] = take_vertex_term(p);
  if (u->vertices.count == MODEL_MAX_VERTICES)
    pool_fail(p->pool, FPE_ME_TOO_LARGE, "the limit is %d vertices", MODEL_MAX_VERTICES);
  LIST_ADD(p->pool, u->vertices, v);
}

/* ---- All lines ---- */

static void parse_line(parser *p) {
  static const struct {
    const char *kind, *file;
    void (*parse)(parser *);
  } kinds[] = {
      {"external", "parameters.py", parse_quantity}, {"internal", "parameters.py", parse_quantity},
      {"real", "parameters.py", parse_quantity},     {"coupling", "couplings.py", parse_quantity},
      {"order", "coupling_orders.py", parse_order},  {"particle", "particles.py", parse_particle},
      {"colour", "vertices.py", parse_colour},       {"lorentz", "lorentz.py", parse_lorentz},
      {"vertex", "vertices.py", parse_vertex}};
  p->kind = take_word(p);
  p->name = "";
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    if (strcmp(p->kind, kinds[i].kind) == 0) {
      p->file = kinds[i].file;
      kinds[i].parse(p);
      return;
    }
  refuse(p, "is no kind of entry: a name may hold a line break");
}

static void parse_all(pool *scratch, void *argument) {
  parser *p = argument;
  ufo *u = p->ufo;
  p->pool = scratch;
  size_t size = strlen(p->text) + 1;
  char *rest = memcpy(keep(p, size, 1), p->text, size);
  u->words = rest;
  while ((p->at = strsep(&rest, "\n")) && strcmp(p->at, "end") != 0)
    if (*p->at && *p->at != '#')
      parse_line(p);
  values_start(p);
  pool_move(scratch, &u->memory, u->quantities.items);
  pool_move(scratch, &u->memory, u->particle_sources.items);
  p->model->orders = pool_move(scratch, &u->memory, u->orders.items);
  p->model->order_count = (int)u->orders.count;
  p->model->particles = pool_move(scratch, &u->memory, u->particles.items);
  p->model->particle_count = (int)u->particles.count;
  pool_move(scratch, &u->memory, u->vertices.items);
  p->model->vertices = keep(p, u->vertices.count, sizeof(vertex));
}

fpe_me_code ufo_parse(fpe_me_model *model, const char *text, fpe_me_error *error) {
  model->ufo = calloc(1, sizeof *model->ufo);
  if (!model->ufo)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "out of memory");
  fpe_me_code code =
      pool_run(parse_all, &(parser){.model = model, .ufo = model->ufo, .text = text}, error);
  if (code == FPE_ME_OK)
    ufo_derive(model);
  return code;
}
