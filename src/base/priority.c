#include "base/priority.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/thread.h"

static struct {
  bool started;
  sem_t begin, ended;
  void (*call)(void *), *argument;
  sigset_t signals; /* the caller's mask, which a child inherits too */
  int error;
} starter;

static void *serve(void *unused) {
  for (;;) {
    sigset_t blocked;
    thread_await(&starter.begin);
    pthread_sigmask(SIG_SETMASK, &starter.signals, &blocked);
    starter.call(starter.argument);
    starter.error = errno;
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    sem_post(&starter.ended);
  }
  return unused;
}

void priority_lower(int niceness) {
  pthread_t id;
  sem_init(&starter.begin, 0, 0);
  sem_init(&starter.ended, 0, 0);
  starter.started = thread_start(&id, "starter", serve, NULL);
  if (starter.started) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
}

void priority_call_unlowered(void (*call)(void *), void *argument) {
  if (!starter.started) {
    call(argument);
    return;
  }
  starter.call = call;
  starter.argument = argument;
  pthread_sigmask(SIG_SETMASK, NULL, &starter.signals);
  sem_post(&starter.begin);
  thread_await(&starter.ended);
  errno = starter.error;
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
