#include "report/formats/formats.h"

#include <string.h>

static const report_format formats[] = {
    {"text", text_write, NULL},
    {"json", json_write, NULL},
    {"sarif", sarif_write, NULL},
    {"junit", junit_write, NULL},
    {"github", github_write, github_write_summary},
    {"html", html_write, NULL},
};

const report_format *report_format_find(const char *name) {
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (!strcmp(formats[i].name, name))
      return &formats[i];
  return NULL;
}
