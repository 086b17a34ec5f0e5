"""Ends without a fault: --timeout, a batch system's signals, and Fortran's STOP and runtime errors."""

import signal
import subprocess
import sys
from pathlib import Path

from harness import FPE, LIBFPE, main
from watched import WatchedTest

SPINS = """
    static volatile int spins;
    __attribute__((noipa)) void cross(double radius, double step) {
      for (volatile double r = 0; !isgreater(r, radius); r = r + step) spins = 1; // FAULT
    }
    void *rest(void *unused) {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, 0);
      while (!spins) usleep(1000);
      if (puts("ready"), usleep(1000 * 1000 * 1000)) puts("woken"); // FAULT
      return unused;
    }
    void leave(int number) { usleep(50000); puts("saved"); exit(0); }
    int main(void) {
      pthread_t other;
      pthread_create(&other, 0, rest, 0);
      setbuf(stdout, 0);
      PREPARE;
      cross(120, NAN);
    }"""
WORKERS = """
    #include <semaphore.h>
    static volatile int told, done, woken, started;
    static sem_t gate;
    void note(int number) { told = 1; }
    void *nap(void *unused) { for (started++; !done;) woken += usleep(0) != 0; return 0; }
    void *lock(void *unused) { started++; woken += sem_wait(&gate) != 0; return 0; }
    void *spin(void *unused) { for (started++; !done;) {} return 0; }
    int main(void) {
      pthread_t threads[40];
      sigset_t term;
      sigemptyset(&term);
      sigaddset(&term, SIGTERM);
      sem_init(&gate, 0, 0);
      sigaction(SIGFPE, &(struct sigaction){.sa_handler = note}, 0);
      signal(SIGTERM, note);
      pthread_sigmask(SIG_BLOCK, &term, 0);
      for (int i = 0; i < 40; i++) {
        pthread_create(threads + i, 0, i == 0 ? lock : i == 1 ? spin : nap, 0);
        while (started <= i) usleep(1000);
      }
      pthread_sigmask(SIG_UNBLOCK, &term, 0);
      puts("ready"), fflush(0);
      while (!told) usleep(1000);
      done = 1;
      sem_post(&gate);
      for (int i = 0; i < 40; i++) pthread_join(threads[i], 0);
      printf("%d woken", woken);
    }"""
ENDS = """
    program p
      integer :: n, map(3)
      character(9) :: w
      call get_command_argument(1, w)
      n = 9 + command_argument_count()
      map = 1
      if (w == 'read') read(w, *) n
      if (w == 'open') open(10, file='/no/such', status='old')
      if (w == 'index') print *, map(n)
      if (w == 'error') error stop 'bad grid'
      if (w == 'quiet') error stop 4, quiet=.true.
      if (w == 'code') stop 3
      if (w == 'done') stop 'done'
      if (w == 'exit') call exit(5)
      if (w == 'divide') print *, 1d0 / (n - 10)
    end program"""


def line_of(word):
    return next(number for number, line in enumerate(ENDS.split("\n"), 1) if f"'{word}'" in line)


