#include "base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/priority.h"

static void keep_our_end(const int ends[2], bool started, int *kept) {
  if (!kept) return;
  close(ends[1]);
  if (!started) close(ends[0]);
  *kept = ends[0];
}

typedef struct {
  const char *const *argv;
  int output, channel; /* -1: as ours */
  pid_t id;
} Child;

static void start_child(void *argument) {
  Child *child = argument;
  pid_t parent = getpid();
  child->id = fork();
  if (child->id) return;
  setpgid(0, 0);
  signal(SIGTTOU, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (child->output >= 0) dup2(child->output, STDOUT_FILENO);
  if (child->channel >= 0) dup2(child->channel, STDERR_FILENO);
  if (getppid() == parent) execv("/proc/self/exe", (char *const *)child->argv);
  _exit(127);
}

int bl_process_start(const char *const *argv, int *output, int *channel) {
  int ends[2] = {-1, -1}, sockets[2] = {-1, -1};
  if (output && pipe2(ends, O_CLOEXEC)) return -1;
  if (channel && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets)) {
    keep_our_end(ends, false, output);
    return -1;
  }
  Child child = {argv, ends[1], sockets[1], -1};
  priority_call_unlowered(start_child, &child);
  pid_t id = child.id;
  keep_our_end(ends, id > 0, output);
  keep_our_end(sockets, id > 0, channel);
  return id;
}

int bl_process_status(int id, bool wait) {
  int status = 0;
  if (waitpid(id, &status, wait ? 0 : WNOHANG) == 0) return -1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int bl_process_first_line(int output, char *line, int size) {
  int length = 0;
  while (length < size && read(output, line + length, 1) == 1 && line[length] != '\n') length++;
  close(output);
  return length;
}

void bl_process_send(int channel, const char *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t sent = send(channel, bytes + done, size - done, MSG_NOSIGNAL);
    if (sent <= 0) break;
    done += (size_t)sent;
  }
  shutdown(channel, SHUT_WR);
}

int bl_process_receive(int channel, char *bytes, int size, bool wait) {
  ssize_t received = recv(channel, bytes, (size_t)size, wait ? 0 : MSG_DONTWAIT);
  return received > 0 ? (int)received : 0;
}
