#include "matrix_elements/process/syntax.h"

#include "matrix_elements/base/error.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_TEXT = 1024, MAX_WORD = 32 };

#define SPACE " \t\r\n\v\f"

typedef enum section { INCOMING, OUTGOING, EXCLUDED, ORDERS } section;

typedef struct parser {
  const fpe_me_model *model;
  const char *at;
  section section;
  reaction *reaction;
  fpe_me_error *error;
} parser;

static const struct {
  const char *mark, *name;
} unsupported[] = {
    {",", "decay chains"},
    {"(", "decay chains"},
    {"[", "loop corrections"},
    {"{", "polarised particles"},
    {"$", "vetoes on s-channel propagators"},
    {"^", "squared coupling orders"},
    {"|", "required s-channel propagators"},
};

static const char *const multiparticles[] = {"p", "j", "l+", "l-", "vl", "vl~", "all"};

static const char *const order_names[ORDER_COUNT] = {"QCD", "QED", "WEIGHTED"};

/* Takes the word at the cursor, cut to MAX_WORD - 1 characters, and the space after it. */
static void take_word(parser *p, char word[MAX_WORD]) {
  size_t length = strcspn(p->at + 1, SPACE "<>=/@") + 1;
  size_t kept = length < MAX_WORD ? length : MAX_WORD - 1;
  memcpy(word, p->at, kept);
  word[kept] = '\0';
  p->at += length;
  p->at += strspn(p->at, SPACE);
}

static bool take(parser *p, const char *mark) {
  size_t length = strlen(mark);
  if (strncmp(p->at, mark, length) != 0)
    return false;
  p->at += length;
  p->at += strspn(p->at, SPACE);
  return true;
}

static bool take_count(parser *p, int *count) {
  size_t digits = strspn(p->at, "0123456789");
  if (digits == 0 || digits > 6)
    return false;
  *count = (int)strtol(p->at, NULL, 10);
  p->at += digits;
  return take(p, "");
}

static fpe_me_code parse_order(parser *p, coupling_order order) {
  reaction *r = p->reaction;
  bool exactly = take(p, "==");
  bool at_most = exactly || take(p, "<=") || take(p, "="); /* MadGraph reads = as <= */
  bool above = !at_most && take(p, ">");
  int count;
  if (!(at_most || above) || !take_count(p, &count))
    return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT, "%s needs <=, =, == or > and a count",
                       order_names[order]);
  if (at_most && count < r->most[order])
    r->most[order] = count;
  if ((exactly || above) && count + above > r->least[order])
    r->least[order] = count + above;
  r->orders_given = true;
  p->section = ORDERS;
  return FPE_ME_OK;
}

static fpe_me_code parse_particle(parser *p, const char *word) {
  reaction *r = p->reaction;
  for (size_t i = 0; i < sizeof multiparticles / sizeof *multiparticles; i++)
    if (strcasecmp(word, multiparticles[i]) == 0)
      return fpe_me_fail(p->error, FPE_ME_UNSUPPORTED,
                         "multiparticles such as '%s' are not supported: name one subprocess",
                         word);
  int found = model_find_name(p->model, word);
  if (found < 0)
    return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT, "the model has no particle '%s'", word);
  if (p->section == ORDERS)
    return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT,
                       "the particle '%s' must come before the coupling orders", word);
  if (p->section == EXCLUDED) {
    for (int i = 0; i < p->model->particle_count; i++)
      r->excluded[i] |= abs(p->model->particles[i].pdg) == abs(p->model->particles[found].pdg);
    return FPE_ME_OK;
  }
  if (r->legs == FPE_ME_MAX_LEGS)
    return fpe_me_fail(p->error, FPE_ME_TOO_LARGE,
                       "the process is too large: the limit is %d particles", FPE_ME_MAX_LEGS);
  r->particles[r->legs++] = found;
  r->incoming += p->section == INCOMING;
  return FPE_ME_OK;
}

static fpe_me_code parse_item(parser *p) {
  int process_number;
  if (take(p, ">")) {
    if (p->section != INCOMING)
      return fpe_me_fail(p->error, FPE_ME_UNSUPPORTED,
                         "required s-channel propagators (a second '>') are not supported");
    p->section = OUTGOING;
    return FPE_ME_OK;
  }
  if (p->section != INCOMING && take(p, "/")) {
    p->section = EXCLUDED;
    return FPE_ME_OK;
  }
  if (p->section != INCOMING && take(p, "@"))
    return take_count(p, &process_number)
               ? FPE_ME_OK
               : fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT, "'@' needs a process number");

  char word[MAX_WORD];
  take_word(p, word);
  for (int order = 0; order < ORDER_COUNT && p->section != INCOMING; order++)
    if (strcasecmp(word, order_names[order]) == 0)
      return parse_order(p, (coupling_order)order);
  if (*p->at == '=' || *p->at == '<')
    return fpe_me_fail(p->error, FPE_ME_UNSUPPORTED,
                       "the coupling order '%s' is not supported: use QCD, QED or WEIGHTED", word);
  return parse_particle(p, word);
}

fpe_me_code reaction_parse(const fpe_me_model *model, const char *text, reaction *out,
                           fpe_me_error *error) {
  if (strnlen(text, MAX_TEXT + 1) > MAX_TEXT)
    return fpe_me_fail(error, FPE_ME_TOO_LARGE, "the process is longer than %d characters",
                       MAX_TEXT);
  for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++)
    if (strstr(text, unsupported[i].mark))
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s ('%s') are not supported",
                         unsupported[i].name, unsupported[i].mark);

  *out = (reaction){.most = {INT_MAX, INT_MAX, INT_MAX}};
  parser p = {model, text + strspn(text, SPACE), INCOMING, out, error};
  while (*p.at) {
    fpe_me_code code = parse_item(&p);
    if (code != FPE_ME_OK)
      return code;
  }
  if (out->incoming < 1 || out->incoming > 2 || out->legs == out->incoming || out->legs < 3)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "a process needs one or two incoming particles, '>', and outgoing ones to "
                       "make at least three, as in \"g g > t t~\"");
  return FPE_ME_OK;
}

bool reaction_admits(const reaction *r, int qcd) {
  int qed = r->legs - 2 - qcd;
  const int orders[ORDER_COUNT] = {qcd, qed, qcd + 2 * qed};
  for (int i = 0; i < ORDER_COUNT; i++)
    if (orders[i] < r->least[i] || orders[i] > r->most[i])
      return false;
  return true;
}
