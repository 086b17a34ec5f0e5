"""A fault is reported whatever locks, stacks and libraries the program has at that moment."""

from harness import main
from watched import WatchedTest

INSIDE_THE_LOADER = """
    #include <link.h>
    static void *divide(void *unused) {
      sink = one / zero; // FAULT
      return unused;
    }
    static int wait_for_it(struct dl_phdr_info *module, size_t size, void *unused) {
      pthread_t thread;
      pthread_create(&thread, NULL, divide, NULL);
      return pthread_join(thread, NULL) == 0;
    }
    """


class Locks(WatchedTest):
    def test_while_another_thread_lists_the_modules(self):
        program = self.build(INSIDE_THE_LOADER + "int main(void) { dl_iterate_phdr(wait_for_it, NULL); }")
        self.assert_finds(self.watch(program, timeout=30), "divide-by-zero", 136)
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_while_a_constructor_waits_for_the_thread(self):
        plugin = self.library(
            INSIDE_THE_LOADER + "__attribute__((constructor)) static void start(void) { wait_for_it(0, 0, 0); }"
        )
        loader = self.build("int main(int count, char **words) { return !dlopen(words[1], RTLD_NOW); }")
        self.assert_finds(self.keep_going(loader, plugin), "divide-by-zero", 1)

    def test_while_another_thread_loads_and_unloads(self):
        plugin = self.library("int answer(void) { return 42; }")
        program = self.build(
            """
            static volatile int is_done;
            static void *reload(void *path) {
              while (!is_done)
                dlclose(dlopen(path, RTLD_NOW));
              return NULL;
            }
            int main(int count, char **words) {
              pthread_t thread;
              pthread_create(&thread, NULL, reload, words[1]);
              for (int i = 0; i < 5000; i++)
                sink = one / zero; // FAULT
              is_done = 1;
              return pthread_join(thread, NULL);
            }"""
        )
        self.assert_finds(self.keep_going(program, plugin), "divide-by-zero", 1, count=5000)


class Unwinding(WatchedTest):
    def test_the_preload_needs_only_the_c_library(self):
        program = self.build(
            """
            int main(void) {
              FILE *maps = fopen("/proc/self/maps", "r");
              for (char line[4096]; fgets(line, sizeof line, maps);)
                if (strstr(line, "r-xp") && strstr(line, "/lib"))
                  fputs(strrchr(line, '/') + 1, stdout);
            }"""
        )
        added = set(self.watch(program).stdout.split()) - set(self.call(program).stdout.split())
        self.assertEqual({name for name in added if not name.startswith("libdl")}, {"libfpe.so.0"})

    def test_a_wrecked_stack(self):
        program = self.build(
            """
            __attribute__((noinline)) static void wreck(void) {
              void **frame = __builtin_frame_address(0);
              *(void *volatile *)frame = (void *)0x1000; // the caller's frame pointer
              sink = one / zero; // FAULT
            }
            int main(void) { wreck(); }""",
            "-O0",
        )
        run = self.watch(program)
        self.assert_finds(run, "divide-by-zero", 136)
        self.assertEqual([frame["function"] for frame in run.findings[0]["frames"]], ["wreck", "main"])

    def test_through_generated_code(self):
        program = self.build(
            r"""
            static void divide(void) {
              sink = one / zero; // FAULT
            }
            int main(void) {
              // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
              void (*code)(void (*)(void)) = mmap(NULL, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
              memcpy(code, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
              code(divide);
              return 3;
            }"""
        )
        run = self.watch(program)
        self.assert_finds(run, "divide-by-zero", 136)
        self.assertEqual(run.findings[0]["frames"][2]["function"], "main")


if __name__ == "__main__":
    main()
