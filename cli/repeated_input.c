#include "cli/repeated_input.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

bool repeated_input_open(struct repeated_input *input, const char *copy_path) {
  *input = (struct repeated_input){.start = lseek(STDIN_FILENO, 0, SEEK_CUR), .copy = -1};
  if (input->start >= 0)
    return true;
  input->copy = open(copy_path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
  return input->copy >= 0;
}

// SIGTERM gets through only while it waits, so no byte is read and then lost.
static _Noreturn void feed(int copy, int out) {
  char buffer[1 << 16];
  sigset_t none, stop;
  sigemptyset(&none);
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  signal(SIGTERM, SIG_DFL);
  for (off_t sent = 0;;) {
    sigprocmask(SIG_SETMASK, &none, NULL);
    ssize_t size = pread(copy, buffer, sizeof buffer, sent);
    if (size > 0) {
      if ((size = write(out, buffer, (size_t)size)) < 0)
        _exit(0);
      sent += size;
      continue;
    }
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    sigprocmask(SIG_SETMASK, &stop, NULL);
    size = read(STDIN_FILENO, buffer, sizeof buffer);
    if (size <= 0)
      _exit(0);
    if (write(copy, buffer, (size_t)size) != size)
      _exit(1);
  }
}

int repeated_input_begin(struct repeated_input *input) {
  if (input->copy < 0)
    return lseek(STDIN_FILENO, input->start, SEEK_SET) < 0 ? -1 : dup(STDIN_FILENO);
  int ends[2];
  if (pipe(ends) != 0 || (input->feeder = fork()) < 0)
    return -1;
  if (input->feeder == 0) {
    close(ends[0]);
    feed(input->copy, ends[1]);
  }
  close(ends[1]);
  return ends[0];
}

bool repeated_input_end(struct repeated_input *input) {
  int status = 0;
  if (input->feeder > 0) {
    kill(input->feeder, SIGTERM);
    waitpid(input->feeder, &status, 0);
  }
  input->feeder = 0;
  return !WIFEXITED(status) || WEXITSTATUS(status) == 0;
}
