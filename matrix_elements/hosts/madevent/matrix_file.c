#include "matrix_elements/hosts/madevent/matrix_file.h"

#include <string.h>

/* ---- The code ---- */

static matrix_form form_find(const char *name_end) {
  const char *arguments = name_end + strspn(name_end, "0123456789");
  if (strcmp(arguments, "(P,ANS)") == 0)
    return arguments == name_end ? MATRIX_SINGLE : MATRIX_GROUPED;
  if (strcmp(arguments, "(P,RHEL,RCOL,CHANNEL,IVEC,ANS,IHEL,ICOL)") == 0 && arguments > name_end)
    return MATRIX_VECTOR;
  return MATRIX_UNKNOWN;
}

static bool names_momenta(const char *statement) {
  for (const char *at = statement; (at = strstr(at, "P(")); at++)
    if (at > statement && strchr("=+-*/(,.", at[-1]))
      return true;
  return false;
}

void matrix_traits_take(void *traits, const char *statement) {
  matrix_traits *self = traits;
  const char *rest;
  if (text_after(statement, "CALL")) {
    self->vetoes_resonance |= strstr(statement, ",BWCUTOFF,") != NULL;
    /* A propagator ends in its mass, its width and its result. Every width is named FK_something,
     * even one that is zero, unless zerowidth_tchannel took it out. */
    self->drops_t_channel_widths |=
        strstr(statement, ",ZERO,W(") && !strstr(statement, ",ZERO,ZERO,W(");
  } else if ((rest = text_after(statement, "SUBROUTINESMATRIX"))) {
    self->form = self->form ? self->form : form_find(rest);
  } else if ((rest = text_after(statement, "LOGICALGOODHEL(NCOMB"))) {
    self->helicity_lists = strcmp(rest, ")") == 0            ? LISTS_ONE
                           : strcmp(rest, ",2)") == 0        ? LISTS_BY_MIRROR
                           : strcmp(rest, ",MAXSPROC)") == 0 ? LISTS_BY_ROUTINE
                                                             : LISTS_UNKNOWN;
  } else if ((rest = text_after(statement, "T=T*ABS(POL("))) {
    for (int i = 0; i < 2; i++)
      self->polarises[i] |= *rest != "21"[i]; /* its own number, or the index of a loop over both */
  } else if (text_after(statement, "DATACHOSEN_SO_CONFIGS/")) {
    self->selects_squared_orders |= strstr(statement, ".FALSE.") != NULL;
  } else {
    self->reads_momenta |= names_momenta(statement);
  }
}

/* ---- The process ---- */

typedef struct writing {
  char *text;
  size_t used; /* past the text's size if that is too small */
  int open;    /* decays whose bracket is */
  bool is_cut; /* the rest of this part is its number, as "@1" */
} writing;

static void piece_add(writing *out, const char *piece, size_t length) {
  if (out->used + length < PROCESS_TEXT_SIZE)
    memcpy(out->text + out->used, piece, length);
  out->used += length;
}

static void words_add(writing *out, const char *words, bool continues) {
  size_t length = out->is_cut ? 0 : strcspn(words, "@");
  out->is_cut |= words[length] == '@';
  while (length && text_is_blank(words[length - 1]))
    length--;
  piece_add(out, " ", continues && length);
  piece_add(out, words, length);
}

static void decays_close(writing *out, int depth) {
  for (; out->open > depth; out->open--)
    piece_add(out, ")", 1);
}

/* MadGraph wraps a long comment, and indents a decay by two more blanks than its parent. */
fpe_me_code process_text_read(line_reader *lines, char text[PROCESS_TEXT_SIZE],
                              fpe_me_error *error) {
  writing out = {.text = memset(text, 0, PROCESS_TEXT_SIZE)};
  size_t indents[FPE_ME_MAX_LEGS];
  while (line_reader_next(lines)) {
    const char *comment = text_after(lines->text, "C");
    comment = comment ? comment + strspn(comment, " \t*") : "";
    const char *process = text_after(comment, "Process: "), *decay = text_after(comment, "Decay: ");
    if (!out.used && !process)
      continue;
    if (out.used && (process || !*comment))
      break;
    if (decay) {
      const size_t indent = (size_t)(comment - lines->text);
      while (out.open && indents[out.open - 1] >= indent)
        decays_close(&out, out.open - 1);
      if (out.open == FPE_ME_MAX_LEGS)
        return line_reader_fail(lines, error, "the decay chain is too long");
      indents[out.open++] = indent;
      out.is_cut = false;
      piece_add(&out, ", (", 3);
    }
    words_add(&out, process ? process : decay ? decay : comment, !process && !decay);
  }
  decays_close(&out, 0);
  return out.used < PROCESS_TEXT_SIZE ? FPE_ME_OK
                                      : line_reader_fail(lines, error, "the process is too long");
}

