#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* Starts a named thread that takes no signals. False, with errno set, if it cannot. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* A thread that lasts as long as the process, and makes one call at a time for another thread. */
typedef struct {
  bool started;
  pthread_t id;
  sem_t begin, ended;
  void (*call)(void *argument), *argument;
} Worker;

bool worker_start(Worker *worker, const char *name);
void worker_begin(Worker *worker, void (*call)(void *argument), void *argument);
void worker_await(Worker *worker);
