/* The messages between gpuwhy and its helper: a length, a kind, and a body in model/wire.h's
 * encoding. A request is not repeated until its answer has come. */
#pragma once

#include "model/wire.h"

enum message_kind {
    /* To the helper. */
    REQUEST_START,     /* whether to wake sleeping GPUs, whether user names will be wanted */
    REQUEST_GPUS,      /* field set, indices */
    REQUEST_PROCESSES, /* job pid, field set, PIDs in rising order, minors to find suspects for */
    /* From the helper. */
    REPLY_STARTING,  /* how many GPUs the kernel has; the answer follows */
    REPLY_STARTED,   /* host row, number of GPUs */
    REPLY_ASLEEP,    /* host row, GPUs; the driver was left alone */
    REPLY_FAILED,    /* message */
    REPLY_IDENTITY,  /* GPU; the answer follows */
    REPLY_GPU,       /* GPU */
    REPLY_PROCESSES, /* host row, a process for each PID, a list of suspects for each minor */
};

/* Empties the buffer and starts a message in it. */
void message_begin(struct buffer *message, enum message_kind kind);
/* Blocks until it is written. Fails, without SIGPIPE, if the other end is gone. */
bool message_send(struct buffer *message, int socket);

/* Bytes that have arrived and are not yet taken as messages. Start from {0}. */
struct inbox {
    struct buffer bytes;
    size_t taken;
};

/* Reads once. Fails at the end of the stream. Earlier bodies are no longer valid. */
bool inbox_fill(struct inbox *inbox, int socket);
/* Takes the next whole message, if there is one. */
bool inbox_take(struct inbox *inbox, enum message_kind *kind, struct wire *body);
