#include "matrix_elements/fpe-me/umami/description.h"

#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/umami/topology.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct writer {
  FILE *out;
  const fpe_me_model *model;
  const family *family;
  const fpe_me_info *info; /* the first flavour's */
  /* [diagram][flavour]: its number in that flavour, from 1, or 0. */
  size_t *own_diagrams;
  LIST(int32_t) particles; /* on any line, each once */
  pool *pool;
} writer;

static const char *comma(size_t index) {
  return index ? ", " : "";
}

static void integers_write(const writer *w, const int32_t *numbers, int count) {
  fputc('[', w->out);
  for (int i = 0; i < count; i++)
    fprintf(w->out, "%s%d", comma(i), numbers[i]);
  fputc(']', w->out);
}

static void text_write(const writer *w, const char *text) {
  fputc('"', w->out);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++)
    fprintf(w->out, *c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
  fputc('"', w->out);
}

static void particle_note(writer *w, int32_t pdg) {
  for (size_t i = 0; i < w->particles.count; i++)
    if (w->particles.items[i] == pdg)
      return;
  LIST_ADD(w->pool, w->particles, pdg);
}

/* ---- Channels ---- */

static void line_write(const writer *w, int line, size_t index) {
  const int legs = w->info->legs, incoming = w->info->incoming;
  fprintf(w->out, "%s\"%c%d\"", comma(index),
          line >= legs       ? 'p'
          : line >= incoming ? 'o'
                             : 'i',
          line >= legs       ? line - legs
          : line >= incoming ? line - incoming
                             : line);
}

/* A propagator is written as the particle that decays into its legs. */
static void tree_write(writer *w, const family_diagram *d) {
  const int legs = w->info->legs;
  int32_t codes[FPE_ME_MAX_LEGS], on_shell[FPE_ME_MAX_LEGS];
  int on_shell_count = 0;
  for (int i = 0; i < d->count; i++) {
    particle_note(w, codes[i] = particle_conjugate(w->model, d->propagators[i].pdg));
    for (int decay = 0; decay < legs; decay++)
      if (w->info->decay_legs[decay] == d->propagators[i].legs)
        on_shell[on_shell_count++] = i;
  }
  fputs("\"propagators\": ", w->out);
  integers_write(w, codes, d->count);
  fputs(", \"on_shell_propagators\": ", w->out);
  integers_write(w, on_shell, on_shell_count);
  fputs(", \"vertices\": [", w->out);
  for (int vertex = 0; vertex <= d->count; vertex++) {
    const vertex_lines v = diagram_vertex(d, legs, vertex);
    fprintf(w->out, "%s[", comma(vertex));
    for (int i = 0; i < v.count; i++)
      line_write(w, v.lines[v.count - 1 - i], i);
    line_write(w, vertex < d->count ? legs + vertex : 0, 1);
    fputc(']', w->out);
  }
  fputc(']', w->out);
}

/* The flavours that have a diagram, and the flows that it allows in any of them. */
static void uses_write(const writer *w, size_t diagram) {
  const family *f = w->family;
  bool *is_allowed = pool_take(w->pool, f->flows.count, sizeof *is_allowed);
  fputs("\"active_flavors\": [", w->out);
  for (size_t i = 0, written = 0; i < f->flavour_count; i++) {
    const size_t own = w->own_diagrams[diagram * f->flavour_count + i];
    if (!own)
      continue;
    fprintf(w->out, "%s%zu", comma(written++), i);
    const fpe_me_numbering *n = &flavour_info(&f->flavours[i])->numbering;
    for (size_t flow = 0; flow < n->flow_count; flow++)
      if (!n->channel_count || n->allowed_flows[(own - 1) * n->flow_count + flow])
        is_allowed[f->flavours[i].flows[flow]] = true;
  }
  fputs("], \"active_colors\": [", w->out);
  for (size_t flow = 0, written = 0; flow < f->flows.count; flow++)
    if (is_allowed[flow])
      fprintf(w->out, "%s%zu", comma(written++), flow);
  fputc(']', w->out);
  pool_return(w->pool, is_allowed);
}

static void diagram_write(const writer *w, const shape *first, const shape *own) {
  int32_t permutation[FPE_ME_MAX_LEGS];
  for (int i = 0; i < w->info->legs; i++)
    permutation[own->places[i]] = first->places[i];
  fprintf(w->out, "%s\n    {\"diagram\": %zu, \"permutation\": ", own == first ? "" : ",",
          own->diagram);
  integers_write(w, permutation, w->info->legs);
  fputs(", ", w->out);
  uses_write(w, own->diagram);
  fputc('}', w->out);
}

static void channels_write(writer *w) {
  const family *f = w->family;
  w->own_diagrams = pool_take(w->pool, f->diagrams.count * f->flavour_count, sizeof(size_t));
  for (size_t i = 0; i < f->flavour_count; i++)
    for (size_t own = 0; own < f->flavours[i].diagram_count; own++)
      w->own_diagrams[(size_t)f->flavours[i].diagrams[own] * f->flavour_count + i] = own + 1;
  shape *shapes = shapes_find(w->model, f);
  fputs("  \"channels\": [", w->out);
  for (const shape *each = shapes, *end = shapes + f->diagrams.count; each < end;) {
    fprintf(w->out, "%s\n   {", each == shapes ? "" : ",");
    tree_write(w, &f->diagrams.items[each->diagram]);
    fputs(", \"diagrams\": [", w->out);
    for (const shape *first = each; each < end && each->hash == first->hash; each++)
      diagram_write(w, first, each);
    fputs("]}", w->out);
  }
  fputs("],\n", w->out);
  free(shapes);
}

