// The C library's functions that turn numbers into text, and those that write text.
#include "libfpe/origins/ways/formats.h"
#include "libfpe/origins/ways/texts.h"
#include "libfpe/origins/ways/ways.h"

#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

// Where a call's text goes, by the first letter of its way's form.
enum {
  TO_STDOUT = '1',
  TO_STDERR = '2', // this call may not return
  TO_LOG = 'L',
  TO_STREAM = 'F',
  TO_DESCRIPTOR = 'D',
  TO_BUFFER = 's',
  TO_SIZED_BUFFER = 'n',
  TO_ALLOCATION = 'a',
  TO_MEMORY = 'm' // whose text is not looked at
};

static void log_describe(const void *unused, struct description *description) {
  (void)unused;
  text_add(&description->file, "the system's log");
}

static struct passage passage_to(char sink, const void *argument) {
  static const int error_fd = STDERR_FILENO;
  const void *stream = sink == TO_STDOUT ? stdout : sink == TO_STREAM ? *(void **)argument : NULL;
  if (stream && stream_has_file(stream))
    return (struct passage){PASSAGE_PRINTED, stream_describe, stream};
  if (sink == TO_LOG)
    return (struct passage){PASSAGE_PRINTED, log_describe, NULL};
  if (sink == TO_DESCRIPTOR || sink == TO_STDERR)
    return (struct passage){PASSAGE_PRINTED, descriptor_describe,
                            sink == TO_STDERR ? &error_fd : argument};
  return (struct passage){.kind = PASSAGE_FORMATTED};
}

static void text_pass(struct passage passage, const char *text, size_t length) {
  if (passage.kind == PASSAGE_PRINTED)
    text_note_written(text, length, passage.describe, passage.data);
}

// The text that a call has left in memory. It has no start if there is none to look at.
static struct string string_made(struct call *call, char sink) {
  size_t length = (size_t)(int)call->result;
  const char *start = call_pointer(call, 0);
  if (sink == TO_SIZED_BUFFER && length >= *call_argument(call, 1))
    length = *call_argument(call, 1) ? *call_argument(call, 1) - 1 : 0;
  if (sink == TO_ALLOCATION)
    return (struct string){*(const char *const *)start, length, 0};
  return sink == TO_BUFFER || sink == TO_SIZED_BUFFER ? (struct string){start ?: "", length, 0}
                                                      : (struct string){0};
}

static void *argument_of(struct argument_list *list, const struct format_argument *argument) {
  return argument_take(list, argument->role != ROLE_NUMBER         ? ARGUMENT_WORD
                             : argument->type == FPE_TYPE_EXTENDED ? ARGUMENT_LONG_DOUBLE
                                                                   : ARGUMENT_DOUBLE);
}

static size_t string_length(const char *string, const struct format_argument *argument,
                            int previous) {
  const int precision = argument->role == ROLE_STRING_AFTER_PRECISION ? previous
                        : argument->precision == PRECISION_NONE       ? -1
                                                                      : argument->precision;
  return precision < 0 ? strlen(string) : strnlen(string, (size_t)precision);
}

// The callee may write over arguments on the stack, but it has a copy of those.
__attribute__((noinline)) static void print_follow(struct call *call, const struct format *format,
                                                   struct argument_list list, size_t stack_words) {
  const char *form = form_of(call), *text = call_pointer(call, (size_t)(form[1] - '0'));
  if (*form != TO_STDERR && *form != TO_LOG) {
    call_make(call, stack_words);
    if ((int)call->result < 0)
      return;
  }
  const struct passage passage = passage_to(*form, call_argument(call, 0));
  struct string made = string_made(call, *form);
  if (form[3] != 'w')
    text_pass(passage, text, format->count ? 0 : strlen(text));
  int previous = 0;
  for (size_t i = 0; i < format->count; i++) {
    const struct format_argument *argument = &format->arguments[i];
    const void *value = argument_of(&list, argument);
    if (argument->role == ROLE_OTHER) {
      previous = *(const int *)value;
    } else if (argument->role != ROLE_NUMBER) {
      const char *string = *(const char *const *)value;
      if (string && passage.kind == PASSAGE_PRINTED)
        text_pass(passage, string, string_length(string, argument, previous));
    } else if (!made.start) {
      passage_take_one(passage, argument->type, value);
    } else if (!number_is_finite(argument->type, value)) {
      text_note_formatted(argument->type, value, 1, &made, false);
    }
  }
}

