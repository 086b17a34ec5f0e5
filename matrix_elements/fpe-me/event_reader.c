#include "matrix_elements/fpe-me/event_reader.h"

#include <string.h>

#include "fpe/robust.h"
#include "matrix_elements/base/decimal.h"

/* The columns of a Les Houches event's first line, and of its particles. */
enum { NUP, IDPRUP, AQCDUP = 5, EVENT_COLUMNS };
enum { IDUP, ISTUP, MOTHUP, PX = 6, PY, PZ, ENERGY, PARTICLE_COLUMNS = 13 };

void event_reader_start(event_reader *reader, FILE *file, const char *name,
                        const fpe_me_subprocesses *subprocesses) {
  reader->subprocesses = subprocesses;
  reader->subprocess = 0;
  reader->format = FORMAT_UNKNOWN;
  reader->in_header = reader->in_root = false;
  line_reader_start(&reader->lines, file, name);
}

/* Reads exactly `count` numbers, set apart by blanks or a comma, up to a comment. */
static fpe_me_code numbers_read(const line_reader *lines, const char *text, int count,
                                const char *meaning, double *numbers, fpe_me_error *error) {
  if (lines->cut)
    return line_reader_fail(lines, error, "a line may have at most %d bytes", LINE_LIMIT - 1);
  int found = 0;
  for (; text < lines->end && *text != '#'; found++) {
    double surplus;
    const char *rest = number_parse(text, lines->end, found < count ? &numbers[found] : &surplus);
    if (!rest || !(text_is_blank(*rest) || rest == lines->end || *rest == ',' || *rest == '#'))
      return line_reader_fail(lines, error, "'%.*s' is not a number", text_word_length(text), text);
    text = text_skip_blanks(rest);
    if (*text == ',')
      text = text_skip_blanks(text + 1);
  }
  if (found != count)
    return line_reader_fail(lines, error, "expected %d numbers (%s), found %d", count, meaning,
                            found);
  return FPE_ME_OK;
}

/* The next line that is neither empty nor a comment, without its indent. NULL if there is none. */
static const char *content_next(line_reader *lines) {
  while (line_reader_next(lines)) {
    const char *text = text_skip_blanks(lines->text);
    if (*text != '#' && (text < lines->end || lines->cut))
      return text;
  }
  return NULL;
}

static bool tag_is(const char *text, const char *name) {
  const char *rest = *text == '<' ? text_after(text + 1, name) : NULL;
  return rest && (*rest == '>' || !*rest || text_is_blank(*rest));
}

static fpe_me_code cut_short(const line_reader *lines, const char *tag, fpe_me_error *error) {
  fpe_me_code code = line_reader_finish(lines, error);
  return code ? code : line_reader_fail(lines, error, "the file ends before %s", tag);
}

static bool whole_number_take(double number, int *whole) {
  *whole = fpe_isfinite(number) && number > -1e9 && number < 1e9 ? (int)number : 0;
  return fpe_isfinite(number) && *whole == number;
}

static fpe_me_code particle_read(event_reader *reader, fpe_me_particle *out, fpe_me_error *error) {
  line_reader *lines = &reader->lines;
  const char *text = content_next(lines);
  if (!text)
    return cut_short(lines, "</event>", error);
  double column[PARTICLE_COLUMNS];
  int pdg, status, mother;
  fpe_me_code code = numbers_read(lines, text, PARTICLE_COLUMNS, "a particle", column, error);
  if (code)
    return code;
  if (!whole_number_take(column[IDUP], &pdg) || !whole_number_take(column[ISTUP], &status))
    return line_reader_fail(lines, error, "a particle's code and status must be whole numbers");
  whole_number_take(column[MOTHUP], &mother);
  *out =
      (fpe_me_particle){pdg, status, mother, {column[ENERGY], column[PX], column[PY], column[PZ]}};
  return FPE_ME_OK;
}

