"""Verdicts through `fpe run`: what replays add, that they leave no trace, and their limits."""

import resource

import harness
from judging import JudgingTest

KEEP_GOING = ("--keep-going",)

# `slowly` holds the quotient for longer than it can be followed, so only replays can judge it.
PRELUDE = r"""
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define APART __attribute__((noipa))
volatile double zero, kept;
static inline __attribute__((always_inline)) double slowly(void) {
  double q = 1 / zero;
  for (int i = 0; i < 2000000; i++) __asm__ volatile("" : "+x"(q));
  return q;
}
"""

EFFECTS = r"""
volatile int signals, forks;
static void count_signal(int number) { signals++; }
static void count_fork(void) { forks++; }
int main(int argc, char **argv) {
  signal(SIGCHLD, count_signal), signal(SIGUSR1, count_signal);
  pthread_atfork(count_fork, count_fork, count_fork);
  int file = open("log", O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600), self = getpid();
  write(file, "", 1);
  volatile char *in_file = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  volatile char *shared = mmap(0, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  volatile char *guarded = mmap(0, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  kept = slowly();
  switch (argv[1][0]) {
  case 'o': puts("once"), fflush(stdout); break;
  case 'w': write(file, "x", 1); break;
  case 'm': ++*in_file; break;
  case 's': ++*shared; break;
  case 'p': mprotect((void *)guarded, 1, PROT_READ | PROT_WRITE), ++*guarded; break;
  case 'k': kill(self, SIGUSR1); break;
  case 'u': printf("%d\n", unlink("log")); break;
  }
  printf("%d %d %d %d %d %ld %d\n", signals, forks, *in_file, *shared, *guarded,
         lseek(file, 0, SEEK_END), waitpid(-1, 0, WNOHANG | __WALL));
}
"""

PADDING = r"""
typedef float quad __attribute__((vector_size(16)));
quad top = {1, 1}, bottom = {2, 2};
float out[2];
APART void padded(void) { quad q = top / bottom; out[0] = q[0], out[1] = q[1]; }
"""


