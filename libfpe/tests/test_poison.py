"""`fpe run --poison`: memory that was never written is found, and correct programs do not change."""

import re
import sys

import harness
from harness import LIBFPE
from watched import WatchedTest

PRELUDE = """
#include <malloc.h>
#include <ucontext.h>
#define APART __attribute__((noinline))
static volatile float float_sink;
static volatile int second = 1;
"""

# Reads an element that it wrote only if `wrong` is 0.
PARTLY_SET = """
APART double partly_set(int wrong) {
  volatile double values[40];
  values[0] = 1;
  return 2 * values[wrong];
}
"""

# Keeps its stack busy, and is right.
WORK = """
APART long work(int depth) {
  volatile long kept[20];
  for (int i = 0; i < 20; i++) kept[i] = depth + i;
  long sum = depth ? work(depth - 1) : 0;
  for (int i = 0; i < 20; i++) sum += kept[i];
  return sum;
}
"""

STACK = "never written: it is from the stack, poisoned on entry to "
HEAP = "never written: it is from the heap, allocated in "


class PoisonTest(WatchedTest):
    def build(self, text, *flags, name="program.c", compiler=""):
        prelude = "" if name.endswith(".f90") else PRELUDE
        return super().build(prelude + text, "-w", "-O0", *flags, name=name, compiler=compiler)

    def watch(self, *command, flags=(), **options):
        return super().watch(*command, flags=["--poison", *flags], **options)

    def assert_unset(self, origin, *command, kind="invalid", flags=()):
        run = self.watch(*command, flags=flags)
        self.assertEqual([each["kind"] for each in run.findings], [kind], run.stderr)
        self.assertRegex("\n".join(run.findings[0].get("notes", [])), origin)
        return run.findings[0]


