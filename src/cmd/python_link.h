/* The tie between the Python module and the gpuwhy that it has started: lines on our standard
 * input. The module is installed with this binary, so none of this is a released interface. */
#pragma once

#include "base/buffer.h"

#include <event2/event.h>
#include <sys/types.h>

/* Set the members up to the context and leave the rest zero. */
struct python_link {
    pid_t python;
    void (*on_line)(void *context, char *line); /* it may be NULL */
    /* It has said "stop" or ended, or a signal asks us to end. This can come more than once. */
    void (*on_stop)(void *context, bool is_signal);
    void *context;

    struct buffer input;
    struct event *input_event;
};

/* Runs the loop until it is broken. */
void python_link_run(struct python_link *link, struct event_base *events);
