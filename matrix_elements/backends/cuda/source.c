#include "matrix_elements/backends/cuda/source.h"

#include "matrix_elements/backends/cuda/statements.h"
#include "matrix_elements/plan/graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "embedded.h" /* common_source and tiled_source, made by CMakeLists.txt */

typedef struct text {
  FILE *stream;
  char *bytes;
  size_t size;
} text;

static bool text_start(text *t, fpe_me_precision precision, const char *variant) {
  static const char *const names[] = {"DOUBLE", "MIXED", "FLOAT"};
  t->stream = open_memstream(&t->bytes, &t->size);
  if (t->stream)
    fprintf(t->stream, "#define KERNEL_%s\n#define KERNEL_%s\n", names[precision], variant);
  return t->stream;
}

static char *text_finish(text *t) {
  bool failed = ferror(t->stream);
  if (fclose(t->stream) == 0 && !failed)
    return t->bytes;
  free(t->bytes);
  return NULL;
}

/* The compiler unrolls a loop over a number that it knows. */
static void count_write(FILE *out, const layout *l, const char *name, int count) {
  const int most_unrolled = l->overflow_slots ? 24 : 128; /* since wide addresses would spill */
  if (count <= most_unrolled)
    fprintf(out, ", %d", count);
  else
    fprintf(out, ", arguments->shape.%s", name);
}

char *source_tiled(fpe_me_precision precision, const routine_book *book, const layout *l,
                   gpu_shape sizes) {
  text t;
  if (!text_start(&t, precision, l->overflow_slots ? "OVERFLOWS" : "ALL_SHARED"))
    return NULL;
  fprintf(t.stream, "#define SHAPE {%d, %d", sizes.legs, sizes.incoming);
  count_write(t.stream, l, "helicities", sizes.helicities);
  count_write(t.stream, l, "flows", sizes.flows);
  count_write(t.stream, l, "channels", sizes.channels);
  fprintf(t.stream, "}\nenum { EVENT_SHIFT = %u, BLOCK_THREADS = %u, BLOCKS = %u };\n%s%s",
          l->event_shift, l->threads, l->blocks, (const char *)common_source,
          (const char *)tiled_source);
  routines_write(t.stream, book);
  return text_finish(&t);
}

/* ---- The straight kernel ---- */

typedef struct pointer_text {
  char text[32];
} pointer_text;

static pointer_text pointer_to(place at, unsigned offset) {
  pointer_text p;
  snprintf(p.text, sizeof p.text, "b%d + %u", at.buffer, at.offset + offset);
  return p;
}

#define AT(place, offset) pointer_to(place, offset).text

/* Exact, and with no decimal point for a locale to change. */
static void coefficient_write(FILE *out, const task_term *x) {
  int exponent;
  double fraction = __builtin_frexp(x->term.coefficient.wide, &exponent);
  fprintf(out, "(real)(%lldLL * 0x1p%d)", (long long)(fraction * 0x1p53), exponent - 53);
}

static void term_write(FILE *out, const statement *p) {
  const task_term *x = p->term;
  const kernel_traits *traits = kernel_traits_of(x->term.kernel);
  fprintf(out, "%s((kernel)%d, %u, %s, ", x->term.a_step ? "product_add" : "sum_add",
          x->term.kernel, x->term.a_step ? traits->a_slots : traits->out_slots, AT(p->out, 0));
  coefficient_write(out, x);
  fprintf(out, ", %s, %s", AT(p->a, 0), AT(p->b, 0));
  if (x->term.a_step)
    fprintf(out, ", %s, %s", AT(x->operands[2], 0), AT(x->operands[3], 0));
  fputs(");\n", out);
}

static void statement_write(FILE *out, const task_graph *g, const statement *p) {
  const task *t = p->task;
  const task_term *x = p->term;
  const unsigned item = p->item;
  switch (t->kernel) {
  case KERNEL_ZERO:
    term_write(out, p);
    break;
  case KERNEL_ROTATE:
    fputs("{ const int offsets[] = {", out);
    for (unsigned k = 0; k < x->term.c; k++)
      fprintf(out, "%d, ", g->indices.items[x->term.d + k]);
    fprintf(out, "}; rotate_corners(%s, offsets, %u); }\n",
            AT(t->out, g->indices.items[x->term.table + item]), x->term.c);
    break;
  case KERNEL_MIX:
    fputs("{ real *const rows[] = {", out);
    for (size_t i = 0; i < 2 * t->terms.count; i++)
      fprintf(out, "%s, ", AT(x[i % t->terms.count].operands[i / t->terms.count], 0));
    fprintf(out, "}; mix_columns((const real *const *)rows, rows + %zu, %zu, %u, 1); }\n",
            t->terms.count, t->terms.count, item);
    break;
  case KERNEL_SQUARE:
    fprintf(out, "square_columns(&arguments, %s, %s, %u, %u, %u, %u, 1);\n", AT(t->out, 0),
            AT(x->operands[0], 0), x->term.table, x->term.c, x->term.d, item);
    break;
  case KERNEL_COLLECT:
    fprintf(out, "*(%s) = colour_constant(&arguments, %u) * (",
            AT(t->out, g->indices.items[x->term.table + item]), x->term.d + item);
    for (size_t i = 0; i < t->terms.count; i++)
      fprintf(out, "%scollect_part(%s, %u)", i ? " + " : "", AT(x[i].operands[0], 0), item);
    fputs(");\n", out);
    break;
  default:
    fprintf(out, "header.trouble |= state_write((kernel)%d, %u, &arguments, %s, ", t->kernel,
            kernel_traits_of(t->kernel)->out_slots, AT(t->out, 0));
    coefficient_write(out, x);
    fprintf(out, ", %s, b0, %u);\n", AT(x->operands[0], 0), x->term.c);
  }
}

char *source_straight(fpe_me_precision precision, const task_graph *g, gpu_shape sizes) {
  const statement_list statements =
      statements_order(g); /* which may leave, so before the text is open */
  text t;
  if (!text_start(&t, precision, "STRAIGHT"))
    return NULL;
  fprintf(t.stream,
          "%s#line 1 \"straight kernel\"\n"
          "KERNEL_ENTRY(STRAIGHT_THREADS, 1) {\n"
          "const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;\n"
          "if (index >= events_count(&arguments))\n"
          "  return;\n"
          "const unsigned event = events_pick(&arguments, index);\n"
          "const gpu_shape shape = {%d, %d, %d, %d, %d};\n",
          (const char *)common_source, sizes.legs, sizes.incoming, sizes.helicities, sizes.flows,
          sizes.channels);
  for (size_t i = 0; i < g->buffer_sizes.count; i++)
    fprintf(t.stream, "real b%zu[%u];\n", i, g->buffer_sizes.items[i]);
  fputs("gpu_header header = event_load(&arguments, shape, event, b0);\n", t.stream);
  for (const task *x = g->tasks.items; x != g->tasks.items + g->tasks.count; x++)
    if (x->kernel == KERNEL_ZERO)
      fprintf(t.stream, "cell_clear(%s, %u);\n", AT(x->out, 0), x->items * x->width);
  for (size_t i = 0; i < statements.count; i++)
    statement_write(t.stream, g, &statements.items[i]);
  fprintf(t.stream, "event_finish(&arguments, shape, event, header, %s, %s, %s);\n}\n",
          AT(g->helicity_weights, 0), AT(g->flow_weights, 0), AT(g->channel_weights, 0));
  return text_finish(&t);
}