/* A particle's name, without its polarisation. */
typedef struct word {
  const char *start;
  size_t length;
} word;

/* As strcspn, but it passes over a polarisation, which may have commas. */
static size_t span_before(const char *text, const char *stops) {
  const char *at = text;
  for (; *at && !strchr(stops, *at); at++)
    if (*at == '{' && strchr(at, '}'))
      at = strchr(at, '}');
  return (size_t)(at - text);
}

/* Adds the legs of the core process or of a decay, and moves past it and its own decays. A decay's
 * products take the place of the first leg of its parent's name that has not decayed. Returns the
 * number of legs, or more than FPE_ME_MAX_LEGS if they do not fit or a parent is missing. */
static int part_read(const char **text, word legs[FPE_ME_MAX_LEGS], int *incoming, int depth) {
  enum { TOO_MANY = FPE_ME_MAX_LEGS + 1 };
  const char *at = *text, *end = at + span_before(at, ",)");
  int count = 0;
  *incoming = 0;
  /* Words between two arrows are propagators. The first order or veto ends the particles. */
  for (size_t length; (at = text_skip_blanks(at)) < end; at += length) {
    length = span_before(at, " \t,)");
    if (length == 1 && *at == '>')
      count = *incoming = *incoming ? *incoming : count;
    else if (strcspn(at, "/$=<>[") < length)
      break;
    else if (count == FPE_ME_MAX_LEGS)
      return TOO_MANY;
    else
      legs[count++] = (word){at, strcspn(at, "{ \t,)")};
  }
  for (*text = end; (at = text_after(*text, ", (")); *text += **text == ')') {
    word decay[FPE_ME_MAX_LEGS];
    int parents = 0, leg = *incoming;
    const int added = depth < FPE_ME_MAX_LEGS ? part_read(&at, decay, &parents, depth + 1) - 2 : 0;
    if (parents != 1 || added < 0 || count + added > FPE_ME_MAX_LEGS)
      return TOO_MANY;
    while (leg < count && (legs[leg].start >= end || legs[leg].length != decay->length ||
                           memcmp(legs[leg].start, decay->start, decay->length) != 0))
      leg++;
    if (leg == count)
      return TOO_MANY;
    memmove(legs + leg + added, legs + leg, (size_t)(count - leg) * sizeof *legs);
    memcpy(legs + leg, decay + 1, (size_t)(added + 1) * sizeof *legs);
    count += added;
    *text = at;
  }
  return count;
}

int process_text_legs(const char *text) {
  word legs[FPE_ME_MAX_LEGS];
  return part_read(&text, legs, &(int){0}, 0);
}

bool process_text_rename(char text[PROCESS_TEXT_SIZE], const char *const *names, int legs) {
  word words[FPE_ME_MAX_LEGS] = {0};
  if (part_read(&(const char *){text}, words, &(int){0}, 0) != legs)
    return false;
  char renamed[PROCESS_TEXT_SIZE] = "";
  writing out = {.text = renamed};
  for (const char *at = text; *at;) {
    int leg = 0;
    while (leg < legs && words[leg].start != at)
      leg++;
    piece_add(&out, leg < legs ? names[leg] : at, leg < legs ? strlen(names[leg]) : 1);
    at += leg < legs ? words[leg].length : 1;
  }
  if (out.used < PROCESS_TEXT_SIZE)
    memcpy(text, renamed, sizeof renamed);
  return out.used < PROCESS_TEXT_SIZE;
}

void process_text_drop_cuts(char *text) {
  for (char *at = text; (at = strstr(at, " $ "));) {
    const char *end = at + 3 + strcspn(at + 3, "$/,)[");
    end -= end[-1] == ' ';
    memmove(at, end, strlen(end) + 1);
  }
}
