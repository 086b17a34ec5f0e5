/* Peskin and Schroeder's conventions: D = d - i g A.t, the metric (+,-,-,-), and the chiral basis
 * with left-handed components first. The electroweak vertices are not listed, but worked out from
 * each boson's components along W1, W2, W3 and B. */
#include "matrix_elements/tests/oracle/rules.h"

#include <math.h>
#include <string.h>

const oracle_parameters oracle_defaults = {
    .inverse_alpha = 132.507,
    .fermi = 1.16639e-5,
    .mass = {[5] = 4.7, [6] = 173, [15] = 1.777, [Z_BOSON] = 91.188, [HIGGS] = 125},
    .width = {[6] = 1.4915, [Z_BOSON] = 2.441404, [W_BOSON] = 2.0476, [HIGGS] = 6.382339e-3},
    .yukawa = {[5] = 4.7, [6] = 173, [15] = 1.777}};

const int quartic_pairs[3][4] = {{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 3, 1, 2}};

theory theory_derive(const oracle_parameters *parameters) {
  theory model = {.given = *parameters, .gs = 1};
  double e = sqrt(4 * M_PI / parameters->inverse_alpha), z_mass = parameters->mass[Z_BOSON];
  model.vev = 1 / sqrt(M_SQRT2 * parameters->fermi);
  double angle = asin(e * model.vev / z_mass) / 2; /* M_Z = e v / sin(2 theta) */
  model.sin_w = sin(angle);
  model.cos_w = cos(angle);
  model.g = e / model.sin_w;
  model.g_prime = e / model.cos_w;
  model.given.mass[W_BOSON] = z_mass * model.cos_w;
  return model;
}

/* ---- Couplings ---- */

typedef struct components {
  double complex w[3], b;
} components;

static components components_of(const theory *model, int pdg) {
  if (abs(pdg) == W_BOSON)
    return (components){{M_SQRT1_2, (pdg > 0 ? I : -I) * M_SQRT1_2, 0}, 0};
  if (pdg == Z_BOSON)
    return (components){{0, 0, model->cos_w}, -model->sin_w};
  if (pdg == PHOTON)
    return (components){{0, 0, model->sin_w}, model->cos_w};
  return (components){{0}, 0};
}

static double complex isospin_dot(const theory *model, int a, int b) {
  components x = components_of(model, a), y = components_of(model, b);
  return x.w[0] * y.w[0] + x.w[1] * y.w[1] + x.w[2] * y.w[2];
}

/* g f^abc */
static double complex triple_coupling(const theory *model, int a, int b, int c) {
  if (a == GLUON && b == GLUON && c == GLUON)
    return model->gs;
  components x = components_of(model, a), y = components_of(model, b), z = components_of(model, c);
  double complex sum = 0;
  for (int i = 0; i < 3; i++)
    sum += x.w[i] * (y.w[(i + 1) % 3] * z.w[(i + 2) % 3] - y.w[(i + 2) % 3] * z.w[(i + 1) % 3]);
  return model->g * sum;
}

/* g^2 f^abe f^cde */
static double complex quartic_coupling(const theory *model, int a, int b, int c, int d) {
  if (a == GLUON && b == GLUON && c == GLUON && d == GLUON)
    return model->gs * model->gs;
  return model->g * model->g *
         (isospin_dot(model, a, c) * isospin_dot(model, b, d) -
          isospin_dot(model, a, d) * isospin_dot(model, b, c));
}

/* From |D phi|^2, which is (1 + h / v)^2 times this mass matrix over two. */
static double complex mass_matrix(const theory *model, int a, int b) {
  components x = components_of(model, a), y = components_of(model, b);
  double complex charged = model->g * model->g * (x.w[0] * y.w[0] + x.w[1] * y.w[1]);
  double complex neutral =
      (model->g * x.w[2] - model->g_prime * x.b) * (model->g * y.w[2] - model->g_prime * y.b);
  return model->vev * model->vev / 4 * (charged + neutral);
}

