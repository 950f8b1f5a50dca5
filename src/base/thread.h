#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a named thread that takes no signals. False, with errno set, if it cannot. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