static fpe_me_code event_body_read(event_reader *reader, const char *tag, int *count, int *number,
                                   fpe_me_error *error) {
  line_reader *lines = &reader->lines;
  const char *text = strchr(tag, '>');
  text = text && *text_skip_blanks(text + 1) ? text_skip_blanks(text + 1) : content_next(lines);
  if (!text)
    return cut_short(lines, "</event>", error);
  double column[EVENT_COLUMNS] = {0};
  fpe_me_code code = numbers_read(lines, text, EVENT_COLUMNS, "NUP to AQCDUP", column, error);
  if (code)
    return code;
  if (!whole_number_take(column[NUP], count) || *count < 1)
    return line_reader_fail(lines, error, "NUP is not a number of particles");
  if (*count > EVENT_MAX_PARTICLES)
    return line_reader_fail(lines, error, "an event may have at most %d particles",
                            EVENT_MAX_PARTICLES);
  whole_number_take(column[IDPRUP], number);
  reader->alpha_s = column[AQCDUP];
  for (int i = 0; i < *count; i++)
    if ((code = particle_read(reader, &reader->particles[i], error)))
      return code;

  while ((text = content_next(lines)) && !strstr(text, "</event"))
    if (tag_is(text, "event"))
      return line_reader_fail(lines, error, "the event of line %zu has no </event>", reader->line);
  return text ? FPE_ME_OK : cut_short(lines, "</event>", error);
}

static event_result les_houches_read(event_reader *reader, const char *tag, double *momenta,
                                     fpe_me_error *error) {
  int count = 0, number = 0;
  if (event_body_read(reader, tag, &count, &number, error))
    return EVENT_MALFORMED;
  if (fpe_me_subprocesses_match(reader->subprocesses, number, reader->particles, (size_t)count,
                                &reader->subprocess, momenta))
    return EVENT_READ;
  line_reader_fail(&reader->lines, error, "the event that ends here is of another process");
  return EVENT_OF_OTHER_PROCESS;
}

static fpe_me_code text_read(const event_reader *reader, const char *text, double *momenta,
                             fpe_me_error *error) {
  size_t count = fpe_me_subprocesses_count(reader->subprocesses);
  if (count > 1)
    return line_reader_fail(&reader->lines, error,
                            "momenta alone do not tell which of the %zu subprocesses an event is "
                            "of: give a Les Houches file, or one subprocess",
                            count);
  return numbers_read(&reader->lines, text,
                      4 * fpe_me_subprocesses_get(reader->subprocesses, 0)->legs,
                      "E px py pz for each leg", momenta, error);
}

event_result event_reader_next(event_reader *reader, double *momenta, fpe_me_error *error) {
  line_reader *lines = &reader->lines;
  for (const char *text; (text = content_next(lines));) {
    reader->line = lines->number;
    if (reader->format == FORMAT_UNKNOWN)
      reader->format = *text == '<' ? FORMAT_LES_HOUCHES : FORMAT_TEXT;
    if (reader->format == FORMAT_TEXT)
      return text_read(reader, text, momenta, error) ? EVENT_MALFORMED : EVENT_READ;

    if (reader->in_header || tag_is(text, "header")) {
      reader->in_header = !strstr(text, "</header");
    } else if (tag_is(text, "event")) {
      return les_houches_read(reader, text, momenta, error);
    } else if (strstr(text, "</event>") && !strstr(text, "<!--")) {
      line_reader_fail(lines, error, "no line that starts with <event> goes before this </event>");
      return EVENT_MALFORMED;
    } else if (strstr(text, "LesHouchesEvents")) {
      reader->in_root = !strstr(text, "</LesHouchesEvents");
    }
  }
  bool open = reader->in_root || reader->in_header;
  fpe_me_code code =
      open ? cut_short(lines, reader->in_header ? "</header>" : "</LesHouchesEvents>", error)
           : line_reader_finish(lines, error);
  return code ? EVENT_MALFORMED : EVENT_NONE_LEFT;
}