/* ---- Tables ---- */

static void flavours_write(writer *w, const fpe_me_subprocess *subprocesses) {
  fputs("  \"flavors\": [", w->out);
  for (size_t i = 0; i < w->family->flavour_count; i++) {
    const fpe_me_subprocess *each = &subprocesses[i];
    fprintf(w->out, "%s\n   {\"index\": %zu, \"options\": [", i ? "," : "", i);
    integers_write(w, each->pdg, each->legs);
    fprintf(w->out, "], \"mirror\": %s, \"process\": ", each->has_mirror ? "true" : "false");
    text_write(w, each->text);
    fputc('}', w->out);
    for (int leg = 0; leg < each->legs; leg++)
      particle_note(w, each->pdg[leg]);
  }
  fputs("],\n", w->out);
}

static void numbering_write(const writer *w) {
  const int legs = w->info->legs;
  fputs("  \"color_flows\": [", w->out);
  for (size_t flow = 0; flow < w->family->flows.count; flow++) {
    fprintf(w->out, "%s\n   [", flow ? "," : "");
    for (size_t leg = 0; leg < (size_t)legs; leg++) {
      fputs(comma(leg), w->out);
      integers_write(w, w->family->flows.items[flow] + 2 * leg, 2);
    }
    fputc(']', w->out);
  }
  fputs("],\n  \"helicities\": [", w->out);
  for (size_t row = 0; row < w->info->numbering.helicity_count; row++) {
    fprintf(w->out, "%s\n   [", row ? "," : "");
    for (int leg = 0; leg < legs; leg++)
      fprintf(w->out, "%s%d", comma(leg), w->info->numbering.helicities[row * legs + leg]);
    fputc(']', w->out);
  }
  fputs("],\n", w->out);
}

/* By PDG code: each particle's value in a block of the card, or without a block its colour. */
static void particles_write(const writer *w, const char *key, const char *block) {
  fprintf(w->out, "  \"%s\": {", key);
  for (size_t i = 0; i < w->particles.count; i++) {
    const int32_t pdg = w->particles.items[i];
    double value = fpe_me_model_particle_colour(w->model, pdg);
    fpe_me_error error;
    if (block)
      succeed(fpe_me_model_get(w->model, block, abs(pdg), &value, &error), &error);
    fprintf(w->out, "%s\"%d\": %.17g", comma(i), pdg, block && value < 0 ? -value : value);
  }
  fputs("},\n", w->out);
}

typedef struct entry {
  writer writer;
  const library *library;
} entry;

static void entry_write(pool *p, void *argument) {
  writer *w = &((entry *)argument)->writer;
  const library *self = ((entry *)argument)->library;
  w->pool = p;
  fprintf(w->out, " {\"me_path\": \"%s\", \"process_id\": %d,\n  \"incoming\": ", self->name,
          self->subprocesses->number);
  integers_write(w, w->info->pdg, w->info->incoming);
  fputs(", \"outgoing\": ", w->out);
  integers_write(w, w->info->pdg + w->info->incoming, w->info->legs - w->info->incoming);
  fputs(",\n", w->out);
  flavours_write(w, self->subprocesses);
  channels_write(w);
  numbering_write(w);
  particles_write(w, "pdg_color_types", NULL);
  particles_write(w, "masses", "mass");
  particles_write(w, "widths", "decay");
  fprintf(w->out, "  \"alpha_s\": %.15g, \"diagram_count\": %zu}",
          w->info->default_gs * w->info->default_gs / (4 * M_PI), w->family->diagrams.count);
}

void description_write(FILE *out, const fpe_me_model *model, const library *self) {
  entry e = {{out, model, &self->family, .info = flavour_info(self->family.flavours)}, self};
  fpe_me_error error;
  succeed(pool_run(entry_write, &e, &error), &error);
}

void card_write(FILE *out, const fpe_me_model *model) {
  fputs("# The model's free parameters, as fpe-me umami found them.\n", out);
  fpe_me_parameter head, each;
  for (size_t first = 0; fpe_me_model_parameter(model, first, &head); first++) {
    const bool is_width = strcmp(head.block, "decay") == 0;
    for (size_t i = 0; fpe_me_model_parameter(model, i, &each); i++) {
      if (strcmp(each.block, head.block) != 0)
        continue;
      if (i < first) /* the block is written already */
        break;
      if (i == first && !is_width)
        fprintf(out, "BLOCK %s\n", head.block);
      fputs(is_width ? "DECAY" : " ", out);
      for (int k = 0; k < each.index_count; k++)
        fprintf(out, " %d", each.indices[k]);
      char digits[32]; /* as few as give the number back */
      snprintf(digits, sizeof digits, "%.15g", each.value);
      fprintf(out, " %.*g # %s\n", strtod(digits, NULL) == each.value ? 15 : 17, each.value,
              each.name);
    }
  }
}