/* The couplings to the left- and right-handed parts of `fermion`, which becomes `result`. */
static void fermion_couplings(const theory *model, int result, int boson, int fermion,
                              double complex coupling[2]) {
  coupling[0] = coupling[1] = 0;
  if ((result + 1) / 2 != (fermion + 1) / 2)
    return;
  components e = components_of(model, boson);
  double isospin = fermion % 2 ? -0.5 : 0.5, hypercharge = fermion < 10 ? 1.0 / 6 : -0.5;
  if (result != fermion) {
    coupling[0] = model->g / 2 * (e.w[0] + 2 * isospin * I * e.w[1]);
  } else if (boson == GLUON) {
    coupling[0] = coupling[1] = fermion < 10 ? model->gs : 0;
  } else if (boson == HIGGS) {
    coupling[0] = coupling[1] = -model->given.yukawa[fermion] / model->vev;
  } else {
    coupling[0] = model->g * isospin * e.w[2] + model->g_prime * hypercharge * e.b;
    coupling[1] = model->g_prime * (isospin + hypercharge) * e.b;
  }
}

/* ---- Lorentz structure ---- */

static double complex dot(const double complex *a, const double complex *b) {
  return a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3];
}

static void slash(const double complex *v, double complex matrix[4][4]) {
  const double complex entries[4][4] = {{0, 0, v[0] - v[3], -v[1] + I * v[2]},
                                        {0, 0, -v[1] - I * v[2], v[0] + v[3]},
                                        {v[0] + v[3], v[1] - I * v[2], 0, 0},
                                        {v[1] + I * v[2], v[0] - v[3], 0, 0}};
  memcpy(matrix, entries, sizeof entries);
}

static double complex fermion_vertex(const theory *model, const line *row, const line *boson,
                                     const line *column) {
  double complex coupling[2], matrix[4][4] = {{0}}, sum = 0;
  fermion_couplings(model, -row->pdg, boson->pdg, column->pdg, coupling);
  if (boson->pdg == HIGGS)
    for (int i = 0; i < 4; i++)
      matrix[i][i] = boson->wave[0];
  else
    slash(boson->wave, matrix);
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++)
      sum += row->wave[i] * matrix[i][j] * coupling[j / 2] * column->wave[j];
  return I * sum;
}

static double complex triple_vertex(const theory *model, const line *v) {
  double complex sum = 0;
  for (int i = 0; i < 3; i++) {
    const line *a = &v[i], *b = &v[(i + 1) % 3], *c = &v[(i + 2) % 3];
    double complex difference[4];
    for (int mu = 0; mu < 4; mu++)
      difference[mu] = a->p[mu] - b->p[mu];
    sum += dot(a->wave, b->wave) * dot(difference, c->wave);
  }
  return triple_coupling(model, v[0].pdg, v[1].pdg, v[2].pdg) * sum;
}

static double complex quartic_vertex(const theory *model, const line *v, int term) {
  double complex sum = 0;
  for (int t = 0; t < 3; t++) {
    const int *pair = quartic_pairs[t];
    const line *a = &v[pair[0]], *b = &v[pair[1]], *c = &v[pair[2]], *d = &v[pair[3]];
    if (a->pdg != GLUON || t == term)
      sum += quartic_coupling(model, a->pdg, b->pdg, c->pdg, d->pdg) *
             (dot(a->wave, c->wave) * dot(b->wave, d->wave) -
              dot(a->wave, d->wave) * dot(b->wave, c->wave));
  }
  return -I * sum;
}

double complex vertex_value(const theory *model, const line *lines, int count, int term) {
  const line *row = NULL, *column = NULL, *boson = NULL, *vectors[4];
  int fermion_count = 0, vector_count = 0;
  double complex scalars = 1; /* each Higgs boson comes with 1 / v */
  for (const line *each = lines; each < lines + count; each++) {
    if (is_fermion(each->pdg)) {
      *(each->pdg < 0 ? &row : &column) = each;
      fermion_count++;
      continue;
    }
    boson = each;
    if (each->pdg == HIGGS)
      scalars *= each->wave[0] / model->vev;
    else
      vectors[vector_count++] = each;
  }
  if (fermion_count)
    return count == 3 && row && column && boson ? fermion_vertex(model, row, boson, column) : 0;
  if (vector_count == count)
    return count == 4   ? quartic_vertex(model, lines, term)
           : count == 3 ? triple_vertex(model, lines)
                        : 0;
  if (vector_count == 2)
    return 2 * I * mass_matrix(model, vectors[0]->pdg, vectors[1]->pdg) * scalars *
           dot(vectors[0]->wave, vectors[1]->wave);
  return vector_count ? 0 : -3 * I * pow(model->given.mass[HIGGS] * model->vev, 2) * scalars;
}

