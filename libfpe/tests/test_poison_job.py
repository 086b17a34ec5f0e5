"""`--poison` beyond glibc's allocator, and beyond one process."""

import itertools

from harness import main
from test_poison import HEAP, PoisonTest

ALLOCATORS = {
    "libjemalloc.so.2": ["mallocx(800, 0)", "rallocx(calloc(1, 8), 800, 0)"],
    "libtcmalloc_minimal.so.4": ["tc_malloc(800)", "tc_new(800)", "tc_realloc(calloc(1, 8), 800)", "pvalloc(800)"],
    "libtbbmalloc_proxy.so.2": [],
    "libtbbmalloc.so.2": ["scalable_aligned_malloc(800, 64)", "(scalable_posix_memalign(&block, 64, 800), block)"],
    "libmimalloc.so.2": ["mi_malloc(800)", "mi_mallocn(100, 8)"],
}
FORMS = ["new double[100]", "new Plain", "new (std::nothrow) double[100]", "new (std::nothrow) Plain",
         "new Wide", "new Wide[2]", "new (std::nothrow) Wide", "new (std::nothrow) Wide[2]"]
DECLARATIONS = """
    #include <new>
    struct Plain { double x[100]; };
    struct alignas(64) Wide { double x[100]; };
    extern "C" {
    void *mallocx(size_t, int), *rallocx(void *, size_t, int), *tc_malloc(size_t), *tc_new(size_t),
        *tc_realloc(void *, size_t), *scalable_aligned_malloc(size_t, size_t), *mi_malloc(size_t),
        *mi_mallocn(size_t, size_t), *mi_malloc_aligned_at(size_t, size_t, size_t);
    int scalable_posix_memalign(void **, size_t, size_t);
    }
"""
POOL = """
    void *operator new(size_t size) { return mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
    void operator delete(void *) noexcept {}
"""
RESTART = """
    int main(int count, char **words) {
      FILE *file = fopen("restart", count > 1 ? "w" : "r");
      if (count > 1) {
        TYPE *thick = malloc(800); // FAULT
        return !fwrite(thick, 800, 1, file);
      }
      TYPE *copy = malloc(800);
      fread(copy, 800, 1, file);
      volatile TYPE sum = copy[50] * 2;
    }"""


class Allocators(PoisonTest):
    def linked(self, library, text, *flags):
        if self.call("gcc", f"-print-file-name={library}").stdout.strip() == library:
            self.skipTest(f"{library} is not installed")
        return self.build(DECLARATIONS + text, "-Wl,--no-as-needed", f"-l:{library}", *flags, name="program.cc")

    def test_every_entry_point(self):
        bindings = itertools.cycle(["lazy", "now"])
        for library, own in ALLOCATORS.items():
            with self.subTest(library):
                uses = "".join(f"block = {call}; sink = ((double *)block)[90] * 3; // FAULT \n" for call in FORMS + own)
                program = self.linked(library, f"int main() {{ void *block;\n{uses} }}", f"-Wl,-z,{next(bindings)}")
                run = self.watch(program, flags=["--keep-going"])
                self.assert_finds(run, "invalid", 1)
                self.assertNotIn("warning", run.stderr)
                for found in run.findings:
                    self.assertIn(f"{HEAP}main at program.cc:{found['blame']['line']}", found["notes"][0])

    def test_correct_program_does_not_change(self):
        self.assert_clean(self.linked("libjemalloc.so.2", """
            int main() {
              double *zeroes = (double *)rallocx(mallocx(80, 0x40), 8000, 0x40);
              zeroes = (double *)rallocx(zeroes, 80000, 0);
              printf("%g %d\\n", zeroes[5] + zeroes[900], !dlsym(RTLD_DEFAULT, "tc_malloc"));
              try { sink = *new char[1L << 60]; } catch (std::bad_alloc &) { puts("refused"); }
            }"""))

    def test_unknown_allocator_that_a_plugin_brings(self):
        pool = self.build(POOL, "-shared", "-fPIC", "-fno-exceptions", name="pool.cc")
        plugin = self.build('extern "C" void work() { sink = *(new double) * 3; }', "-shared", "-fPIC", pool, name="plugin.cc")
        program = self.build(f'int main(void) {{ ((void (*)(void))dlsym(dlopen("{plugin}", RTLD_NOW), "work"))(); }}')
        self.assert_unset(HEAP + "work", program)

    def test_what_is_missed_is_named(self):
        run = self.watch(self.build(POOL + "int main() { delete new double; }", "-rdynamic", name="own.cc"))
        self.assertIn("own gives out blocks that are not poisoned, by operator new", run.stderr)
        run = self.watch(self.linked("libmimalloc.so.2", "int main() { mi_malloc_aligned_at(80, 16, 0); }"))
        self.assertIn("not poisoned, by mi_malloc_aligned_at", run.stderr)


class OtherProcesses(PoisonTest):
    def test_restart_file(self):
        for kind in "double", "float":
            with self.subTest(kind):
                program = self.build(RESTART, f"-DTYPE={kind}")
                origin = f"{HEAP}main at program.c:{self.lines[0]}, in another process of this job"
                self.assert_unset(origin, "sh", "-c", f"{program} write && {program}")
                self.assert_unset("never written: it is poison whose origin is unknown", program)

    def test_fortran_restart_file(self):
        program = self.build("""program p
              real(8), allocatable :: thick(:), copy(:)
              open(10, file='restart', access='stream')
              if (command_argument_count() > 0) then
                allocate(thick(100)) ! FAULT
                thick(1:99) = 5
                write(10) thick
              else
                allocate(copy(100))
                read(10) copy
                print *, sum(copy)
              end if
            end program""", "-O1", name="program.f90")
        self.assert_unset(rf"{HEAP}\w+ at program.f90:{self.lines[0]},", "sh", "-c", f"{program} write && {program}")

    def test_forked_child_through_a_pipe(self):
        program = self.build("""
            int main(void) {
              int ends[2];
              pipe(ends);
              if (!fork())
                return write(ends[1], malloc(8), 8) < 0; // FAULT
              double *copy = malloc(8);
              read(ends[0], copy, 8);
              sink = *copy * 3;
            }""")
        self.assert_unset(f"{HEAP}main at program.c:{self.lines[0]}, in another process", program)

    def test_ledger_that_cannot_be_written_or_is_damaged(self):
        program = self.build(RESTART, "-DTYPE=double")
        self.assert_unset("origin is unknown", "sh", "-c", f"(ulimit -f 8; {program} write) && {program}")
        damage = "for file in */*/*.origins; do head -c 9000000 /dev/urandom >$file; done"
        self.assert_unset("origin is unknown", "sh", "-c", f"{program} write && {damage} && {program}")


if __name__ == "__main__":
    main()
