#include "base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int bl_process_start(const char *const *argv, int *output) {
  int ends[2] = {-1, -1};
  if (output && pipe2(ends, O_CLOEXEC)) return -1;
  pid_t parent = getpid(), id = fork();
  if (id == 0) {
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (output) dup2(ends[1], STDOUT_FILENO);
    if (getppid() == parent) execv("/proc/self/exe", (char *const *)argv);
    _exit(127);
  }
  if (output) {
    close(ends[1]);
    if (id < 0) close(ends[0]);
    *output = ends[0];
  }
  return id;
}

int bl_process_status(int id, bool wait) {
  int status = 0;
  if (waitpid(id, &status, wait ? 0 : WNOHANG) == 0) return -1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void bl_process_signal(int id, int number) {
  kill(id, number);
}

int bl_process_first_line(int output, char *line, int size) {
  int length = 0;
  while (length < size && read(output, line + length, 1) == 1 && line[length] != '\n') length++;
  close(output);
  return length;
}
