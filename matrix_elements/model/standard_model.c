/* MadGraph's default Standard Model: unitary gauge, no quark mixing, and masses for b, t and tau
 * alone among the fermions. The covariant derivative is d - i g A. */
#include "matrix_elements/base/error.h"
#include "matrix_elements/model/model.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum { AEWM1, GF, AS, MB, MT, MTA, MZ, MH, YMB, YMT, YMTAU, WT, WZ, WW, WH, PARAMETER_COUNT };

enum { NO_PARAMETER = -1 };

static const parameter defaults[PARAMETER_COUNT] = {
    [AEWM1] = {"aEWM1", "sminputs", 1, POSITIVE, 132.507, 1, 1e12},
    [GF] = {"Gf", "sminputs", 2, POSITIVE, 1.16639e-5, 1e-14, 1},
    [AS] = {"aS", "sminputs", 3, NOT_NEGATIVE, 0.118, 1e-12, 100},
    [MB] = {"MB", "mass", 5, NOT_NEGATIVE, 4.7, 1e-6, 1e6},
    [MT] = {"MT", "mass", 6, NOT_NEGATIVE, 173, 1e-6, 1e6},
    [MTA] = {"MTA", "mass", 15, NOT_NEGATIVE, 1.777, 1e-6, 1e6},
    [MZ] = {"MZ", "mass", 23, POSITIVE, 91.188, 1e-3, 1e6},
    [MH] = {"MH", "mass", 25, NOT_NEGATIVE, 125, 1e-6, 1e6},
    [YMB] = {"ymb", "yukawa", 5, ANY_SIGN, 4.7, 1e-6, 1e6},
    [YMT] = {"ymt", "yukawa", 6, ANY_SIGN, 173, 1e-6, 1e6},
    [YMTAU] = {"ymtau", "yukawa", 15, ANY_SIGN, 1.777, 1e-6, 1e6},
    [WT] = {"WT", "decay", 6, NOT_NEGATIVE, 1.4915, 1e-30, 1e6},
    [WZ] = {"WZ", "decay", 23, NOT_NEGATIVE, 2.441404, 1e-30, 1e6},
    [WW] = {"WW", "decay", 24, NOT_NEGATIVE, 2.0476, 1e-30, 1e6},
    [WH] = {"WH", "decay", 25, NOT_NEGATIVE, 6.382339e-3, 1e-30, 1e6},
};

/* Weak doublets, the upper member first. */
static const struct fermion {
  const char *name, *antiname;
  int pdg;
  int charge_thirds;
  representation colour;
  int mass, width, yukawa;
} fermions[] = {
    {"u", "u~", 2, 2, TRIPLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"d", "d~", 1, -1, TRIPLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"c", "c~", 4, 2, TRIPLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"s", "s~", 3, -1, TRIPLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"t", "t~", 6, 2, TRIPLET, MT, WT, YMT},
    {"b", "b~", 5, -1, TRIPLET, MB, NO_PARAMETER, YMB},
    {"ve", "ve~", 12, 0, SINGLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"e-", "e+", 11, -3, SINGLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"vm", "vm~", 14, 0, SINGLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"mu-", "mu+", 13, -3, SINGLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"vt", "vt~", 16, 0, SINGLET, NO_PARAMETER, NO_PARAMETER, NO_PARAMETER},
    {"ta-", "ta+", 15, -3, SINGLET, MTA, NO_PARAMETER, YMTAU},
};

enum { FERMION_COUNT = sizeof fermions / sizeof *fermions };

/* Particle indices. Fermion i follows at FIRST_FERMION + 2 i, and then its antiparticle. */
enum { G, G_TRACE, A, Z, WP, WM, H, FIRST_FERMION };

typedef struct electroweak {
  double mw, sw, cw; /* W mass; sine and cosine of the weak angle */
  double e, g, vev;
} electroweak;

void standard_model_start(fpe_me_model *model) {
  static const coupling_order orders[] = {{"QCD", 1, 0}, {"QED", 2, 0}};
  model->orders = orders;
  model->order_count = 2;
  model->particles = model->standard_particles;
  model->vertices = model->standard_vertices;
  model->parameter_count = PARAMETER_COUNT;
  memcpy(model->parameters, defaults, sizeof defaults);
}

