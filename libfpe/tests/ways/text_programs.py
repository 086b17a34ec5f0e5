"""Programs that read and print text. test_ways.py explains the marks."""

C = r"""
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#define SHOW(value) printf("%Lg\n", (long double)(value))

static void say(const char *format, ...) {
  va_list list;
  va_start(list, format);
  vfprintf(stdout, format, list); // FROM:listed
  va_end(list);
}

static void scan(const char *text, const char *format, ...) {
  va_list list;
  va_start(list, format);
  vsscanf(text, format, list); // ORIGIN:scanned
  va_end(list);
}

static void conversions(void) {
  const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  char *end;
  SHOW(strtod("-nan rest", &end)); // BOTH:parsed
  SHOW(strtof("NaN", NULL)); // BOTH:parsed
  SHOW(strtold("nan", NULL)); // BOTH:parsed
  SHOW(atof("nan")); // BOTH:parsed
  SHOW(strtod_l("nan", NULL, plain)); // BOTH:parsed
  SHOW(wcstod(L"nan", NULL)); // BOTH:parsed
  SHOW(strtod("inf", NULL)); // UNKNOWN
  SHOW(strtod("nan(0x7a2)", NULL)); // UNKNOWN
  errno = 0;
  const long double finite = strtold("1.25", NULL) + strtof("2", NULL) + strtod("4", NULL);
  printf("%s %Lg %d\n", end, finite, errno);
  freelocale(plain);
}

static void scans(void) {
  double a, b, kept = NAN;
  float single;
  long double extended;
  int n[6];
  char word[8];
  sscanf("1 2 3 4 5 ]x% 9 nan nan", "%d%d%d%d%d %[]x]%% %*f%n%f%Lf", n, n + 1, n + 2, n + 3, // ORIGIN:many
         n + 4, word, n + 5, &single, &extended);
  SHOW(single); // FROM:many
  SHOW(extended); // FROM:many
  sscanf("nan 3", "%2$lf %1$lf", &a, &b); // ORIGIN:placed
  printf("%2$g %1$*3$g\n", a, b, 4); // FROM:placed
  scan("nan x", "%lf %lf", &a, &kept);       // it fails at the second
  printf("%g %g %g %g %g %g %g %g %d %Lg %g\n", 1., 2., 3., 4., 5., 6., 7., 8., 9, 1.L, a); // FROM:scanned
  SHOW(kept); // UNKNOWN
  FILE *file = fopen("input.txt", "r");
  if (fscanf(file, "%lf", &a) == 1) // ORIGIN:listed:input.txt
    say("%s %.*f\n", "listed", 2, a);
  fclose(file);
  fprintf(fopen("/dev/null", "w"), "%g\n", a);
}

static void strings(void) {
  char hidden[32], shown[32], copy[32], *allocated;
  const double a = strtod("nan", NULL); // never shown
  const double b = strtod("nan", NULL); // ORIGIN:b
  snprintf(hidden, sizeof hidden, "a=%g", a);
  puts("no nan here");
  sprintf(shown, "b=%g", b); // FROM:b
  strcpy(copy, shown);
  printf("[%s]\n", copy);
  snprintf(hidden, sizeof hidden, "%g", a);
  puts("a NaN is not spelled so by printf()");
  snprintf(shown, sizeof shown, "%f", b); // FROM:b
  fwrite(shown, 1, strlen(shown), stdout);
  fflush(stdout);
  if (asprintf(&allocated, " c %g\n", b) > 0) // FROM:b
    errno = (int)write(1, allocated, strlen(allocated));
  snprintf(shown, sizeof shown, "%g", b);
  strcpy(copy, shown);
  puts(copy); // UNKNOWN since a's text is the same
  dprintf(2, "%g\n", b); // FROM:b
}

int main(void) {
  conversions();
  scans();
  strings();
}
"""

CXX = r"""
#include <charconv>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

int main() {
  const double hidden = std::stod("nan");
  const double a = std::stod("nan"); // ORIGIN:a
  std::cout << a << std::endl; // FROM:a
  std::ostringstream line;
  line << "a is " << static_cast<long double>(a) << '\n'; // FROM:a
  std::cout << line.str();
  const std::string text = std::to_string(-a); // FROM:a
  std::cout << text << '\n';
#ifdef __GLIBCXX__
  std::ostringstream unused;
  unused << hidden;
#endif
  std::ofstream file("out.txt");
  file << 1.5 << ' ' << a << std::endl; // FROM:a
#ifdef __cpp_lib_to_chars
  char buffer[32] = "nan";
  float b = 0;
  std::from_chars(buffer, buffer + 3, b); // ORIGIN:b
  std::cout.write(buffer, std::to_chars(buffer, buffer + 32, b).ptr - buffer); // FROM:b
#endif
  return hidden == 0;
}
"""