class Stack(PoisonTest):
    def test_every_kind_of_build(self):
        text = PARTLY_SET + "int main(void) { sink = partly_set(0); sink = partly_set(second); }"
        for compiler, *flags in (["gcc", "-O0"], ["gcc", "-O2", "-no-pie"], ["clang", "-O2"],
                                 ["gcc", "-O2", "-fcf-protection", "-fstack-clash-protection"]):
            with self.subTest(compiler=compiler, flags=flags):
                self.assert_unset(STACK + "partly_set", self.build(text, *flags, compiler=compiler))

    def test_stripped(self):
        program = self.build(PARTLY_SET + "int main(void) { sink = partly_set(second); }", "-O2", "-s")
        self.assert_unset(STACK + r"program\+0x", program)

    def test_leaf_function_in_the_red_zone(self):
        self.assert_unset(STACK + "leaf", self.build("""
            APART double leaf(int i) { volatile double few[4]; few[0] = 1; return few[i] * 2; }
            int main(void) { puts("dirty"); sink = leaf(second); }""", "-O2"))

    def test_later_entries(self):
        program = self.build(PARTLY_SET + """
            APART void clean(void) { double zeros[400]; explicit_bzero(zeros, sizeof zeros); }
            int main(int count, char **words) {
              for (int call = 1; call <= 300; call++)
                clean(), sink = partly_set(call == atoi(words[1]));
            }""", "-O2")
        self.assert_unset(STACK, program, "100")
        self.assertEqual(self.watch(program, "256").findings, [])
        self.assert_unset(STACK, program, "256", flags=["--poison-entries", "256"])

    def test_large_and_varying_frames(self):
        for size in ("500000", "100000 * second"):
            with self.subTest(size=size):
                self.assert_unset(STACK + "large", self.build(f"""
                    APART double large(void) {{ volatile double a[{size}]; return a[99] * 2; }}
                    int main(void) {{ sink = large(); }}""", "-O2"))

    def test_thread_that_blocks_every_signal(self):
        self.assert_unset(STACK + "partly_set", self.build(PARTLY_SET + """
            void *run(void *unused) { sink = partly_set(second); return NULL; }
            int main(void) {
              sigset_t all; sigfillset(&all); pthread_sigmask(SIG_BLOCK, &all, NULL);
              pthread_t id; pthread_create(&id, NULL, run, NULL); pthread_join(id, NULL);
            }""", "-O2"))

    def test_plugin_loaded_again_and_its_constructor(self):
        self.build(PARTLY_SET + """
            __attribute__((constructor)) void start(void) { sink = partly_set(!!getenv("WRONG")); }
            """, "-O2", "-shared", "-fPIC", name="plugin.c")
        self.assert_unset(STACK + "partly_set", self.build("""
            int main(void) {
              for (int i = 0; i < 2000; i++) dlclose(dlopen("./plugin", RTLD_NOW));
              setenv("WRONG", "1", 1);
              dlopen("./plugin", RTLD_NOW);
            }""", "-ldl"))

    def test_library_under_an_interpreter(self):
        library = self.library(PARTLY_SET, "-O2")
        self.assert_unset(STACK + "partly_set", sys.executable, "-c",
                          f"import ctypes; ctypes.CDLL('{library}').partly_set(1)")

    def test_library_with_two_code_segments(self):
        library = self.library(WORK.replace("APART", '__attribute__((section(".far")))') +
                               PARTLY_SET.replace("APART", ""), "-Wl,--section-start=.far=0x4000000")
        self.assert_unset(STACK + "partly_set", self.build("""
            long work(int); double partly_set(int);
            int main(void) { sink = partly_set(work(2) != 0); }""", library))

    def test_floats_at_both_alignments(self):
        only_floats = self.build("""
            APART float get(int i) { volatile float a[8]; return a[i] * 3; }
            int main(int count, char **words) { sink = sink * 3 + get(atoi(words[1])); }""", "-O2")
        beside_doubles = self.build("""
            double get(int i) { float x, y; return (i ? x : y) * 3.1; }
            int main(int count, char **words) { sink = get(atoi(words[1])); }""", name="mixed.c")
        for program in (only_floats, beside_doubles):
            for index in "01":
                with self.subTest(program=program.name, index=index):
                    self.assert_unset(STACK + "get", program, index)

    def test_pointer(self):
        self.assert_unset(STACK + "follow", self.build("""
            int follow(void) { int *pointers[2]; return *pointers[second]; }
            int main(void) { return follow(); }"""), kind="segv")

    def test_shared_faults(self):
        faults = self.need_shared("faults")
        for name, flag, kind, function in (("warp_tail", "-fbounds-check", "fortran-runtime", "produce"),
                                           ("implicit_count", "-O0", "segv", "publish")):
            with self.subTest(name):
                program = self.compile("gfortran", faults / f"{name}.f90", "-g", flag)
                self.assert_unset(STACK + function, program, kind=kind)

    def test_stale_lanes(self):
        self.need_cpu("avx512vl")
        program = self.compile("gcc", self.need_shared("faults/stale_lanes.c"), "-g", "-O3",
                               "-ffast-math", "-march=skylake-avx512")
        self.assertEqual(self.assert_unset(STACK + "choose", program, "0")["verdict"], "discarded")