static double value_of(const fpe_me_model *model, int index) {
  return index == NO_PARAMETER ? 0 : model->parameters[index].value;
}

static void fill_particles(fpe_me_model *model, double mw) {
  const particle bosons[FIRST_FERMION] = {
      [G] = {.name = "g", 21, G, SPIN_VECTOR, OCTET, 0, 0},
      [G_TRACE] = {.name = NULL, 21, G_TRACE, SPIN_VECTOR, SINGLET, .is_gluon_trace = true},
      [A] = {.name = "a", 22, A, SPIN_VECTOR, SINGLET, 0, 0},
      [Z] = {.name = "z", 23, Z, SPIN_VECTOR, SINGLET, value_of(model, MZ), value_of(model, WZ)},
      [WP] = {.name = "w+", 24, WM, SPIN_VECTOR, SINGLET, mw, value_of(model, WW)},
      [WM] = {.name = "w-", -24, WP, SPIN_VECTOR, SINGLET, mw, value_of(model, WW)},
      [H] = {.name = "h", 25, H, SPIN_SCALAR, SINGLET, value_of(model, MH), value_of(model, WH)},
  };
  memcpy(model->particles, bosons, sizeof bosons);
  int n = FIRST_FERMION;
  for (const struct fermion *f = fermions; f < fermions + FERMION_COUNT; f++, n += 2) {
    double mass = value_of(model, f->mass), width = value_of(model, f->width);
    particle *pair = &model->particles[n];
    pair[0] = (particle){.name = f->name, f->pdg, n + 1, SPIN_FERMION, f->colour, mass, width};
    pair[1] = (particle){.name = f->antiname, -f->pdg, n, SPIN_FERMION, f->colour, mass, width};
    pair[1].is_antitriplet = f->colour == TRIPLET;
  }
  model->particle_count = n;
}

static void add_vertex(fpe_me_model *model, vertex v) {
  assert(model->vertex_count < STANDARD_VERTICES);
  model->vertices[model->vertex_count++] = v;
}

/* Leaves out those that have no coupling, such as a neutrino's to the photon. */
static void add_vertices(fpe_me_model *model, const vertex *vertices, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (vertices[i].left != 0 || vertices[i].right != 0)
      add_vertex(model, vertices[i]);
}

/* A vertex that vanishes with a parameter exists all the same, unless that one is restricted. */
static void add_optional_vertex(fpe_me_model *model, int index, vertex v) {
  if (index != NO_PARAMETER && !model->is_restricted[index])
    add_vertex(model, v);
}

static void add_boson_vertices(fpe_me_model *model, const electroweak *ew) {
  double g2 = ew->g * ew->g, gz2 = g2 / (ew->cw * ew->cw), v = ew->vev;
  double lambda = value_of(model, MH) * value_of(model, MH) / (2 * v * v);
  const vertex vertices[] = {
      {.lorentz = LORENTZ_TRIPLE, 3, {G, G, G}, 1, 0, -1.0 / 3, 0},
      {.lorentz = LORENTZ_QUARTIC, 4, {G, G, G, G}, 2, 0, 1.0 / 4, 0},
      {.lorentz = LORENTZ_TRIPLE, 3, {WP, WM, A}, 0, 0, -ew->e, 0},
      {.lorentz = LORENTZ_TRIPLE, 3, {WP, WM, Z}, 0, 0, -ew->g * ew->cw, 0},
      {.lorentz = LORENTZ_QUARTIC, 4, {WP, WM, WP, WM}, 0, 0, g2 / 4, 0},
      {.lorentz = LORENTZ_QUARTIC, 4, {WP, A, WM, A}, 0, 0, -ew->e * ew->e / 2, 0},
      {.lorentz = LORENTZ_QUARTIC, 4, {WP, Z, WM, Z}, 0, 0, -g2 * ew->cw * ew->cw / 2, 0},
      {.lorentz = LORENTZ_QUARTIC, 4, {WP, A, WM, Z}, 0, 0, -g2 * ew->sw * ew->cw, 0},
      {.lorentz = LORENTZ_CONTACT, 3, {WP, WM, H}, 0, 1, g2 * v / 2, 0},
      {.lorentz = LORENTZ_CONTACT, 3, {Z, Z, H}, 0, 1, gz2 * v / 4, 0},
      {.lorentz = LORENTZ_CONTACT, 4, {WP, WM, H, H}, 0, 0, g2 / 4, 0},
      {.lorentz = LORENTZ_CONTACT, 4, {Z, Z, H, H}, 0, 0, gz2 / 8, 0},
  };
  add_vertices(model, vertices, sizeof vertices / sizeof *vertices);
  add_optional_vertex(model, MH,
                      (vertex){.lorentz = LORENTZ_CONTACT, 3, {H, H, H}, 0, 1, -lambda * v, 0});
  add_optional_vertex(model, MH,
                      (vertex){.lorentz = LORENTZ_CONTACT, 4, {H, H, H, H}, 0, 0, -lambda / 4, 0});
}

