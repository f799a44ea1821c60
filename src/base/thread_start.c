#include "base/thread_start.h"

#include "base/clock.h"

#include <signal.h>
#include <string.h>

bool thread_start(pthread_t *thread, void *(*work)(void *), void *context, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause == 0 ||
           FAIL(error, "cannot start a thread: %s\nCheck `ulimit -u`.", strerror(cause));
}

bool thread_join_within(pthread_t thread, double seconds)
{
    struct timespec deadline = clock_timespec(clock_wall() + seconds);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}
