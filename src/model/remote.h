/* Another machine, as far as ssh has told us of it. */
#pragma once

#include "model/snapshot.h"

#include <jansson.h>

enum remote_state {
    REMOTE_WAITING,
    REMOTE_OK,
    REMOTE_UNREACHABLE,
    REMOTE_DENIED,
    REMOTE_SLOW,
    REMOTE_NO_GPUWHY,
    REMOTE_FAILED,
    REMOTE_NONSENSE,
};

struct remote {
    const char *name;
    enum remote_state state;
    struct value
        detail; /* what went wrong, or else the first thing that it said beside its answer */
    /* Only while it is ok: a sample, or the answer of another command with its exit status. */
    struct snapshot snapshot;
    json_t *answer; /* its texts are safe; NULL with status 75 */
    int exit_status;
    size_t warning_count; /* for the dashboard */
};

struct remotes {
    struct remote *items;
    size_t count;
};
