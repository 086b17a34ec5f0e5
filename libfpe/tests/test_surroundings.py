"""A fault is reported whatever locks, stacks and libraries the program has at that moment."""

from harness import FPE, main
from watched import DIVIDES, WatchedTest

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

    def test_poison_while_another_thread_lists_the_modules(self):
        source = INSIDE_THE_LOADER.replace("one / zero", "one * *(volatile double *)malloc(8)")
        program = self.build(source + "int main(void) { dl_iterate_phdr(wait_for_it, NULL); }")
        self.assert_finds(self.watch(program, flags=["--poison"], timeout=30), "invalid", 136)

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

    def test_while_another_threads_fork_waits_for_its_lock(self):
        program = self.build(
            """
            static volatile int is_inside;
            static ssize_t emit(void *unused, const char *bytes, size_t size) {
              is_inside = 1;
              usleep(300000);
              sink = one / zero; // FAULT
              return size;
            }
            static void *flush(void *unused) {
              fputs("x", fopencookie(NULL, "w", (cookie_io_functions_t){.write = emit}));
              fflush(NULL); // holds the list of streams, which fork() wants
              return unused;
            }
            int main(void) {
              pthread_t thread;
              pthread_create(&thread, NULL, flush, NULL);
              while (!is_inside)
                usleep(1000);
              if (fork() == 0) {
                sink = -one / zero; // FAULT
                _exit(0);
              }
              return wait(NULL) < 0 || pthread_join(thread, NULL);
            }"""
        )
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)


class BlockedSignals(WatchedTest):
    def test_every_call_that_blocks_or_replaces(self):
        program = self.build(
            """
            static ucontext_t first, second;
            static void work(void) {
              volatile long double third = one / 3.0L;
              printf("%Lg\\n", third);
              sink = one / zero; // FAULT
              exit(0);
            }
            int main(int count, char **words) {
              static char stack[1 << 16];
              getcontext(&second);
              second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
              sigfillset(&second.uc_sigmask);
              makecontext(&second, work, 0);
              switch (*words[1]) {
              case 'a': swapcontext(&first, &second); break;
              case 'b': setcontext(&second); break;
              case 'c': sigblock(~0); printf("%x\\n", sigsetmask(0x80)); printf("%x\\n", sigblock(0)); break;
              case 'd': sighold(SIGFPE), sighold(SIGTRAP), sigrelse(SIGTRAP); printf("%x\\n", sigblock(0)); break;
              case 'e': sigignore(SIGFPE); break;
              case 'f': ssignal(SIGFPE, SIG_DFL); break;
              }
              work();
            }""",
            "-Wno-deprecated-declarations",
        )
        for way in "abcdef":
            with self.subTest(way):
                self.assert_finds(self.keep_going(program, way), "divide-by-zero", 1)


class SmallStacks(WatchedTest):
    def test_a_small_signal_stack(self):
        for size in 2048, 8192, 1 << 16:
            with self.subTest(size):
                program = self.build(
                    """
                    static char room[1 << 17];
                    static void show(int number) {
                      stack_t now;
                      sigaltstack(NULL, &now);
                      printf("%d %zu %d\\n", now.ss_sp == room + SIZE, now.ss_size, now.ss_flags);
                    }
                    int main(void) {
                      sigaltstack(&(stack_t){.ss_sp = room + SIZE, .ss_size = SIZE}, NULL);
                      sink = one / zero; // FAULT
                      show(0);
                      sigaction(SIGUSR1, &(struct sigaction){.sa_handler = show, .sa_flags = SA_ONSTACK}, NULL);
                      if (SIZE > 30000)
                        raise(SIGUSR1);
                      sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
                      show(0);
                      return memcmp(room, room + 1, SIZE - 1) != 0; // nothing ran over its end
                    }""",
                    f"-DSIZE={size}",
                )
                self.assert_finds(self.watch(program), "divide-by-zero", 136)
                self.assert_finds(self.keep_going(program), "divide-by-zero", 1)

    def test_a_low_limit_on_the_stack(self):
        program = self.build(DIVIDES)
        limited = ["sh", "-c", 'ulimit -s 64; exec "$@"', "-"]
        for command in [FPE, "run", "--", *limited, program], [*limited, FPE, "run", "--", program]:
            run = self.call(*command)
            self.assertEqual(run.returncode, 136, run.stderr)
            self.assertIn(f"program.c:{self.lines[0]}", run.stderr)
            self.assertIn("The result is used", run.stderr)

    def test_a_thread_with_the_smallest_stack(self):
        program = self.build(
            """
            static void *divide(void *unused) {
              sink = one / zero; // FAULT
              return unused;
            }
            int main(void) {
              pthread_t thread;
              pthread_attr_t small;
              pthread_attr_init(&small);
              pthread_attr_setstacksize(&small, 16384);
              return pthread_create(&thread, &small, divide, NULL) || pthread_join(thread, NULL);
            }"""
        )
        self.assert_finds(self.keep_going(program), "divide-by-zero", 1)


class OwnHandlers(WatchedTest):
    def test_one_that_leaves_by_a_system_call_is_mentioned(self):
        program = self.build(
            """
            #include <sys/syscall.h>
            static void leave(int number) { syscall(SYS_exit_group, 0); }
            int main(void) {
              signal(SIGSEGV, leave);
              return *(volatile int *)8;
            }"""
        )
        self.assertIn("own handler did not come back", self.watch(program).stderr)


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
        self.assertEqual({name for name in added if not name.startswith(("libdl", "libpthread"))}, {"libfpe.so.0"})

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
