// CPython and numpy. Neither reads nor prints a NaN through the C library, and the interpreter
// calls its own functions directly. So the slots and methods of the types are replaced.
#include "libfpe/origins/ways/texts.h"
#include "libfpe/origins/ways/ways.h"

#include <errno.h>
#include <string.h>

struct object {
  ssize_t references;
  struct type *type;
  char value[];
};

struct method {
  const char *name;
  void *function;
  int flags;
  const char *doc;
};

struct type {
  void *head[3];
  const char *name;
  ssize_t size;
  void *unused_5[6], *repr;
  struct {
    void *unused[3], *remainder;
  } * as_number;
  void *unused_13[4], *str, *unused_18[3];
  unsigned long flags;
  void *unused_22[7];
  struct method *methods;
  void *unused_30[9], *new, *unused_40[10], *vectorcall; // the last from version 3.8 on
};

struct view {
  char *first;
  struct object *owner;
  ssize_t length, item_size;
  int is_read_only, rank;
  const char *format;
  const ssize_t *shape, *strides, *suboffsets;
  void *internal;
};

enum { FLAG_TUPLE = 1 << 26, FLAG_BYTES = 1 << 27, FLAG_STRING = 1 << 28, FLAG_DICT = 1 << 29 };
enum { METHOD_TAKES_TUPLE_AND_DICT = 3, METHOD_TAKES_ONE = 8, VIEW_WITH_FORMAT_AND_STRIDES = 0x1c };

struct python {
  struct type *float_type, *complex_type, *string_type;
  int (*is_subtype)(const struct type *, const struct type *);
  ssize_t (*tuple_size)(const struct object *);
  struct object *(*tuple_item)(const struct object *, ssize_t);
  int (*dict_next)(const struct object *, ssize_t *, struct object **, struct object **);
  int (*view_open)(const struct object *, struct view *, int);
  void (*view_close)(struct view *);
  void (*error_clear)(void);
  const char *(*string_text)(const struct object *, ssize_t *);
  struct object *(*system_object)(const char *);
  int (*descriptor_of)(const struct object *);
  const void *has_vectorcall;
};

static const struct python *python_of(const struct call *call) {
  return (const void *)route_of(call)->provider->helpers;
}

static void slot_follow(void **slot, const struct way *way, const struct provider *provider) {
  *slot = way_enter(way, provider, *slot);
}

static struct method *method_find(const struct type *type, const char *name) {
  for (struct method *method = type->methods; method && method->name; method++)
    if (strcmp(method->name, name) == 0)
      return method;
  return NULL;
}

// A text file's write(). Its buffer may be flushed much later, with the words of many statements.
static void write_serve(struct call *call) {
  const struct python *python = python_of(call);
  const struct object *argument = call_pointer(call, 1);
  if (!(argument->type->flags & FLAG_STRING))
    return;
  ssize_t length = 0;
  const char *start = python->string_text(argument, &length);
  const struct string text = {start, (size_t)length, 0};
  struct string searched = text;
  if (start && !string_next_word(&searched, &(bool){false}))
    return;
  const int error = errno, fd = start ? python->descriptor_of(call_pointer(call, 0)) : -1;
  if (fd < 0)
    python->error_clear();
  else
    text_note_buffered(fd, text);
  errno = error;
}

// That type has no symbol. It is found from standard output, by calls that hold the global lock.
static void writes_follow(const struct call *call) {
  static const struct way write = {"_io.TextIOWrapper", write_serve, ""};
  static bool is_settled;
  const struct object *output = is_settled ? NULL : python_of(call)->system_object("__stdout__");
  if (!output)
    return;
  is_settled = true;
  struct method *method =
      strcmp(output->type->name, write.names) == 0 ? method_find(output->type, "write") : NULL;
  if (method && method->flags == METHOD_TAKES_ONE)
    slot_follow(&method->function, &write, route_of(call)->provider);
}

// The form of each is the letter of its type, and 'c' if it is complex.
static void repr_serve(struct call *call);
static const struct way scalars[] = {
    {"numpy.float32", repr_serve, "f-"},    {"numpy.float64", repr_serve, "d-"},
    {"numpy.longdouble", repr_serve, "e-"}, {"numpy.float128", repr_serve, "e-"},
    {"numpy.complex64", repr_serve, "fc"},  {"numpy.complex128", repr_serve, "dc"}};
static const struct way float_repr = {"float", repr_serve, "d-"};
static const struct way complex_repr = {"complex", repr_serve, "dc"};

static const struct way *scalar_find(const struct type *type) {
  for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++)
    if (strcmp(type->name, scalars[i].names) == 0)
      return &scalars[i];
  return NULL;
}

static struct numbers value_of(const struct object *object, const char *form) {
  return (struct numbers){float_type_of(*form), (void *)object->value, 1, 0, form[1] == 'c'};
}

