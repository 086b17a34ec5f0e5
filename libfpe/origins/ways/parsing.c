// The C library's functions that read numbers from text.
#include "libfpe/origins/ways/formats.h"
#include "libfpe/origins/ways/passage.h"
#include "libfpe/origins/ways/ways.h"

void conversion_serve(struct call *call) {
  const enum fpe_float_type type = float_type_of(*form_of(call));
  call->gives_long_double = type == FPE_TYPE_EXTENDED;
  call_make(call, 0);
  passage_take_one((struct passage){.kind = PASSAGE_PARSED}, type, call->float_result);
}

// The form: 's' for a string, 'F' for a FILE or '0' for standard input; then 'v' for a va_list, 'w'
// for wide characters, and 'o' for C89's rules.
static void scan_serve(struct call *call) {
  const char *form = form_of(call);
  const size_t format_index = *form != '0';
  const bool is_va_list = form[1] == 'v';
  struct format format;
  if (!scan_format_read(call_pointer(call, format_index), form[2] == 'w', form[3] == 'o',
                        &format) ||
      !format.has_numbers)
    return;
  struct argument_list list = call_rest(call, format_index + 1, is_va_list);
  call_make(call, is_va_list ? 0 : call_stack_words(format_index + 1 + format.count));
  const struct passage passage = {PASSAGE_PARSED,
                                  *form == 'F'   ? stream_describe
                                  : *form == '0' ? descriptor_describe
                                                 : NULL,
                                  *form == 'F' ? call_pointer(call, 0) : &(int){STDIN_FILENO}};
  for (size_t i = 0; i < format.count; i++) {
    const struct format_argument *argument = &format.arguments[i];
    void *const *place = argument_take(&list, ARGUMENT_WORD);
    if (argument->role == ROLE_NUMBER && argument->assignment < (int)call->result)
      passage_take_one(passage, argument->type, *place);
  }
}

#define CONVERSIONS(type)                                                                          \
  " strto" type " strto" type "_l __strto" type "_l __strto" type "_internal"                      \
  " wcsto" type " wcsto" type "_l __wcsto" type "_l __wcsto" type "_internal"
#define SCANS(name, form)                                                                          \
  {name, scan_serve, form "o"}, {                                                                  \
    "__isoc99_" name " __isoc23_" name, scan_serve, form "-"                                       \
  }

static const struct way ways[] = {
    {CONVERSIONS("f") CONVERSIONS("f32"), conversion_serve, "f"},
    {CONVERSIONS("d") CONVERSIONS("f64") CONVERSIONS("f32x") " atof", conversion_serve, "d"},
    {CONVERSIONS("ld") CONVERSIONS("f64x"), conversion_serve, "e"},
    {CONVERSIONS("f128") " strtoflt128", conversion_serve, "q"},
    SCANS("scanf", "0--"),
    SCANS("vscanf", "0v-"),
    SCANS("wscanf", "0-w"),
    SCANS("vwscanf", "0vw"),
    SCANS("fscanf", "F--"),
    SCANS("vfscanf", "Fv-"),
    SCANS("fwscanf", "F-w"),
    SCANS("vfwscanf", "Fvw"),
    SCANS("sscanf", "s--"),
    SCANS("vsscanf", "sv-"),
    SCANS("swscanf", "s-w"),
    SCANS("vswscanf", "svw"),
};

const struct family family_parsing = {.marks = C_LIBRARY_MARKS, FAMILY_WAYS(ways)};