static void add_fermion_vertices(fpe_me_model *model, const electroweak *ew, int index) {
  const struct fermion *fermion = &fermions[index];
  bool upper = index % 2 == 0;
  int f = FIRST_FERMION + 2 * index, anti = f + 1, partner = upper ? f + 2 : f - 2;
  double charge = fermion->charge_thirds / 3.0, isospin = upper ? 0.5 : -0.5;
  double strong = fermion->colour == TRIPLET, gz = ew->g / ew->cw;
  double z_right = -gz * ew->sw * ew->sw * charge;
  double yukawa = -value_of(model, fermion->yukawa) / ew->vev;
  const vertex vertices[] = {
      {.lorentz = LORENTZ_FERMION, 3, {anti, G, f}, 1, 0, strong, strong},
      {.lorentz = LORENTZ_FERMION, 3, {anti, G_TRACE, f}, 1, 0, strong, strong},
      {.lorentz = LORENTZ_FERMION, 3, {anti, A, f}, 0, 0, ew->e * charge, ew->e * charge},
      {.lorentz = LORENTZ_FERMION, 3, {anti, Z, f}, 0, 0, gz * isospin + z_right, z_right},
      {.lorentz = LORENTZ_FERMION, 3, {anti, upper ? WP : WM, partner}, 0, 0, ew->g * M_SQRT1_2, 0},
  };
  add_vertices(model, vertices, sizeof vertices / sizeof *vertices);
  add_optional_vertex(model, fermion->yukawa,
                      (vertex){.lorentz = LORENTZ_FERMION, 3, {anti, H, f}, 0, 0, yukawa, yukawa});
}

fpe_me_code standard_model_derive(fpe_me_model *model, fpe_me_error *error) {
  double alpha = 1 / value_of(model, AEWM1), mz = value_of(model, MZ);
  double sw2_cw2 = alpha * M_PI / (M_SQRT2 * value_of(model, GF) * mz * mz);
  if (sw2_cw2 > 0.25)
    return fpe_me_fail(error, FPE_ME_BAD_ARGUMENT,
                       "MZ = %g, Gf = %g and aEWM1 = %g give no real W mass", mz,
                       value_of(model, GF), value_of(model, AEWM1));
  double cw2 = 0.5 + sqrt(fabs(0.25 - sw2_cw2));
  electroweak ew = {.cw = sqrt(cw2), .sw = sqrt(sw2_cw2 / cw2), .e = sqrt(4 * M_PI * alpha)};
  ew.mw = mz * ew.cw;
  ew.g = ew.e / ew.sw;
  ew.vev = 2 * ew.mw / ew.g;

  model->gs = 2 * sqrt(value_of(model, AS)) * sqrt(M_PI);
  fill_particles(model, ew.mw);
  model->vertex_count = 0;
  add_boson_vertices(model, &ew);
  for (int i = 0; i < FERMION_COUNT; i++)
    add_fermion_vertices(model, &ew, i);
  return FPE_ME_OK;
}
