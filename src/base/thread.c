#include "base/thread.h"

#include <errno.h>
#include <signal.h>

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int problem = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!problem) pthread_setname_np(*thread, name);
  errno = problem;
  return !problem;
}

void thread_await(sem_t *semaphore) {
  while (sem_wait(semaphore)) continue;
}
