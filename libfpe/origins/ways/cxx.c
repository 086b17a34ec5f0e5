// The C++ libraries. What is not here goes through the C library, as all of libc++'s streams do.
#include "libfpe/origins/ways/texts.h"
#include "libfpe/origins/ways/ways.h"

#include <string.h>

// Offsets in std::basic_ios, and words before the functions in a vtable.
enum { IOS_STATE = 32, IOS_BUFFER = 232, VTABLE_BASE_OFFSET = -3, VTABLE_TYPE = -1 };

// std::cout's buffer is a stdio_sync_filebuf, which has the FILE after a basic_streambuf.
enum { SYNCED_BUFFER_FILE = 64, FILE_BUFFER_FILE = 104 };

// The FILE that a stream in a good state writes to, or NULL.
static const void *stream_file(const char *stream) {
  const char *ios = stream + (*(const ptrdiff_t *const *)stream)[VTABLE_BASE_OFFSET];
  const char *buffer = *(const char *const *)(ios + IOS_BUFFER);
  if (!buffer || *(const int *)(ios + IOS_STATE))
    return NULL;
  const char *const *type = (*(void *const *const *)buffer)[VTABLE_TYPE];
  const char *name = type ? type[1] : "";
  if (string_starts_with(name, "N9__gnu_cxx18stdio_sync_filebufI"))
    return *(const void *const *)(buffer + SYNCED_BUFFER_FILE);
  if (string_starts_with(name, "St13basic_filebufI") ||
      string_starts_with(name, "N9__gnu_cxx13stdio_filebufI"))
    return *(const void *const *)(buffer + FILE_BUFFER_FILE);
  return NULL;
}

// A stream formats with vsnprintf(), which finds the numbers that go to any other kind of buffer.
static void insert_serve(struct call *call) {
  const enum fpe_float_type type = float_type_of(*form_of(call));
  const void *number = call_float(call, type == FPE_TYPE_EXTENDED);
  const void *file = number_is_finite(type, number) ? NULL : stream_file(call_pointer(call, 0));
  if (file) {
    passage_take_one((struct passage){PASSAGE_PRINTED, stream_describe, file}, type, number);
    text_expect_reported();
  }
}

// Both return a pointer, and an error that is 0 for none.
static void to_chars_serve(struct call *call) {
  const enum fpe_float_type type = float_type_of(*form_of(call));
  const void *number = call_float(call, type == FPE_TYPE_EXTENDED);
  if (number_is_finite(type, number))
    return;
  call_make_alone(call, type == FPE_TYPE_EXTENDED ? 2 : 0);
  if (!(int)call->second_result)
    text_note_formatted(
        type, number, 1,
        &(struct string){call_pointer(call, 0), call->result - call->integers[0], 0}, false);
}

static void from_chars_serve(struct call *call) {
  call_make_alone(call, 0);
  if (!(int)call->second_result)
    passage_take_one((struct passage){.kind = PASSAGE_PARSED}, float_type_of(*form_of(call)),
                     call_pointer(call, 2));
}

// The mangled names have the letters of our forms.
#define INSERTS(type)                                                                              \
  {                                                                                                \
    "_ZNSo9_M_insertI" type "EERSoT_ _ZNSt13basic_ostreamIwSt11char_traitsIwEE9_M_insertI" type    \
    "EERS2_T_",                                                                                    \
        insert_serve, type                                                                         \
  }
#define CHARS(type)                                                                                \
  {"_ZSt8to_charsPcS_" type " _ZSt8to_charsPcS_" type "St12chars_format _ZSt8to_charsPcS_" type    \
   "St12chars_formati _ZNSt3__18to_charsEPcS0_" type " _ZNSt3__18to_charsEPcS0_" type              \
   "NS_12chars_formatE _ZNSt3__18to_charsEPcS0_" type "NS_12chars_formatEi",                       \
   to_chars_serve, type},                                                                          \
  {                                                                                                \
    "_ZSt10from_charsPKcS0_R" type "St12chars_format", from_chars_serve, type                      \
  }

static const struct way ways[] = {INSERTS("d"), INSERTS("e"), CHARS("f"), CHARS("d"), CHARS("e")};

const struct family family_cxx = {.marks = "_ZNSo9_M_insertIdEERSoT_ _ZNSt3__18to_charsEPcS0_d",
                                  FAMILY_WAYS(ways)};
