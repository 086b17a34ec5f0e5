/* The words that every format uses, so that they say the same. Results live in `memory`. */
#ifndef REPORT_FORMATS_WORDING_H
#define REPORT_FORMATS_WORDING_H

#include "report/report.h"

/* Adds a line to a string_list, in the caller's `memory`. */
#define SAY(list, ...) (*LIST_ADD(memory, list) = arena_printf(memory, __VA_ARGS__))

/* "1 finding", "2 findings"; "2 processes". */
const char *word_count(arena *memory, int64_t count, const char *noun);

/* "sigmaKin", with "+0x1c" if it has no line; "??" if it has no name. A long name loses its
 * template arguments. */
const char *word_function(arena *memory, const frame *place);

/* "CPPProcess.cc:1189", or else "libfoo.so+0xe121". */
const char *word_place(arena *memory, const frame *place);

/* The same, with "(inlined)" or "(tail call)" where that is so. */
const char *word_call(arena *memory, const frame *place);

/* "new", "suppressed" or "in the baseline". */
const char *word_status(const finding *found);

/* "overflow in sigmaKin at CPPProcess.cc:1189". */
const char *word_title(arena *memory, const finding *found);

/* "madevent, pid 4121, rank 3, event 17", or NULL if there was no process. */
const char *word_process(arena *memory, const finding *found);

/* ", where the 0 is o%h(37,12)", to follow a lane's cause; "" if no operand has a name. */
const char *word_elements(arena *memory, const finding_lane *lane);

/* "lanes 2, 3 of 4: 0 / 0" for each distinct cause, or the cause of a finding without lanes. */
string_list word_causes(arena *memory, const finding *found);

/* The sentences between the cause and the stack: the verdict, the notes, how often, the fix. */
string_list word_explanation(arena *memory, const report *all, const finding *found);

/* The sentences after the stack: the command, the compiler, how to get lines. */
string_list word_circumstances(arena *memory, const report *all, const finding *found);

/* The title with the causes, then the lines of the explanation. */
const char *word_message(arena *memory, const report *all, const finding *found);

/* "2 findings, 1 suppressed". */
const char *word_summary(arena *memory, const report *all);

/* The sentences that end a report: findings that are gone, unused suppressions, warnings. */
string_list word_remarks(arena *memory, const report *all);

bool variable_has_value(const variable *each);

/* The frames worth showing: those of the runtime that started the thread are not. */
size_t frames_of_interest(const finding *found);

/* A source file's path from the root of its repository, or as it is if it lies in none. */
const char *path_in_repository(const report *all, const char *file);

/* Adds one line for each reason for which something was passed over. */
void word_passed(passed_list list, string_list *lines, arena *memory);

#endif
