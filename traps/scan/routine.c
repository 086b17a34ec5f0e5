#include "traps/scan/routine.h"

#include "common/text.h"

#include <dlfcn.h>
#include <fenv.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SVML_PREFIX "__svml_"
enum { WIDEST_VECTOR = 64 };

static const char one_argument[] = " acos acosh asin asinh atan atanh cos cosh erfc exp exp10 exp2 "
                                   "expm1 lgamma log log10 log1p log2 logb sin sinh sqrt tan tanh "
                                   "cbrt erf tgamma y0 y1 lrint llrint lround llround ilogb ";
static const char two_arguments[] = " atan2 fmod hypot pow remainder ";

/* libgcc's. The `?` says the precision: s, d, x or t. */
static const struct {
  const char *pattern, *stem, *phrase;
  int argument_count;
} operators[] = {
    {"__add?f3", "+", "A + B", 2},
    {"__sub?f3", "-", "A - B", 2},
    {"__mul?[fc]3", "*", "A * B", 2},
    {"__div?[fc]3", "/", "A / B", 2},
    {"__[lg][te]tf2", "<", "comparison of A and B", 2},
    {"__fixtfsi", "int", "A does not fit an int", 1},
    {"__fixtfdi", "int", "A does not fit a 64-bit integer", 1},
    {"__trunctfdf2", "narrow", "A to a double", 1},
    {"__trunctfsf2", "narrow", "A to a float", 1},
};

static bool find_operator(routine *found) {
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
    const char *mode = strchr(operators[i].pattern, '?'), *modes = "sdxt";
    if (fnmatch(operators[i].pattern, found->name, 0) != 0)
      continue;
    const char *letters = mode ? found->name + (mode - operators[i].pattern) : "tf";
    if (!strchr(modes, letters[0]))
      return false;
    found->precision = (precision)(strchr(modes, letters[0]) - modes);
    found->is_complex = letters[1] == 'c';
    found->phrase = operators[i].phrase;
    found->argument_count = operators[i].argument_count;
    snprintf(found->stem, sizeof found->stem, "%s", operators[i].stem);
    return true;
  }
  return false;
}

static bool find_stem(const char *name, size_t length, routine *found) {
  char word[sizeof found->name + 2];
  snprintf(word, sizeof word, " %.*s ", (int)length, name);
  snprintf(found->stem, sizeof found->stem, "%.*s", (int)length, name);
  found->argument_count = strstr(one_argument, word) ? 1 : strstr(two_arguments, word) ? 2 : 0;
  return found->argument_count > 0;
}

/* __svml_exp24_ha is exp2 on 4 doubles, and __svml_logf16 is log on 16 floats. */
static bool find_vector_form(const char *name, routine *found) {
  const char *start = name + strlen(SVML_PREFIX);
  const size_t length = strcspn(start, "_@");
  for (size_t digits = 1; digits <= 2 && digits < length; digits++) {
    char scalar[sizeof found->name];
    snprintf(scalar, sizeof scalar, "%.*s", (int)(length - digits), start);
    const long lanes = strtol(start + length - digits, NULL, 10);
    if (lanes > 0 && !(lanes & (lanes - 1)) && routine_find(scalar, found) &&
        routine_returns_vector(found) && found->precision <= PRECISION_DOUBLE &&
        lanes * precision_size(found->precision) <= WIDEST_VECTOR) {
      snprintf(found->name, sizeof found->name, "%s", name);
      found->lane_count = (int)lanes;
      return true;
    }
  }
  return false;
}