FORTRAN = r"""
program units
  implicit none
  real(8) :: a(3, 2), x, kept
  real :: single
  real(10) :: extended
  real(16) :: quad
  complex(8) :: z
  integer :: u, bits(2)
  character(40) :: line, hidden
  namelist /group/ a, x
  kept = transfer(int(z'7ff8000000000000', 8), kept)
  a = 1
  open(newunit=u, file='input.txt')
  read(u, *) x ! ORIGIN:list:input.txt
  print *, x ! FROM:list
  rewind(u)
  read(u, '(f3.0)') single ! ORIGIN:format:input.txt
  print '(f8.2)', single ! FROM:format
  close(u)
  line = ',nan,(1,nan),nan,nan'
  x = kept
  read(line, *) x, a(2, 2), z, extended, quad ! ORIGIN:internal
  print *, x ! UNKNOWN
  print *, a(1, :), a(3:1:-2, :)
  print *, a(2, :) ! FROM:internal
  print *, z ! FROM:internal
  print *, extended ! FROM:internal
  print *, quad ! FROM:internal
  write(hidden, '(f8.2)') kept * 2
  write(line, '(i3)') len_trim(hidden)
  print *, trim(line)
  a = 1
  x = 2
  line = '&group a(3,2)=nan /'
  read(line, nml=group) ! ORIGIN:namelist:a
  write(*, nml=group) ! FROM:namelist
  open(newunit=u, status='scratch', form='unformatted')
  write(u) a
  close(u)
  open(newunit=u, file='restart.bin', access='stream')
  write(u) a, kept, kept ! FROM:namelist
  rewind(u)
  read(u) a, x, bits ! ORIGIN:binary:restart.bin
  print *, a(3, 2) ! FROM:namelist
  print *, x ! FROM:binary
  print *, bits
  write(line, '(es12.3)') transfer(int(z'7ff0000000000000', 8), x) ! UNKNOWN
  print *, 'limit ', trim(line)
end program
"""

COMPONENTS = r"""
program components
  type layer
    integer :: id = 0
    real :: depth(2) = 1
  end type
  type(layer) :: layers(3)
  real(8) :: row(3)
  character(40) :: line
  namelist /soil/ layers
  line = '&soil layers(3)%depth(2)=nan /'
  read(line, nml=soil) ! ORIGIN:depth:layers%depth
  write(*, nml=soil) ! FROM:depth
  row = transfer(int(z'7ff8000000000000', 8), row(1))
  row(2) = 0
  line = '1,nan/'
  read(line, *) row ! ORIGIN:row
  print *, row(2) ! FROM:row
  print *, row(3) ! UNKNOWN
end program
"""

PYTHON = r"""
import sys

import numpy as np

print("nan is a word", flush=True)
a = float("nan")  # ORIGIN:a
print(a)  # FROM:a
print(f"{a:.2f}")  # FROM:a
print("%5.1f %d" % (a, 1))  # FROM:a
print("{:g}".format(a))  # FROM:a
print([1.0, complex(0, a)])  # FROM:a
table = np.loadtxt(["1 nan", "2 3"])  # ORIGIN:table
print(table[:, 0])
print(table.T)  # FROM:table
print(table[0, 1])  # FROM:table
print(table.astype(np.float32)[0, 1])  # FROM:table
print(np.array([np.datetime64("2020-01-01")]), float("2.5"), float(a) is a)
large = np.zeros(2000)
large[1000] = table[0, 1]
print(large)
large[-1] = a
print(large)  # FROM:a
hidden = str(float("inf"))
sys.stdout.flush()
hidden = str(table[0, 1])
print(f"a is {a}", flush=True)  # FROM:a
"""

# A number waits unshown while the program prints words of its own.
WORDS = r"""
#include <err.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char line[64];

static const char *join(const char *label, const char *word) {
  return strcat(strcat(strcpy(line, label), word), "\n");
}

int main(void) {
  fputs(join("mean ", "NaN"), stdout); // UNKNOWN
  printf("%s", join("[1, -", "Infinity]")); // UNKNOWN
  dprintf(dup(1), "%s", join("copy ", "NaN")); // UNKNOWN
  fputs(join("found no NaN", ""), stdout);
  fputs(join("count of ", "NaN: 0"), stdout);
  fputs(join("[INF] np.", "nan"), stdout);
  fwrite(join("\1\2 ", "nan"), 1, 7, stdout);
  const double x = strtod("nan", NULL); // ORIGIN:x
  char hidden[32];
  snprintf(hidden, sizeof hidden, "%g", x);
  puts("there is no nan in here");
  fputs(join("nor is a nan in this copy", ""), stdout);
  puts("nan"); // UNKNOWN
  error(0, 0, "%g", x); // FROM:x
  errx(0, "%g", x); // FROM:x
}
"""

PYTHON_WORDS = r"""
import json

x = float("nan")  # ORIGIN:x
y = float("nan")  # ORIGIN:y
print(x)  # FROM:x
print(f"loss {y} at step 3")  # FROM:y
with open("table", "w") as table:
    table.write("%g\n" % x)  # FROM:x
if str(x) == "nan":
    print("skipping a nan row")
print("found no NaN")
print(json.dumps([1.0, x]))  # UNKNOWN
print(json.loads("NaN"))  # UNKNOWN
"""