/* A vertex exists if it is not zero for some arbitrary waves and momenta. */
bool vertex_exists(const theory *model, const int *pdg, int count) {
  line lines[4];
  for (int i = 0; i < count; i++) {
    double x = 1 + i;
    lines[i] = (line){pdg[i], {x, 2 - x * x, 1 / x, 0.3}, {x + I, 1 / x, x * x * I, 0.7 - x}};
  }
  return cabs(vertex_value(model, lines, count, 0)) > 1e-9;
}

void line_propagate(const theory *model, line *off_shell, bool has_width) {
  int pdg = off_shell->pdg;
  double mass = model->given.mass[abs(pdg)];
  double complex p[4], source[4], matrix[4][4], along = 0;
  for (int mu = 0; mu < 4; mu++) {
    p[mu] = off_shell->p[mu];
    source[mu] = off_shell->wave[mu];
    along += p[mu] * source[mu];
  }
  double width = has_width ? model->given.width[abs(pdg)] : 0;
  double complex factor = I / (dot(p, p) - mass * mass + I * mass * width);
  slash(p, matrix);
  for (int i = 0; i < 4; i++) {
    double complex sum = source[i];
    if (is_fermion(pdg)) {
      sum *= mass;
      for (int j = 0; j < 4; j++)
        sum += pdg > 0 ? matrix[i][j] * source[j] : -source[j] * matrix[j][i];
    } else if (pdg != HIGGS) {
      sum = (i ? sum : -sum) + (mass > 0 ? p[i] * along / (mass * mass) : 0);
    }
    off_shell->wave[i] = factor * sum;
  }
}

/* ---- External states ---- */

typedef struct polar {
  double energy, length, theta, phi;
} polar;

static void spinor_set(double complex *wave, polar p, double mass, int helicity, bool anti) {
  int spin = anti ? -helicity : helicity;
  double c = cos(p.theta / 2), s = sin(p.theta / 2);
  double complex two[2] = {spin > 0 ? c : -s * cexp(-I * p.phi),
                           spin > 0 ? s * cexp(I * p.phi) : c};
  double large = sqrt(p.energy + p.length), small = mass / large;
  for (int i = 0; i < 2; i++) {
    wave[i] = (spin > 0 ? small : large) * two[i];
    wave[i + 2] = (spin > 0 ? large : small) * two[i] * (anti ? -1 : 1);
  }
}

static void polarisation_set(double complex *wave, polar p, double mass, int helicity) {
  double c = cos(p.theta), s = sin(p.theta), x = cos(p.phi), y = sin(p.phi);
  const double first[4] = {0, c * x, c * y, -s}, second[4] = {0, -y, x, 0};
  const double along[4] = {p.length, p.energy * s * x, p.energy * s * y, p.energy * c};
  for (int mu = 0; mu < 4; mu++)
    wave[mu] = helicity ? (first[mu] + helicity * I * second[mu]) * M_SQRT1_2 : along[mu] / mass;
}

line line_external(const theory *model, int pdg, bool incoming, const double *p, int helicity) {
  line leg = {.pdg = incoming ? pdg : antiparticle(pdg), .wave = {1}};
  for (int mu = 0; mu < 4; mu++)
    leg.p[mu] = incoming ? p[mu] : -p[mu];
  double transverse = hypot(p[1], p[2]), mass = model->given.mass[abs(pdg)];
  polar angles = {p[0], hypot(transverse, p[3]), atan2(transverse, p[3]), atan2(p[2], p[1])};
  double complex wave[4] = {1};
  if (is_fermion(pdg))
    spinor_set(wave, angles, mass, helicity, pdg < 0);
  else if (pdg != HIGGS)
    polarisation_set(wave, angles, mass, helicity);
  for (int i = 0; i < 4; i++)
    if (is_fermion(pdg))
      leg.wave[i] = leg.pdg < 0 ? conj(wave[i ^ 2]) : wave[i];
    else
      leg.wave[i] = incoming ? wave[i] : conj(wave[i]);
  return leg;
}
