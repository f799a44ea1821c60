/* Threads for work that a hung disk can block, and that we must be able to leave behind. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* The thread takes no signals. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *context, struct error *error);

/* Returns whether it has ended. */
bool thread_join_within(pthread_t thread, double seconds);