// The form: the sink, the index of the format, 'v' for a va_list, and 'w' for wide characters.
static void print_serve(struct call *call) {
  const char *form = form_of(call);
  const size_t format_index = (size_t)(form[1] - '0');
  const bool is_va_list = form[2] == 'v';
  struct format format;
  if (!print_format_read(call_pointer(call, format_index), form[3] == 'w', &format))
    return;
  const bool writes_text = *form < 'a' && text_may_matter();
  if (!writes_text && !format.has_numbers)
    return;
  bool matters = writes_text && !format.count;
  const struct argument_list start = call_rest(call, format_index + 1, is_va_list);
  struct argument_list list = start;
  for (size_t i = 0; i < format.count; i++) {
    const void *value = argument_of(&list, &format.arguments[i]);
    matters |= format.arguments[i].role == ROLE_NUMBER
                   ? !number_is_finite(format.arguments[i].type, value)
                   : writes_text && format.arguments[i].role != ROLE_OTHER;
  }
  if (matters)
    print_follow(call, &format, start,
                 is_va_list ? 0 : (size_t)(list.stack - start.stack) / sizeof(uint64_t));
}

// The form: the letter of the type, then 'n' as for strfromd() or 's' as for gcvt().
static void number_serve(struct call *call) {
  const char *form = form_of(call);
  const enum fpe_float_type type = float_type_of(*form);
  const void *number = call_float(call, type == FPE_TYPE_EXTENDED);
  if (number_is_finite(type, number))
    return;
  call_make(call, type == FPE_TYPE_EXTENDED ? 2 : 0);
  const char *buffer = (const char *)call->result;
  struct string made = form[1] == TO_BUFFER ? (struct string){buffer, strlen(buffer), 0}
                                            : string_made(call, TO_SIZED_BUFFER);
  text_note_formatted(type, number, 1, &made, false);
}

// The form: the sink. A stream is the second argument.
static void put_serve(struct call *call) {
  if (!text_may_matter())
    return;
  call_make(call, 0);
  if ((int)call->result >= 0)
    text_pass(passage_to(*form_of(call), call_argument(call, 1)), call_pointer(call, 0),
              strlen(call_pointer(call, 0)));
}

// One binary number may spell a word by chance.
static void fwrite_serve(struct call *call) {
  const size_t size = *call_argument(call, 1);
  if (size == sizeof(float) || size == sizeof(double) ? !texts_waiting : !text_may_matter())
    return;
  call_make(call, 0);
  text_pass(passage_to(TO_STREAM, call_argument(call, 3)), call_pointer(call, 0),
            call->result * *call_argument(call, 1));
}

// The form: 'v' for a list of parts. A Fortran runtime's output has been seen item by item.
static void write_serve(struct call *call) {
  if (!text_may_matter() || fortran_runtime_has(call->caller))
    return;
  call_make(call, 0);
  const struct iovec whole = {call_pointer(call, 1), call->result};
  const struct iovec *part = *form_of(call) == 'v' ? call_pointer(call, 1) : &whole;
  for (size_t left = call->result, length; (ssize_t)left > 0; left -= length, part++) {
    length = part->iov_len < left ? part->iov_len : left;
    if (length)
      text_note_flushed(call_int(call, 0), (struct string){part->iov_base, length, 0});
  }
}

// With its va_list form, and both as _FORTIFY_SOURCE has them, where the format comes later.
#define PRINTS(name, sink, index, checked_index, width)                                            \
  {name, print_serve, sink index "-" width}, {"v" name, print_serve, sink index "v" width},        \
      {"__" name "_chk", print_serve, sink checked_index "-" width}, {                             \
    "__v" name "_chk", print_serve, sink checked_index "v" width                                   \
  }

static const struct way ways[] = {
    PRINTS("printf", "1", "0", "1", "-"),
    PRINTS("wprintf", "1", "0", "1", "w"),
    PRINTS("fprintf", "F", "1", "2", "-"),
    PRINTS("fwprintf", "F", "1", "2", "w"),
    PRINTS("dprintf", "D", "1", "2", "-"),
    PRINTS("sprintf", "s", "1", "3", "-"),
    PRINTS("snprintf", "n", "2", "4", "-"),
    PRINTS("swprintf", "m", "2", "4", "w"),
    PRINTS("asprintf", "a", "1", "2", "-"),
    {"warn warnx", print_serve, "20--"},
    {"vwarn vwarnx", print_serve, "20v-"},
    {"err errx", print_serve, "21--"},
    {"verr verrx", print_serve, "21v-"},
    {"error", print_serve, "22--"},
    {"error_at_line", print_serve, "24--"},
    PRINTS("syslog", "L", "1", "2", "-"),
    {"strfromf strfromf32", number_serve, "fn"},
    {"strfromd strfromf64 strfromf32x", number_serve, "dn"},
    {"strfroml strfromf64x", number_serve, "en"},
    {"strfromf128", number_serve, "qn"},
    {"gcvt", number_serve, "ds"},
    {"qgcvt", number_serve, "es"},
    {"puts", put_serve, "1"},
    {"fputs fputs_unlocked", put_serve, "F"},
    {"fwrite fwrite_unlocked", fwrite_serve, ""},
    {"write pwrite pwrite64", write_serve, "-"},
    {"writev", write_serve, "v"},
};

static void printing_start(const struct provider *provider) {
  (void)provider;
  texts_start();
}

const struct family family_printing = {
    .marks = C_LIBRARY_MARKS, .start = printing_start, FAMILY_WAYS(ways)};
