#include "matrix_elements/hosts/madevent/fortran.h"

#include <errno.h>
#include <string.h>

#include "matrix_elements/base/decimal.h"
#include "matrix_elements/base/error.h"

void fortran_start(fortran_reader *reader, FILE *file, const char *name) {
  line_reader_start(&reader->lines, file, name);
  reader->holds_line = false;
}

bool fortran_next(fortran_reader *reader) {
  size_t length = 0;
  reader->cut = false;
  while (reader->holds_line || line_reader_next(&reader->lines)) {
    const char *text = reader->lines.text;
    reader->holds_line = false;
    if (strchr("Cc*!#", *text) || strchr("!", *text_skip_blanks(text)))
      continue;
    if (strspn(text, " ") == 5 && text[5] != '0') {
      text += 6;
    } else if (length) {
      reader->holds_line = true;
      break;
    }
    for (; *text && *text != '!'; text++) {
      if (length == STATEMENT_LIMIT - 1)
        reader->cut = true;
      else if (!text_is_blank(*text))
        reader->statement[length++] = (char)(*text >= 'a' && *text <= 'z' ? *text - 32 : *text);
    }
  }
  reader->statement[length] = '\0';
  return length > 0;
}

fpe_me_code fortran_read(fortran_reader *reader, FILE *file, const char *name,
                         statement_taker *take, void *context, fpe_me_error *error) {
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s: %s", name, strerror(errno));
  fortran_start(reader, file, name);
  while (fortran_next(reader))
    take(context, reader->statement);
  const fpe_me_code code = line_reader_finish(&reader->lines, error);
  fclose(file);
  return code;
}

/* These two pass on a NULL, so that a chain of them needs one test at its end. */
static const char *literal_skip(const char *text, const char *literal) {
  return text ? text_after(text, literal) : NULL;
}

static const char *integer_skip(const char *text, int *value) {
  return text ? integer_parse(text, value) : NULL;
}

static const char *subscripts_parse(fortran_data *data, const char *text) {
  for (int i = 0; text && i < RANK_LIMIT && *text == (i ? ',' : '('); i++) {
    if (text[1] == 'I') {
      data->loop_position = i;
      text += 2;
    } else {
      text = integer_parse(text + 1, &data->subscripts[i]);
    }
  }
  return literal_skip(text, ")");
}

int fortran_data_start(fortran_data *data, const fortran_reader *reader, const char *const *names) {
  const char *text = text_after(reader->statement, "DATA");
  if (!text)
    return -1;
  bool loops = *text == '(';
  text += loops;
  size_t length = strcspn(text, "(/");
  int found = 0;
  while (names[found] && text_after(text, names[found]) != text + length)
    found++;
  if (!names[found])
    return -1;

  *data = (fortran_data){.subscripts = {1, 1, 1, 1}, .loop_position = -1};
  text += length;
  if (*text == '(')
    text = subscripts_parse(data, text);
  if (loops) {
    text = integer_skip(literal_skip(text, ",I="), &data->loop_next);
    const char *legs = literal_skip(text, ",NEXTERNAL");
    text = literal_skip(legs ? legs : integer_skip(literal_skip(text, ","), &data->loop_last), ")");
    data->loop_last += legs != NULL;
    for (; legs && *legs; legs++) /* as many as it lists */
      data->loop_last += *legs == ',';
  }
  data->rest = literal_skip(text, "/");
  data->malformed = !data->rest || reader->cut || loops != (data->loop_position >= 0) ||
                    data->loop_next > data->loop_last;
  return found;
}

bool fortran_data_next(fortran_data *data) {
  if (data->malformed || !data->rest)
    return false;
  const char *text;
  if ((text = text_after(data->rest, ".FALSE.")))
    data->value = 0;
  else if ((text = text_after(data->rest, ".TRUE.")))
    data->value = 1;
  else
    text = integer_parse(data->rest, &data->value);
  if (data->loop_position >= 0)
    data->subscripts[data->loop_position] = data->loop_next;

  bool last = data->loop_next == data->loop_last;
  text = literal_skip(text, last ? "/" : ",");
  data->malformed = !text || (last && *text);
  data->rest = last ? NULL : text;
  data->loop_next += !last;
  return !data->malformed;
}
