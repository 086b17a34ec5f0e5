#include "matrix_elements/model/slha.h"

#include <string.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"

enum { BLOCK_SIZE = 128 };

static bool word_ends(const char *text) {
  return text && (!*text || text_is_blank(*text));
}

fpe_me_code slha_read_index(const line_reader *lines, const char *block, const char **text,
                            int *index, fpe_me_error *error) {
  const char *rest = integer_parse(*text, index);
  if (!word_ends(rest))
    return line_reader_fail(lines, error, "expected an index of %s, not '%.*s'", block,
                            text_word_length(*text), *text);
  *text = text_skip_blanks(rest);
  return FPE_ME_OK;
}

fpe_me_code slha_read_value(const line_reader *lines, const char *label, const char *text,
                            slha_entry *entry, fpe_me_error *error) {
  double value;
  const char *rest = number_parse(text, lines->end, &value);
  if (!rest || *text_skip_blanks(rest) || !fpe_isfinite(value))
    return line_reader_fail(lines, error, "%s is '%.40s', which is not a number%s", label, text,
                            text_after(text, "auto") ? ": let MadGraph compute the width" : "");
  if (entry->line && entry->value != value)
    return line_reader_fail(lines, error, "%s has another value in line %zu", label, entry->line);
  *entry = (slha_entry){value, lines->number};
  return FPE_ME_OK;
}

fpe_me_code slha_fail_empty(const line_reader *lines, fpe_me_error *error) {
  return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                     "%s is not a parameter card: it gives no mass, width or coupling",
                     lines->name);
}

static void block_start(char block[BLOCK_SIZE], const char *name) {
  size_t length = 0;
  for (; !word_ends(name) && length < BLOCK_SIZE - 1; name++)
    block[length++] = (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
  block[length] = '\0';
}

/* MadGraph spells it with one L. */
static bool is_heading(const char *comment) {
  const char *rest = text_after(comment + strspn(comment, "# \t"), "PARAM_CARD AUTOMATICAL");
  return rest && (text_after(rest, "Y GENERATED") || text_after(rest, "LY GENERATED"));
}

fpe_me_code slha_read(line_reader *lines, slha_visitor *visit, void *context, slha_signs *signs,
                      fpe_me_error *error) {
  bool had_comment = false;
  char block[BLOCK_SIZE] = "";
  fpe_me_code code = FPE_ME_OK;
  while (!code && line_reader_next(lines)) {
    if (lines->cut || lines->text + strlen(lines->text) != lines->end)
      return line_reader_fail(lines, error, "this is not a line of UTF-8 text");
    const bool has_ending = lines->end < lines->buffer + lines->filled;
    lines->end = lines->text + strcspn(lines->text, "#");
    const bool has_comment = *lines->end == '#';
    if (is_heading(lines->end))
      signs->heading = lines->number;
    while (lines->end > lines->text && text_is_blank(lines->end[-1]))
      lines->end--;
    *lines->end = '\0';

    const char *text = text_skip_blanks(lines->text);
    const char *name = text_after(text, "block"), *width = text_after(text, "decay");
    const char *owner = NULL; /* the block of this line, if it is an entry */
    if (word_ends(name)) {
      block_start(block, text_skip_blanks(name));
    } else if (word_ends(width)) {
      *block = '\0'; /* branching ratios may follow */
      owner = "decay";
      text = text_skip_blanks(width);
    } else if (*text == '<' || word_ends(text_after(text, "xsection"))) {
      *block = '\0'; /* the end of a banner's <slha>, or a table of cross sections */
    } else if (*text && *block) {
      owner = block;
    }
    if (!owner)
      continue;
    if (!has_ending && !has_comment && had_comment)
      signs->broken_line = lines->number;
    had_comment = has_comment;
    code = visit(context, owner, text, error);
  }
  return code ? code : line_reader_finish(lines, error);
}