static void formatted_take(const struct numbers *numbers, void *unused) {
  (void)unused;
  passage_take(numbers, &(struct passage){.kind = PASSAGE_FORMATTED});
}

static void repr_serve(struct call *call) {
  const struct numbers value = value_of(call_pointer(call, 0), form_of(call));
  if (numbers_are_finite(&value))
    return;
  writes_follow(call);
  call_make_alone(call, 0);
  if (call->result)
    formatted_take(&value, NULL);
}

static void operand_visit(const struct python *python, const struct object *operand,
                          numbers_visitor *visit, void *data) {
  if (operand->type->flags & (FLAG_STRING | FLAG_BYTES))
    return;
  const struct way *way = python->is_subtype(operand->type, python->float_type) ? &float_repr
                          : operand->type == python->complex_type               ? &complex_repr
                          : string_starts_with(operand->type->name, "numpy.")
                              ? scalar_find(operand->type)
                              : NULL;
  if (way) {
    const struct numbers value = value_of(operand, way->form);
    visit(&value, data);
  }
}

static void operands_each(const struct python *python, const struct object *operands,
                          numbers_visitor *visit, void *data) {
  struct object *key, *value;
  if (operands->type->flags & FLAG_TUPLE)
    for (ssize_t i = 0, count = python->tuple_size(operands); i < count; i++)
      operand_visit(python, python->tuple_item(operands, i), visit, data);
  else if (operands->type->flags & FLAG_DICT)
    for (ssize_t place = 0; python->dict_next(operands, &place, &key, &value);)
      operand_visit(python, value, visit, data);
  else
    operand_visit(python, operands, visit, data);
}

// The form: the count of arguments after the string, which are those of % or of str.format().
static void interpolation_serve(struct call *call) {
  const size_t count = (size_t)(*form_of(call) - '0');
  bool has_any = false;
  for (size_t i = 1; i <= count && call_pointer(call, i); i++)
    operands_each(python_of(call), call_pointer(call, i), specials_notice, &has_any);
  if (!has_any || !(((const struct object *)call_pointer(call, 0))->type->flags & FLAG_STRING))
    return;
  writes_follow(call);
  call_make_alone(call, 0);
  for (size_t i = 1; i <= count && call_pointer(call, i) && call->result; i++)
    operands_each(python_of(call), call_pointer(call, i), formatted_take, NULL);
}

// The form: where the text is, which is 't' for a tuple, 'v' for a vector or '-' for the argument.
static void parse_serve(struct call *call) {
  const struct python *python = python_of(call);
  const char form = *form_of(call);
  const void *arguments = call_pointer(call, form != '-');
  const struct object *text = form == '-' ? arguments : NULL;
  if (form == 't' && python->tuple_size(arguments) > 0)
    text = python->tuple_item(arguments, 0);
  if (form == 'v' && (uint32_t)call->integers[2] > 0)
    text = *(const struct object *const *)arguments;
  if (!text || !(text->type->flags & (FLAG_STRING | FLAG_BYTES)))
    return;
  call_make(call, 0);
  const struct object *made = (const void *)call->result;
  if (made && !number_is_finite(FPE_TYPE_DOUBLE, made->value)) // as json does when it is imported
    writes_follow(call);
  if (made && made->references == 1)
    passage_take_one((struct passage){.kind = PASSAGE_PARSED}, FPE_TYPE_DOUBLE, made->value);
}

// numpy shows only so many at each end of a large array's axes, unless it is told otherwise.
enum { EDGE_ITEMS = 3 };

static void edges_each(const struct grid *grid, size_t rank, char *first, numbers_visitor *visit,
                       void *data) {
  if (rank == 0) {
    struct numbers element = grid->element;
    element.first = first;
    visit(&element, data);
    return;
  }
  const struct axis *axis = &grid->axes[rank - 1];
  for (size_t i = 0; i < axis->count; i++) {
    if (i == EDGE_ITEMS && axis->count > 2 * (size_t)EDGE_ITEMS)
      i = axis->count - EDGE_ITEMS;
    edges_each(grid, rank - 1, first + (ptrdiff_t)i * axis->stride, visit, data);
  }
}

static void shown_each(const struct grid *grid, bool is_summary, numbers_visitor *visit,
                       void *data) {
  if (is_summary)
    edges_each(grid, grid->rank, grid->element.first, visit, data);
  else
    grid_each(grid, visit, data);
}

static void specials_count(const struct numbers *numbers, void *count) {
  for (size_t next = 0; special_find(numbers, &next);)
    ++*(size_t *)count;
}

