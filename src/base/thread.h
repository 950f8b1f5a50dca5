#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* Starts a named thread that takes no signals. False, with errno set, if it cannot. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
/* As sem_wait, but a signal does not end it. */
void thread_await(sem_t *semaphore);