class Hangs(WatchedTest):
    def spinner(self, prepare=""):
        return self.build(SPINS, "-O0", f"-DPREPARE={prepare}")

    def terminate(self, program):
        command = [FPE, "run", "--out", self.dir / "out", "--", program]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
            self.assertEqual(job.stdout.readline(), "ready\n")
            job.send_signal(signal.SIGTERM)
            return job.stdout.read(), job.stderr.read(), job.wait()

    def test_timeout_gives_every_thread_of_every_process(self):
        program = self.spinner()
        run = self.watch("sh", "-c", f"{program} & {program}", flags=["--timeout", "1"])
        self.assert_finds(run, "timeout", 124, 2)
        self.assertEqual(run.stdout, "ready\n" * 2)
        self.assertRegex(run.stderr, "step=NaN")
        self.assertNotIn("outlived", run.stderr)
        self.assertIn("fpe run --timeout 1 -- ", run.stderr)
        self.assert_clean(self.build("int main(void) {}"), flags=["--timeout", "100"])

    def test_main_thread_that_has_ended_is_not_waited_for(self):
        program = self.build("""
            #include <pthread.h>
            void *rest(void *first) {
              pthread_join((pthread_t)first, 0);
              while (access("/proc/self/exe", F_OK) == 0) usleep(1000);
              puts("ready"), fflush(0);
              pause();
            }
            int main(void) {
              pthread_t thread;
              pthread_create(&thread, 0, rest, (void *)pthread_self());
              pthread_exit(0);
            }""", "-pthread")
        env = {"LD_PRELOAD": str(LIBFPE), "FPE_OPTIONS": f"out={self.dir}/out"}
        with subprocess.Popen([program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as job:
            job.stdout.readline()
            job.terminate()
            self.assertEqual(job.wait(timeout=7), -signal.SIGTERM)  # an answer is awaited for 8 s

    def test_timeout_of_a_program_that_waits_for_signals(self):
        run = self.watch(self.build("""
            int main(void) {
              sigset_t all;
              int number;
              sigfillset(&all);
              sigprocmask(SIG_BLOCK, &all, 0);
              sigwait(&all, &number); // FAULT
              printf("%d", number);
            }"""), flags=["--timeout", "1"])
        self.assert_finds(run, "timeout", 124)
        self.assertEqual(run.stdout, "15")

    def test_timeout_while_it_keeps_going(self):
        program = self.build("int main(void) { for (;;) sink = one / zero; }")
        run = self.watch(program, flags=["--timeout", "1", "--keep-going"])
        places = {(found["kind"], found["blame"]["function"]) for found in run.findings}
        self.assertEqual(places, {("divide-by-zero", "main"), ("timeout", "main")})

    def test_sigterm_is_no_failure(self):
        output, errors, status = self.terminate(self.spinner())
        self.assertEqual((output, status), ("", 143))
        for function, line in zip(["cross", "rest"], self.lines):
            self.assertIn(f"terminated in {function} at program.c:{line}", errors)
        self.assertEqual(self.call(FPE, "report", "out").returncode, 0)

    def test_own_handling_is_unchanged(self):
        output, errors, status = self.terminate(self.spinner("signal(SIGTERM, leave)"))
        self.assertEqual((output, status), ("saved\n", 0))
        self.assertRegex(errors, "(?s)terminated in cross.*step=NaN")
        self.assert_clean(self.build("""
            int main(void) {
              printf("%d", signal(SIGTERM, SIG_IGN) == SIG_DFL);
              raise(SIGTERM);
              signal(SIGTERM, SIG_DFL);
              int status, child = fork();
              if (!child) pause();
              kill(child, SIGTERM);
              wait(&status);
              printf("%d", status);
            }"""))

    def test_no_wait_of_another_thread_is_cut_short(self):
        output, errors, status = self.terminate(self.build(WORKERS, "-O0"))
        self.assertEqual((output, status), ("0 woken", 0))
        self.assertIn("terminated in spin", errors)

    def test_nor_is_the_sleep_that_follows_a_lock(self):
        source = WORKERS.replace("sigaction(SIGFPE", "// ").replace("sem_init(&gate, 0, 0)", "sem_init(&gate, 0, 8)")
        program = self.build(source.replace("i == 0 ? lock : i == 1 ? spin : nap", "turns").replace("int main", """
            void *turns(void *unused) {
              for (started++; !done; woken += usleep(100) != 0) sem_wait(&gate), woken += usleep(0) != 0, sem_post(&gate);
              return 0;
            }
            int main""").replace("started++", "__sync_add_and_fetch(&started, 1)"), "-O0")
        for _ in range(10):
            self.assertEqual(self.terminate(program)[0], "0 woken")

    def test_a_deadlock_has_every_thread(self):
        output, errors, status = self.terminate(self.build("""
            static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
            void leave(int number) { _exit(0); }
            void *stuck(void *unused) { pthread_mutex_lock(&held); return unused; }
            int main(void) {
              signal(SIGTERM, leave);
              pthread_mutex_lock(&held);
              pthread_create(&(pthread_t){0}, 0, stuck, 0);
              while (*(volatile int *)&held != 2) usleep(1000);
              usleep(200000), puts("ready"), fflush(0), pause();
            }""", "-O0"))
        self.assertEqual((output, status), ("", 0))
        self.assertIn("terminated in stuck", errors)

    def test_job_that_ends_its_helper_is_silent(self):
        run = self.watch("sh", "-c", f"{self.spinner()} & sleep 0.3; kill $!; wait")
        self.assertEqual(run.returncode, 0)
        self.assertNotRegex(run.stderr, "terminated|finding")

    def test_cpu_limit(self):
        run = self.watch(self.spinner("setrlimit(RLIMIT_CPU, &(struct rlimit){1, 9})"))
        self.assert_finds(run, "terminated", 128 + signal.SIGXCPU)


class Gfortran(WatchedTest):
    compiler, flags = "gfortran", ["-fcheck=bounds"]
    errors = {"read": "Bad integer", "open": "No such file", "index": "Index '10'"}

    def setUp(self):
        super().setUp()
        self.need_program(self.compiler)

    def fortran(self, *flags, source=ENDS):
        self.write("ends.f90", source)
        self.assertEqual(self.call(self.compiler, "ends.f90", *self.flags, *flags, "-o", "ends").returncode, 0)
        return self.dir / "ends"

    def test_runtime_errors_have_their_line_also_without_g(self):
        for flags in ["-g"], ["-O2"]:
            program = self.fortran(*flags)
            for word, message in self.errors.items():
                with self.subTest(word, flags=flags):
                    plain, run = self.call(program, word), self.watch(program, word)
                    (found,) = run.findings
                    self.assertEqual((found["kind"], found["blame"]["line"]), ("fortran-runtime", line_of(word)))
                    self.assertEqual(found["blame"]["file"], str(self.dir / "ends.f90"))
                    self.assertRegex(found["cause"], f"^[^(:][^\n]*{message[1:]}[^\n]*$")
                    self.assertIn("\n".join(plain.stderr.split("\n")[:2]), run.stderr)

    def test_stop(self):
        program = self.fortran("-g")
        for word, status in ("error", 1), ("quiet", 4), ("code", 3):
            run = self.watch(program, word)
            self.assertEqual((run.sites, run.returncode), ([("stop", line_of(word), 1)], status))
            self.assertIn(f"with status {status}", run.findings[0]["cause"])
        for word, status in ("done", 0), ("exit", 5), ("none", 0):
            run = self.watch(program, word)
            self.assertEqual((run.findings, run.returncode), ([], status))
            self.assertNotIn("fpe", run.stderr)

    def test_stop_that_ends_python(self):
        library = self.fortran("-g", "-shared", "-fPIC", source="subroutine drag\n  stop\nend")
        run = self.watch(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}').drag_()")
        self.assertEqual((run.sites, run.returncode), ([("stop", 2, 1)], 1))
        for rule, status in ("stop:drag", 0), ("*:drag", 1):
            self.assertEqual(self.call(FPE, "report", run.out, "--suppressions", self.write("rules", rule)).returncode, status)

    def test_advice_is_for_fortran(self):
        for flags in ["-g"], []:
            (found,) = self.watch(self.fortran(*flags), "divide").findings
            self.assertIn("the module fpe_robust", found["fix"])
            self.assertNotRegex(found["fix"], r"\.h\b|clang")

    def test_absent_argument(self):
        (found,) = self.watch(self.fortran("-g", source="""
            module slots
            contains
              integer function slot(tag, fresh)
                integer :: tag
                logical, optional :: fresh
                slot = tag
                if (present(fresh) .and. fresh) slot = -tag
              end function
            end module
            use slots
            print *, slot(3, .true.), slot(4)
            end""")).findings
        self.assertEqual(found["notes"], ["fresh is an optional argument, and is absent in this call."])
        self.assertIn("if (present(fresh)) of its own", found["fix"])


class StaticGfortran(Gfortran):
    flags = ["-fcheck=bounds", "-static-libgfortran"]
    test_stop_that_ends_python = test_advice_is_for_fortran = test_absent_argument = None


class Flang(Gfortran):
    compiler = str(max(Path("/usr/lib").glob("llvm-*/bin/flang-new"), default="flang"))
    flags = [f"-L{Path(compiler).parent.parent}/lib"]
    errors = {"read": "Bad character", "open": "No such file"}


if __name__ == "__main__":
    main()
