/* The catalog: the folders under share/libfpe/cases, as their manifests describe them.
 * docs/cases.md has the format. A string that a manifest leaves out is NULL. */
#ifndef CASES_CATALOG_H
#define CASES_CATALOG_H

#include "report/finding.h"

#include <stdio.h>

/* The kind of a case that raises nothing. Its program checks itself, and exits with this status. */
#define WRONG_RESULT "wrong-result"
enum { WRONG_RESULT_STATUS = 3 };

typedef struct case_language {
  const char *extension;
  const char *name;
  const char *variable; /* that names the user's compiler */
  const char *compiler; /* if nothing names one */
  bool needs_gpu;
} case_language;

typedef struct case_fix {
  const char *flags; /* added to the case's own */
  const char *how;
} case_fix;

/* Shell patterns that a finding must match. With no `kind`, it must have the case's own. */
typedef struct case_signature {
  const char *kind, *verdict, *instruction, *cause, *called, *note, *file, *source;
} case_signature;

typedef struct catalog_case {
  const char *name;
  const char *folder;
  const char *title;
  const char *source; /* a file in the folder */
  const case_language *language;
  const char *flags;
  const char *library_flags; /* to build the source once more, as library.so */
  const char *run_options;
  const char *compiler; /* whose behaviour or flags the case relies on */
  const char *version;  /* with which the fault was seen, if another may not make it */
  string_list cpu_features;
  const char *kind;
  int line;
  const char *verdict;
  const char *scan_kind;
  string_list explanation; /* lines */
  LIST(case_fix) fixes;
  const char *link;
  bool has_signature;
  case_signature signature;
} catalog_case;

typedef LIST(catalog_case) catalog;

/* Reads one manifest. Gives NULL, or a phrase that says what is wrong. */
const char *catalog_case_read(FILE *in, arena *memory, catalog_case *entry);

/* The cases that were installed with the running program, by name. For each that cannot be read a
 * phrase is added to `problems`, if that is not NULL. */
catalog catalog_load(arena *memory, string_list *problems);

/* The name of the case that the finding resembles most, or NULL if it resembles none. */
const char *catalog_match(const catalog *cases, const finding *found);

#endif
