#include "cmd/python_link.h"

#include "base/clock.h"
#include "base/memory.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Its forks can keep our input open, and its exec closes it, so that says nothing of its life. */
#define PARENT_POLL_SECONDS 0.2
enum {
    READ_SIZE = 65536
};

static void on_input(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct python_link *link = context;
    if (buffer_read(&link->input, descriptor, READ_SIZE) <= 0) {
        event_del(link->input_event);
        return;
    }
    char *line = link->input.data;
    for (char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';
        if (strcmp(line, "stop") == 0)
            link->on_stop(link->context, false);
        else if (link->on_line != NULL)
            link->on_line(link->context, line);
    }
    buffer_drop_front(&link->input, (size_t)(line - link->input.data));
}

static void on_check(evutil_socket_t signal_number, short what, void *context)
{
    (void)what;
    const struct python_link *link = context;
    if (signal_number > 0 || getppid() != link->python)
        link->on_stop(link->context, getppid() == link->python);
}

void python_link_run(struct python_link *link, struct event_base *events)
{
    link->input_event = event_new(events, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, link);
    struct event *all[] = {event_new(events, -1, EV_PERSIST, on_check, link), link->input_event,
                           evsignal_new(events, SIGTERM, on_check, link),
                           evsignal_new(events, SIGINT, on_check, link)};
    struct timeval pause = clock_timeval(PARENT_POLL_SECONDS);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        event_add(all[i], i == 0 ? &pause : NULL);
    event_base_dispatch(events);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        event_free(all[i]);
    buffer_finish(&link->input);
}
