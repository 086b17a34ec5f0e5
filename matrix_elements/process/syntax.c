#include "matrix_elements/process/syntax.h"

#include "matrix_elements/base/error.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_WORD = 32 };

#define SPACE " \t\r\n\v\f"

typedef enum section { INCOMING, REQUIRED, OUTGOING, EXCLUDED, FORBIDDEN, ORDERS } section;

typedef struct parser {
  const fpe_me_model *model;
  const char *at;
  section section;
  int required_count;
  bool has_alternatives, follows_bar; /* among the required, as in "> a | z >" */
  reaction *reaction;
  fpe_me_error *error;
} parser;

static const struct {
  const char *mark, *name;
} unsupported[] = {
    {"[", "loop corrections"},
    {"{", "polarised particles"},
    {"^", "squared coupling orders"},
};

static const char *const multiparticles[] = {"p", "j", "l+", "l-", "vl", "vl~", "all"};

/* Takes the word at the cursor, cut to MAX_WORD - 1 characters, and the space after it. */
static void take_word(parser *p, char word[MAX_WORD]) {
  size_t length = strcspn(p->at + 1, SPACE "<>=/@$|") + 1;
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

static fpe_me_code parse_order(parser *p, const char *name, int order) {
  reaction *r = p->reaction;
  bool exactly = take(p, "==");
  bool at_most = exactly || take(p, "<=") || take(p, "="); /* MadGraph reads = as <= */
  bool above = !at_most && take(p, ">");
  int count;
  if (!(at_most || above) || !take_count(p, &count))
    return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT, "%s needs <=, =, == or > and a count", name);
  if (!reaction_limit(r, order, exactly || above ? count + above : INT_MIN,
                      at_most ? count : INT_MAX))
    return fpe_me_fail(p->error, FPE_ME_TOO_LARGE, "the limit is %d constraints on orders",
                       REACTION_MAX_LIMITS);
  r->orders_given = true;
  p->section = ORDERS;
  return FPE_ME_OK;
}

static fpe_me_code add_required(parser *p, int pdg) {
  reaction *r = p->reaction;
  if (++p->required_count > LIMIT_MAX_REQUIRED)
    return fpe_me_fail(p->error, FPE_ME_TOO_LARGE, "the limit is %d required s-channel propagators",
                       LIMIT_MAX_REQUIRED);
  r->route_count += p->follows_bar || r->route_count == 0;
  r->routes[r->route_count - 1].limits |= 1U << r->limit_count;
  reaction_limit(r, NO_ORDER, 0, INT_MAX);
  r->limits[r->limit_count - 1].required = pdg;
  p->follows_bar = false;
  return FPE_ME_OK;
}

static fpe_me_code add_veto(parser *p, int pdg) {
  reaction *r = p->reaction;
  if (r->veto_count == REACTION_MAX_VETOES)
    return fpe_me_fail(p->error, FPE_ME_TOO_LARGE, "the limit is %d vetoes", REACTION_MAX_VETOES);
  r->vetoes[r->veto_count++] = (veto){p->section == EXCLUDED ? VETO_ANY : VETO_S_CHANNEL, pdg, 0};
  return FPE_ME_OK;
}

static fpe_me_code parse_particle(parser *p, const char *word) {
  reaction *r = p->reaction;
  int found = model_find_name(p->model, word);
  for (size_t i = 0; found < 0 && i < sizeof multiparticles / sizeof *multiparticles; i++)
    if (strcasecmp(word, multiparticles[i]) == 0)
      return fpe_me_fail(p->error, FPE_ME_UNSUPPORTED,
                         "multiparticles such as '%s' are not supported: name one subprocess",
                         word);
  if (found < 0)
    return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT, "the model has no particle '%s'", word);
  if (p->section == ORDERS)
    return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT,
                       "the particle '%s' must come before the coupling orders", word);
  if (p->section != INCOMING && p->section != OUTGOING)
    return (p->section == REQUIRED ? add_required : add_veto)(p, p->model->particles[found].pdg);
  if (r->legs == FPE_ME_MAX_LEGS)
    return fpe_me_fail(p->error, FPE_ME_TOO_LARGE,
                       "the process is too large: the limit is %d particles", FPE_ME_MAX_LEGS);
  r->particles[r->legs++] = found;
  r->incoming += p->section == INCOMING;
  return FPE_ME_OK;
}

/* Whether the text has another '>' that is no order's: those are followed by a count. */
static bool has_arrow(const char *text) {
  const char *arrow = strchr(text, '>');
  if (!arrow || strcspn(text, "=</$@") < (size_t)(arrow - text))
    return false;
  const char *next = arrow + 1 + strspn(arrow + 1, SPACE);
  return *next < '0' || *next > '9';
}

static fpe_me_code parse_item(parser *p) {
  int process_number;
  if (take(p, ">")) {
    if ((p->section != INCOMING && p->section != REQUIRED) || p->follows_bar)
      return fpe_me_fail(p->error, FPE_ME_BAD_ARGUMENT, "a '>' is out of place");
    p->section = p->section == INCOMING && has_arrow(p->at) ? REQUIRED : OUTGOING;
    return FPE_ME_OK;
  }
  if (p->section == REQUIRED && take(p, "|")) {
    p->has_alternatives = p->follows_bar = true;
    return FPE_ME_OK;
  }
  if (p->section != INCOMING && take(p, "$$")) {
    p->section = FORBIDDEN;
    return FPE_ME_OK;
  }
  if (take(p, "$"))
    return fpe_me_fail(p->error, FPE_ME_UNSUPPORTED,
                       "vetoes on s-channel propagators near their poles ('$') are not supported");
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
  int order = model_find_order(p->model, word);
  bool has_relation = *p->at == '=' || *p->at == '<';
  if (order != NO_ORDER && p->section > REQUIRED &&
      (has_relation || model_find_name(p->model, word) < 0))
    return parse_order(p, word, order);
  if (has_relation)
    return fpe_me_fail(p->error, FPE_ME_UNSUPPORTED, "the model has no coupling order '%s'", word);
  return parse_particle(p, word);
}

fpe_me_code reaction_parse(const fpe_me_model *model, const char *text, reaction *out,
                           fpe_me_error *error) {
  for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++)
    if (strstr(text, unsupported[i].mark))
      return fpe_me_fail(error, FPE_ME_UNSUPPORTED, "%s ('%s') are not supported",
                         unsupported[i].name, unsupported[i].mark);

  *out = (reaction){.part_count = 1};
  parser p = {.model = model, .at = text + strspn(text, SPACE), .reaction = out, .error = error};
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

bool reaction_limit(reaction *r, int order, int least, int most) {
  if (r->limit_count == REACTION_MAX_LIMITS)
    return false;
  r->limits[r->limit_count++] = (order_limit){.order = order, .least = least, .most = most};
  return true;
}
