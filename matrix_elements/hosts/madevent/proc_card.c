#include "matrix_elements/hosts/madevent/proc_card.h"

#include <errno.h>
#include <string.h>

#include "matrix_elements/base/error.h"
#include "matrix_elements/base/lines.h"
#include "matrix_elements/hosts/madevent/subprocess.h"

/* What follows the words of a MadGraph command, or NULL if the line is another one. */
static const char *command_match(const char *line, const char *verb, const char *noun) {
  line = text_after(text_skip_blanks(line), verb);
  line = line ? text_after(text_skip_blanks(line), noun) : NULL;
  return line && (!*line || text_is_blank(*line)) ? text_skip_blanks(line) : NULL;
}

static void command_read(proc_card *card, const char *line) {
  const struct {
    const char *verb, *noun;
    char *value;
  } commands[] = {{"import", "model", card->model},
                  {"import", "model_v4", card->model},
                  {"add", "model", card->model},
                  {"set", "gauge", card->gauge},
                  {"set", "complex_mass_scheme", card->complex_masses},
                  {"set", "zerowidth_tchannel", card->zerowidth_tchannel}};
  if (command_match(line, "customize_model", ""))
    snprintf(card->model, sizeof card->model, "customized");
  for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
    const char *value = command_match(line, commands[i].verb, commands[i].noun);
    if (value)
      snprintf(commands[i].value, sizeof card->model, "%.*s%s", text_word_length(value), value,
               i == 1 ? " (v4)" : "");
  }
}

fpe_me_code proc_card_read(proc_card *card, const char *directory, fpe_me_error *error) {
  const char *name = "../../Cards/proc_card_mg5.dat";
  *card = (proc_card){"sm", "unitary", "False", "True"};
  FILE *file = subprocess_file_open(directory, name);
  if (!file)
    return fpe_me_fail(error, FPE_ME_SYSTEM, "cannot open %s/%s: %s", directory, name,
                       strerror(errno));
  line_reader lines;
  line_reader_start(&lines, file, name);
  while (line_reader_next(&lines))
    command_read(card, lines.text);
  fpe_me_code code = line_reader_finish(&lines, error);
  fclose(file);
  return code;
}