bool routine_find(const char *name, routine *found) {
  static const struct {
    const char *text;
    precision precision;
  } suffixes[] = {{"", PRECISION_DOUBLE},
                  {"f", PRECISION_FLOAT},
                  {"l", PRECISION_X87},
                  {"q", PRECISION_QUAD},
                  {"f128", PRECISION_QUAD}};
  if (!strncmp(name, SVML_PREFIX, strlen(SVML_PREFIX)))
    return find_vector_form(name, found);
  *found = (routine){0};
  snprintf(found->name, sizeof found->name, "%.*s", (int)strcspn(name, "@"), name);
  if (find_operator(found))
    return true;
  /* Up to glibc 2.30, -ffast-math turns log into __log_finite. */
  const char *finite = string_starts_with(name, "__") ? strstr(found->name, "_finite") : NULL;
  if (finite) {
    char plain[sizeof found->name];
    snprintf(plain, sizeof plain, "%.*s", (int)(finite - found->name) - 2, found->name + 2);
    return routine_find(plain, found);
  }
  const size_t length = strlen(found->name);
  for (size_t prefix = 0; prefix <= (*name == 'c'); prefix++)
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
      const size_t suffix = strlen(suffixes[i].text);
      found->precision = suffixes[i].precision;
      found->is_complex = prefix;
      if (length > prefix + suffix && !strcmp(found->name + length - suffix, suffixes[i].text) &&
          find_stem(found->name + prefix, length - prefix - suffix, found))
        return true;
    }
  return false;
}

typedef union number {
  float single;
  double twice;
  long double extended;
  __float128 quad;
} number;

size_t precision_size(precision of) {
  return of == PRECISION_FLOAT    ? sizeof(float)
         : of == PRECISION_DOUBLE ? sizeof(double)
                                  : sizeof(number);
}

__float128 precision_load(precision of, const void *bytes) {
  number x = {0};
  memcpy(&x, bytes, precision_size(of));
  return of == PRECISION_FLOAT    ? (__float128)x.single
         : of == PRECISION_DOUBLE ? (__float128)x.twice
         : of == PRECISION_X87    ? (__float128)x.extended
                                  : x.quad;
}

void precision_store(precision of, __float128 value, void *bytes) {
  const number x = of == PRECISION_FLOAT    ? (number){.single = (float)value}
                   : of == PRECISION_DOUBLE ? (number){.twice = (double)value}
                   : of == PRECISION_X87    ? (number){.extended = (long double)value}
                                            : (number){.quad = value};
  memcpy(bytes, &x, precision_size(of));
}

static bool gives_own_type(const routine *called) {
  return called->phrase ? strchr("+-*/", *called->stem) != NULL
                        : !strstr(called->stem, "rint") && !strstr(called->stem, "round") &&
                              !strstr(called->stem, "ilogb");
}

bool routine_returns_vector(const routine *called) {
  return gives_own_type(called) && !called->is_complex && called->precision != PRECISION_X87;
}

/* A function of one argument ignores a second. libm has libquadmath's functions too. */
int routine_compute(const routine *called, __float128 a, __float128 b, __float128 *result) {
  const precision of = called->precision;
  char name[sizeof called->name];
  snprintf(name, sizeof name, "%sf128", called->stem);
  void *function =
      called->phrase ? NULL : dlsym(RTLD_DEFAULT, of == PRECISION_QUAD ? name : called->name);
  if (called->is_complex || !gives_own_type(called) || (!function && !called->phrase))
    return -1;
  volatile __float128 x = a, y = b, z;
  feclearexcept(FE_ALL_EXCEPT);
  if (!function)
    z = *called->stem == '+'   ? x + y
        : *called->stem == '-' ? x - y
        : *called->stem == '*' ? x * y
                               : x / y;
  else if (of == PRECISION_FLOAT)
    z = ((float (*)(float, float))function)((float)x, (float)y);
  else if (of == PRECISION_DOUBLE)
    z = ((double (*)(double, double))function)((double)x, (double)y);
  else if (of == PRECISION_X87)
    z = ((long double (*)(long double, long double))function)((long double)x, (long double)y);
  else
    z = ((__float128 (*)(__float128, __float128))function)(x, y);
  *result = z;
  return fetestexcept(FE_ALL_EXCEPT);
}