class Heap(PoisonTest):
    def test_every_allocator(self):
        calls = ["malloc(800)", "realloc(calloc(1, 8), 800)", "reallocarray(NULL, 100, 8)",
                 "aligned_alloc(64, 832)", "memalign(64, 800)", "valloc(800)", "malloc(1 << 24)",
                 "(posix_memalign(&block, 64, 800), block)"]
        cases = "".join(f"if (which == {i}) block = {call};\n" for i, call in enumerate(calls))
        program = self.build(f"""
            double *get(int which) {{ void *block;\n{cases} return block; }}
            int main(int count, char **words) {{ sink = get(atoi(words[1]))[99] * 2; }}""")
        lines = (self.dir / "program.c").read_text().splitlines()
        for i, call in enumerate(calls):
            with self.subTest(call):
                line = 1 + next(n for n, text in enumerate(lines) if f"which == {i}" in text)
                self.assert_unset(HEAP + f"get at program.c:{line}, called from main", program, str(i))

    def test_callers_of_one_wrapper_are_told_apart(self):
        self.assert_unset(HEAP + "wrap at .*, called from other ", self.build("""
            double *wrap() { return new double[8]; }
            double *first() { return wrap(); }
            double *other() { return wrap(); }
            int main() { first(); double *values = other(); first(); sink = values[1] * 2; }
            """, name="program.cc"))

    def test_fortran_allocate(self):
        self.assert_unset(HEAP + r"\w+ at program.f90:3", self.build(
            "program p\n real(8), allocatable :: a(:)\n allocate(a(9))\n a(1:8) = 1\n"
            " print *, sum(a)\nend\n", name="program.f90"))

    def test_float_at_an_odd_index(self):
        text = "int main(void) { float *a = malloc(40); float_sink = a[second] * 3; %s }"
        self.assert_unset(HEAP + "main", self.build(text % ""))
        self.assert_unset(HEAP + "main", self.build(text % "sink *= 3;"), flags=["--poison-floats"])

    def test_quiet_half_is_known_when_it_traps_later(self):
        self.assert_unset(HEAP + "main", self.build("""
            int main(void) { float *a = malloc(40); sink = a[second] * 3.1; return sink < 1; }"""))

    def test_bare_preload(self):
        program = self.build("int main(void) { double *a = malloc(8); sink = *a * 2; }")
        result = self.call(program, env={"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": "poison=1:out=out"})
        self.assertIn(HEAP + "main", result.stderr)

    def test_off_by_default(self):
        self.need_program("nm")
        self.assertNotRegex(self.call("nm", "-D", "--defined-only", LIBFPE).stdout, r" malloc\b")
        program = self.build('int main(void) { printf("%a", *(double *)malloc(1 << 24)); }')
        self.assertEqual(WatchedTest.watch(self, program).stdout, "0x0p+0")


class LargeBlocks(PoisonTest):
    def test_untouched_blocks_take_no_memory(self):
        run = self.watch(self.build("""
            int main(void) {
              for (int i = 0; i < 450; i++) free(malloc(40 << 20)); // their mappings are not held against us
              for (int i = 0; i < 16; i++) malloc(200 << 20);
              struct rusage usage;
              getrusage(RUSAGE_SELF, &usage);
              printf("%ld", usage.ru_maxrss >> 10);
            }"""))
        self.assertLess(int(run.stdout), 40)

    def test_an_unset_read_is_found_anywhere(self):
        program = self.build("""
            int main(int count, char **words) {
              double *values = malloc(600 << 20);
              long at = atol(words[1]);
              values[at ^ 1] = 1;
              if (count > 2) values = (double *)realloc(calloc(1, 1 << 20), 700 << 20) + (1 << 18);
              sink = values[at] * 2;
            }""")
        for arguments in ["0"], ["8800"], ["40000001"], [str((75 << 20) - 1)], ["40000001", "grown"]:
            with self.subTest(arguments):
                self.assert_unset(HEAP + "main", program, *arguments)

    def test_they_behave_as_ordinary_memory(self):
        self.assert_clean(self.build("""
            int main(void) {
              long size = 8 << 20, sum = 0, page = 4096;
              char *a = valloc(size), *b = malloc(size);
              memset(a, 1, size);
              b[size / 2] = 5;
              if (!fork()) _exit(a[size / 2] = b[size / 2] = 0);
              wait(NULL);
              sum += read(open("/dev/zero", O_RDONLY), b + size / 4, 99) + b[size / 4] + b[size / 2];
              sum += madvise(a + 100 * page, size / 2 + 1, MADV_DONTNEED);
              sum += madvise(a + size - page, page, MADV_FREE);
              a = realloc(realloc(a, size - page), 3 * size);
              for (long i = 0; i < size - page; i += 512) sum += a[i] * i;
              free(a), free(b);
              b = calloc(1, size);
              for (long i = 0; i < size; i += 512) sum += b[i];
              printf("%ld", sum);
            }"""))

    def test_a_limit_on_file_sizes(self):
        self.assert_unset(HEAP + "main", self.build("""
            int main(void) {
              setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000});
              sink = ((double *)malloc(8 << 20))[500000] * 2;
            }"""))


