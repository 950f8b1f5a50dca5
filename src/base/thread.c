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

static void *serve(void *argument) {
  for (Worker *worker = argument;; sem_post(&worker->ended)) {
    while (sem_wait(&worker->begin)) continue;
    worker->call(worker->argument);
  }
  return NULL;
}

bool worker_start(Worker *worker, const char *name) {
  sem_init(&worker->begin, 0, 0);
  sem_init(&worker->ended, 0, 0);
  return worker->started = thread_start(&worker->id, name, serve, worker);
}

void worker_begin(Worker *worker, void (*call)(void *argument), void *argument) {
  worker->call = call;
  worker->argument = argument;
  sem_post(&worker->begin);
}

void worker_await(Worker *worker) {
  while (sem_wait(&worker->ended)) continue;
}