class Verdicts(JudgingTest):
    def build(self, text, *flags):
        source = self.write("program.c", PRELUDE + text)
        return self.compile("gcc", source, "-O2", "-g", "-w", "-pthread", "-lm", *flags)

    def check(self, text, verdict, reason, *flags):
        found = self.only_finding(self.build(text, *flags))
        self.assertEqual(found["verdict"], verdict, found["verdict_reason"])
        self.assertIn(reason, found["verdict_reason"])

    def test_replays_see_a_late_store(self):
        text = "APART void f(void) { kept = slowly(); } int main(void) { f(); }"
        self.check(text, "used", "changed what the function stores")

    def test_replays_see_a_late_return_value(self):
        text = "APART double f(void) { return slowly(); } int main(void) { return f() > 0; }"
        self.check(text, "used", "changed what the program goes on to do")

    def test_replays_vary_flags_and_integers(self):
        for test in ["x > 1", "(int)x"]:
            with self.subTest(test):
                text = f"""APART void f(double x) {{
                  int n = {test};
                  for (int i = 0; i < 2000000; i++) __asm__ volatile("" : "+r"(n));
                  kept = n;
                }}
                int main(void) {{ f(NAN); }}"""
                self.check(text, "used", "changed what the function stores")

    def test_replays_vary_avx512_registers(self):
        self.need_cpu("avx512f")
        for fault, store in [
            ("vdivpd zmm20, zmm0, zmm1", "vmovupd [rdi], zmm20"),
            ("vcmppd k3, zmm2, zmm2, 1", "kmovw [rdi], k3"),
        ]:
            with self.subTest(fault):
                text = f"""double data[3][8] = {{{{[7] = 1}}, {{1, 1, 1, 1, 1, 1, 1}}, {{[7] = NAN}}}};
                int main(void) {{ __asm__ volatile(
                  "vmovupd zmm0, [rdi]; vmovupd zmm1, [rdi+64]; vmovupd zmm2, [rdi+128]; {fault};"
                  "mov eax, 2000000; 9: dec eax; jnz 9b; {store}" : : "D"(data) : "rax"); }}"""
                self.check(text, "used", "changed what the function stores", "-masm=intel")

    def test_replays_work_in_a_thread_beside_a_busy_one(self):
        text = """APART void *f(void *p) { kept = slowly(); return p; }
        int main(void) { pthread_t t; pthread_create(&t, 0, f, 0); for (;;) zero = 0 * ++kept; }"""
        self.check(text, "used", "changed what the function stores")

    def test_agreeing_replays_prove_nothing(self):
        text = "APART void f(void) { kept = slowly() == 3; } int main(void) { f(); }"
        self.check(text, "unknown", "at the limit")

    def test_a_clock_is_not_taken_for_a_use(self):
        text = "APART void f(void) { slowly(); kept = __builtin_ia32_rdtsc(); } int main(void) { f(); }"
        self.check(text, "unknown", "at the limit")

    def test_a_returned_value_is_used_even_if_the_caller_drops_it(self):
        text = "APART double f(void) { return 1 / zero; } int main(void) { f(); }"
        self.check(text, "used", "is what the function returns")

    def test_a_variable_that_is_never_read_is_not_called_discarded(self):
        self.check("int main(void) { volatile double q = 1 / zero; }", "unknown", "on the stack")

    def test_a_dummy_operation_in_a_library_is_not_called_discarded(self):
        text = "int main(void) { kept = nextafter(0x1.fffffffffffffp1023 + zero, INFINITY); }"
        self.check(text, "unknown", "dummy value")

    def test_a_dummy_operation_is_known_without_its_name(self):
        software = "volatile __float128 z; int main(void) { kept = %s / z; }"
        own = """APART double f(double x) {
          if (x != 0) return x - 1;
          %s dummy = -1 / (%s)x;
          __asm__ volatile("" : : "%s"(dummy));
          return -INFINITY;
        }
        int main(void) { kept = f(zero); }"""
        for text in [
            software % "1",
            software % "z",
            own % ("float", "float", "x"),
            own % ("long double", "long double", "f"),
        ]:
            with self.subTest(text):
                found = self.only_finding(self.build(text, "-s"))
                self.assertEqual(found["verdict"], "unknown", found["verdict_reason"])

    def test_a_spare_lane_of_an_intrinsic_is_discarded(self):
        text = """#include <emmintrin.h>
        int main(void) { kept = _mm_cvtsd_f64(_mm_div_pd(_mm_set1_pd(1), _mm_set_pd(zero, 2))); }"""
        self.check(text, "discarded", "nothing that the program keeps")

    def test_an_error_in_libm_is_followed_into_the_caller(self):
        self.check("int main(void) { kept = log(zero); }", "used", "is stored")

    def test_a_later_use_in_the_same_call_counts(self):
        text = """volatile int wanted[4] = {0, 0, 0, 1};
        int main(void) { for (int i = 0; i < 4; i++) {
          double q = 1 / zero; __asm__ volatile("" : "+x"(q)); if (wanted[i]) kept = q; } }"""
        self.check(text, "used", "faults again")

    def check_with_clang(self, text, *flags):
        source = self.write("program.c", "#include <stdio.h>\n" + text)
        found = self.only_finding(self.compile("clang", source, "-O2", "-g", "-w", *flags))
        self.assertEqual(found["verdict"], "used", found["verdict_reason"])

    def test_a_mask_that_is_combined_with_another_is_used(self):
        self.need_cpu("avx512vl")
        text = """double pt[64], e[64], eta[64];
        __attribute__((noinline)) long passing(int n) {
          long count = 0;
          for (int i = 0; i < n; i++) count += (pt[i] / e[i] > 0.1) & (eta[i] < 2.5);
          return count;
        }
        int main(int argc, char **argv) {
          for (int i = 0; i < 64; i++) pt[i] = 1, e[i] = 2, eta[i] = 1;
          if (argc == 1) pt[5] = e[5] = 0;
          printf("%ld", passing(64 + argc / 9));
        }"""
        self.check_with_clang(text, "-march=skylake-avx512")

    def test_a_vector_that_is_returned_in_several_registers_is_used(self):
        text = """enum { N = BYTES / 8 };
        typedef double vec __attribute__((vector_size(BYTES)));
        vec a, b;
        __attribute__((noinline)) vec ratio(const vec *x, const vec *y) { return *x / *y; }
        int main(int argc, char **argv) {
          for (int i = 0; i < N; i++) a[i] = b[i] = N - argc - i;
          printf("%g", ratio(&a, &b)[N - 1]);
        }"""
        self.check_with_clang(text, "-DBYTES=32")
        self.check_with_clang(text, "-DBYTES=64")
        self.need_cpu("avx2")
        self.check_with_clang(text, "-DBYTES=64", "-mavx2")

    def test_the_dynamic_linker_and_stdio_are_followed(self):
        text = 'int main(void) { printf("%g", 1 / zero); }'
        self.check(text, "used", "decides a branch", "-Wl,-z,lazy")

    def test_a_use_that_hangs_on_a_system_call_is_not_missed(self):
        text = """#include <sys/stat.h>
        int main(void) {
          __attribute__((vector_size(16))) double q = {1, 1}, by = {zero, 1};
          q /= by; __asm__ volatile("" : "+x"(q));
          if (stat(".", &(struct stat){0}) == 0) kept = q[0];
        }"""
        self.check(text, "unknown", "at a system call")

    def test_replays_leave_no_trace(self):
        program = self.build(EFFECTS)
        for effect in ["output", "write", "mapped", "shared", "protected", "kill", "unlink"]:
            with self.subTest(effect):
                run, (found,) = self.watch(program, effect, options=KEEP_GOING)
                self.assertIn("replays with other values", found["verdict_reason"])
                self.assertEqual(run.stdout, self.call(program, effect).stdout)

    def test_an_endless_loop_costs_only_the_verdict(self):
        self.check("int main(void) { slowly(); for (;;); }", "unknown", "at the limit")

    def test_a_copy_that_devours_memory_is_stopped(self):
        text = """void *volatile block;
        int main(void) { slowly(); for (;;) memset(block = malloc(1 << 20), 1, 1 << 20); }"""
        self.check(text, "unknown", "at the limit")
        self.assertLess(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, 400 << 10)

    def test_no_copy_runs_where_it_cannot_be_confined(self):
        text = """int main(void) {
          struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_prctl, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16), BPF_JUMP(BPF_JMP | BPF_JEQ, PR_SET_SECCOMP, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
          prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules});
          kept = slowly();
          puts("escaped");
        }"""
        run, (found,) = self.watch(self.build(text))
        self.assertEqual((found["verdict"], run.stdout), ("unknown", ""))

    def test_discarded_findings_are_suppressed_as_a_class(self):
        main = "int main(void) { for (int i = 0; i < 20000; i++) padded(); kept = 1 / zero; }"
        rules = self.write("rules", "discarded:*\n")
        _, findings = self.watch(self.build(PADDING + main), options=("--suppressions", rules))
        seen = {(each["verdict"], each["suppressed"], each["count"]) for each in findings}
        self.assertEqual(seen, {("discarded", True, 20000), ("used", False, 1)})

    def test_shared_faults(self):
        verdicts = {
            "padding_lanes.c": "discarded",
            "speculated_div.c": "discarded",
            "hoisted_division.f90": "discarded",
            "avx512_tail.c": "discarded",
            "float_to_int.c": "used",
            "fortran_snan_module.f90": "used",
            "fortran_stop_note.f90": "used",
            "ieee_probe.f90": "used",
            "inlined_three.c": "used",
            "libm_log_zero.c": "used",
            "nan_compare.c": "used",
            "x87_deferred.c": "used",
        }
        for name, verdict in verdicts.items():
            with self.subTest(name):
                source = self.need_shared("faults") / name
                compiler, *flags = source.read_text().splitlines()[0].split()[2:]
                for feature in {"avx2", "avx512f"} & {flag[2:] for flag in flags}:
                    self.need_cpu(feature)
                found = self.only_finding(self.compile(compiler, source, *flags))
                self.assertEqual(found["verdict"], verdict, found["verdict_reason"])


if __name__ == "__main__":
    harness.main()