// If the text has other than the expected count of words, it is not known which numbers they are.
static void array_note(const struct grid *grid, struct string text) {
  const bool is_summary = memmem(text.start, text.length, "...", strlen("..."));
  size_t expected = 0, counts[2] = {0, 0};
  shown_each(grid, is_summary, specials_count, &expected);
  for (bool is_nan; string_next_word(&text, &is_nan);)
    counts[is_nan]++;
  if (expected == counts[false] + counts[true]) {
    shown_each(grid, is_summary, formatted_take, NULL);
    return;
  }
  for (int is_nan = 0; is_nan < 2; is_nan++)
    if (counts[is_nan])
      text_note_formatted(FPE_TYPE_DOUBLE, &blank_specials[is_nan], counts[is_nan], NULL, false);
}

static bool grid_find(const struct view *view, struct grid *grid) {
  const char *format = view->format + (*view->format == '=' || *view->format == '<');
  const bool is_complex = *format == 'Z';
  const char letter = format[is_complex];
  grid->element = numbers_at(view->first, NO_FLOAT_TYPE, 1);
  if (letter == 'f' || letter == 'd' || letter == 'g') // its 'e' has 16 bits
    grid->element.type = letter == 'g' ? FPE_TYPE_EXTENDED : float_type_of(letter);
  grid->element.is_complex = is_complex;
  grid->rank = (size_t)view->rank;
  for (size_t i = 0; i < grid->rank && i < MOST_AXES; i++)
    grid->axes[grid->rank - 1 - i] = (struct axis){(size_t)view->shape[i], view->strides[i]};
  return grid->element.type != NO_FLOAT_TYPE;
}

static void array_serve(struct call *call) {
  const struct python *python = python_of(call);
  struct view view;
  struct grid grid;
  if (python->view_open(call_pointer(call, 0), &view, VIEW_WITH_FORMAT_AND_STRIDES) != 0) {
    python->error_clear();
    return;
  }
  if (view.rank <= MOST_AXES && grid_find(&view, &grid)) {
    call_make_alone(call, 0);
    const struct object *made = (const void *)call->result;
    ssize_t length = 0;
    const char *text = made ? python->string_text(made, &length) : NULL;
    if (text)
      array_note(&grid, (struct string){text, (size_t)length, 0});
    else if (made)
      python->error_clear();
  }
  python->view_close(&view);
}

// A type's slots are copied into its dictionary and its subtypes when it is made ready.
static void ready_serve(struct call *call) {
  static const struct way array_repr = {"numpy.ndarray", array_serve, ""};
  struct type *type = call_pointer(call, 0);
  if (!type->name || !string_starts_with(type->name, "numpy."))
    return;
  const struct way *way = strcmp(type->name, array_repr.names) ? scalar_find(type) : &array_repr;
  if (way) {
    writes_follow(call);
    slot_follow(&type->repr, way, route_of(call)->provider);
    slot_follow(&type->str, way, route_of(call)->provider);
  }
}

static void python_start(const struct provider *provider) {
  static const struct way new = {"", parse_serve, "t"}, vectorcall = {"", parse_serve, "v"},
                          remainder = {"", interpolation_serve, "1"},
                          format = {"", interpolation_serve, "2"};
  const struct python *python = (const void *)provider->helpers;
  struct type *const numbers[] = {python->float_type, python->complex_type};
  for (size_t i = 0; i < 2; i++) {
    const struct way *way = i ? &complex_repr : &float_repr;
    struct method *method = method_find(numbers[i], "__format__");
    slot_follow(&numbers[i]->repr, way, provider);
    if (method)
      slot_follow(&method->function, way, provider);
  }
  slot_follow(&python->float_type->new, &new, provider);
  if (python->has_vectorcall)
    slot_follow(&python->float_type->vectorcall, &vectorcall, provider);
  slot_follow(&python->string_type->as_number->remainder, &remainder, provider);
  struct method *method = method_find(python->string_type, "format");
  if (method && method->flags == METHOD_TAKES_TUPLE_AND_DICT)
    slot_follow(&method->function, &format, provider);
}

// A build with no global lock, or one that traces references, has longer objects.
static bool python_is_usual(const struct provider *provider) {
  const struct type *type = ((const struct python *)provider->helpers)->float_type;
  return type->size == sizeof(struct object) + sizeof(double);
}

static const struct way ways[] = {{"PyOS_string_to_double", conversion_serve, "d"},
                                  {"PyFloat_FromString", parse_serve, "-"},
                                  {"PyType_Ready", ready_serve, ""}};

const struct family family_python = {
    .marks = "PyOS_string_to_double",
    .helpers =
        "PyFloat_Type PyComplex_Type PyUnicode_Type PyType_IsSubtype PyTuple_Size "
        "PyTuple_GetItem PyDict_Next PyObject_GetBuffer PyBuffer_Release PyErr_Clear "
        "PyUnicode_AsUTF8AndSize PySys_GetObject PyObject_AsFileDescriptor ?PyVectorcall_Call",
    .is_known = python_is_usual,
    .start = python_start,
    FAMILY_WAYS(ways)};