class CorrectPrograms(PoisonTest):
    def test_realloc_and_calloc_keep_their_bytes(self):
        self.assert_clean(self.build("""
            int main(void) {
              unsigned char *bytes = NULL; long sum = 0;
              for (int size = 1; size < 300000; size++)
                (bytes = realloc(bytes, size))[size - 1] = size;
              for (int i = 0; i < 299999; i++) sum += bytes[i];
              free(malloc(80));
              printf("%ld %g\\n", sum, ((double *)calloc(10, 8))[5]);
            }"""))

    def test_red_zone_in_a_cold_part_and_in_a_loop_at_the_entry(self):
        self.assert_clean(self.build(r"""
            long split(long), looping(long, long);
            __asm__(".text; split: .cfi_startproc; mov %rdi, -8(%rsp); jmp cold; .cfi_endproc;"
                    "cold: .cfi_startproc; xor %eax, %eax; add -8(%rsp), %rax; ret; .cfi_endproc;"
                    "looping: .cfi_startproc; test %rsi, %rsi; jz 1f; mov %rdi, -8(%rsp);"
                    "xor %esi, %esi; jmp looping; 1: mov -8(%rsp), %rax; ret; .cfi_endproc");
            int main(void) { for (int i = 0; i < 3; i++) printf("%ld %ld\n", split(i), looping(i, 1)); }
            """))

    def test_threads_that_race_and_fork(self):
        functions = "".join(f"APART long f{i}(void) {{ return work({i % 5}) + {i}; }}\n" for i in range(200))
        self.assert_clean(self.build(WORK + functions + """
            void *run(void *sum) {
              for (int i = 0; i < 20; i++) {
                *(long *)sum += %s;
                int status = 0;
                if (i == 1 && !fork()) _exit(f7() + f199() == 0);
                if (i == 1) wait(&status);
                *(long *)sum += status;
              }
              pthread_exit(NULL);
            }
            int main(void) {
              pthread_t ids[16]; long sums[16] = {0};
              pthread_attr_t small; pthread_attr_init(&small); pthread_attr_setstacksize(&small, 65536);
              for (int i = 0; i < 16; i++) pthread_create(ids + i, &small, run, sums + i);
              for (int i = 0; i < 16; i++) pthread_join(ids[i], NULL), printf("%%ld\\n", sums[i]);
            }""" % " + ".join(f"f{i}()" for i in range(200)), "-O2"))

    def test_exceptions(self):
        text = """
            #include <stdexcept>
            #include <vector>
            struct Guard { ~Guard() { puts("unwound"); } };
            APART double fail(int depth) {
              Guard guard; std::vector<double> values(9, depth);
              if (!depth) throw std::runtime_error("a message too long for the string itself");
              return fail(depth - 1) + values[3];
            }
            int main() {
              for (int i = 0; i < 50; i++)
                try { fail(3); } catch (const std::exception &error) { puts(error.what()); }
            }"""
        for flags in (["-O2"], ["-O0", "-static-libstdc++", "-static-libgcc"], ["-fsanitize=address"]):
            with self.subTest(flags=flags):
                self.assert_clean(self.build(text, *flags, name="program.cc"))

    def test_leak_checker_still_knows_the_dynamic_linkers_blocks(self):
        text = """
            #include <dlfcn.h>
            int main(void) { return !dlopen("libm.so.6", RTLD_NOW) || !dlopen("libgcc_s.so.1", RTLD_NOW); }"""
        self.assert_clean(self.build(text, "-fsanitize=address"))

    def test_fortran_with_openmp(self):
        self.assert_clean(self.build("""
            real(8) function total(n)
              real(8) :: automatic(n)
              real(8), allocatable :: grown(:)
              automatic = [(i, i = 1, n)]
              grown = [automatic, automatic]
              total = sum(grown)
            end
            real(8) :: total, results(200)
            !$omp parallel do num_threads(4)
            do n = 1, 200
              results(n) = total(n)
            end do
            print *, results
            end
            """, "-O3", "-fopenmp", name="program.f90"))

    def test_stacks_that_are_local_arrays(self):
        self.assert_clean(self.build(WORK + """
            ucontext_t home, away;
            void coroutine(void) { printf("%ld\\n", work(3)); }
            void handler(int number) { sink = work(4); }
            APART void visit(void) {
              volatile long kept = 42;
              swapcontext(&home, &away);
              raise(SIGUSR1);
              printf("%ld %g\\n", kept, sink);
            }
            int main(void) {
              char first[32768], second[32768];
              getcontext(&away);
              away.uc_stack = (stack_t){first, 0, sizeof first};
              away.uc_link = &home;
              makecontext(&away, coroutine, 0);
              sigaltstack(&(stack_t){second, 0, sizeof second}, NULL);
              sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
              visit();
            }"""))

    def test_clone_on_a_local_array(self):
        self.assert_clean(self.build(WORK + """
            int child(void *unused) { sink = work(3); return 0; }
            APART void visit(char *top) {
              volatile long kept = 42;
              waitpid(clone(child, top, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL), NULL, 0);
              printf("%ld %g\\n", kept, sink);
            }
            int main(void) { char stack[32768]; visit(stack + sizeof stack); }"""))

    def test_code_that_runs_with_signals_blocked(self):
        self.assert_clean(self.build(WORK + """
            volatile int done;
            void handler(int number) { printf("%ld\\n", work(2)); }
            void expired(union sigval value) { printf("%ld\\n", work(value.sival_int)); done = 1; }
            int main(void) {
              struct sigaction action = {.sa_handler = handler};
              sigfillset(&action.sa_mask);
              sigaction(SIGUSR1, &action, NULL);
              raise(SIGUSR1);
              sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
              sigdelset(&action.sa_mask, SIGUSR1);
              raise(SIGUSR1), sigsuspend(&action.sa_mask);
              raise(SIGUSR1), pselect(0, NULL, NULL, NULL, NULL, &action.sa_mask);
              timer_t timer;
              timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD,
                           .sigev_notify_function = expired, .sigev_value.sival_int = 5}, &timer);
              timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
              while (!done) usleep(1000);
            }""", "-lrt"))

    def test_own_breakpoint_and_lowered_stack_limit(self):
        self.assert_clean(self.build(WORK + """
            void handler(int number) { printf("%ld\\n", work(2)); }
            APART void deep(void) { volatile char room[3 << 19]; room[0] = printf("%ld\\n", work(2)); }
            int main(void) {
              setrlimit(RLIMIT_STACK, &(struct rlimit){2 << 20, 2 << 20});
              deep();
              signal(SIGTRAP, handler);
              __asm__ volatile("int3");
            }"""))

    def test_stack_overflow_is_still_reported(self):
        program = self.build(WORK + "int main(void) { sink = work(1 << 30); }")
        found = self.watch(program, flags=["--poison-entries", "1000000"]).findings
        self.assertEqual([(each["kind"], each["blame"]["function"]) for each in found],
                         [("stack-overflow", "work")])

    def test_program_that_replaces_the_c_library_is_named(self):
        program = self.build("""
            void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }
            int main(void) { puts("ran"); }""", "-fno-builtin")
        result = self.watch(program)
        self.assertEqual((result.returncode, result.stdout), (0, "ran\n"))
        self.assertRegex(result.stderr, "not poisoned.*" + re.escape(str(program)))


if __name__ == "__main__":
    harness.main()
