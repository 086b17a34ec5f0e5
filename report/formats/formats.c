#include "report/formats/formats.h"

#include <string.h>

static const report_format formats[] = {
    {"text", text_write},   {"json", json_write},     {"sarif", sarif_write},
    {"junit", junit_write}, {"github", github_write}, {"html", html_write},
};

const report_format *report_format_find(const char *name) {
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (!strcmp(formats[i].name, name))
      return &formats[i];
  return NULL;
}
