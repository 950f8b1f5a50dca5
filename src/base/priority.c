#include "base/priority.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"

static Worker starter;

typedef struct {
  void (*call)(void *), *argument;
  sigset_t signals; /* the caller's mask, which a child inherits too */
  int error;
} Errand;

static void run_errand(void *argument) {
  Errand *errand = argument;
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, &errand->signals, &blocked);
  errand->call(errand->argument);
  errand->error = errno;
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

void priority_lower(int niceness) {
  if (!worker_start(&starter, "starter")) return;
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
}

void priority_ask_short_slices(int microseconds) {
  /* The kernel's struct sched_attr, which older C libraries lack. */
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes = {0};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0)) return;
  attributes.runtime_ns = (uint64_t)microseconds * 1000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void priority_call_unlowered(void (*call)(void *), void *argument) {
  if (!starter.started) {
    call(argument);
    return;
  }
  Errand errand = {.call = call, .argument = argument};
  pthread_sigmask(SIG_SETMASK, NULL, &errand.signals);
  worker_begin(&starter, run_errand, &errand);
  worker_await(&starter);
  errno = errand.error;
}

/* LuaJIT's os.execute and io.popen come here, by the linker's --wrap. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_system(const char *command);
FILE *__real_popen(const char *command, const char *mode);

typedef struct {
  const char *command, *mode;
  int status;
  FILE *pipe;
} Shell;

static void run_shell(void *argument) {
  Shell *shell = argument;
  if (shell->mode)
    shell->pipe = __real_popen(shell->command, shell->mode);
  else
    shell->status = __real_system(shell->command);
}

int __wrap_system(const char *command) {
  Shell shell = {.command = command};
  priority_call_unlowered(run_shell, &shell);
  return shell.status;
}

FILE *__wrap_popen(const char *command, const char *mode) {
  Shell shell = {.command = command, .mode = mode};
  priority_call_unlowered(run_shell, &shell);
  return shell.pipe;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
