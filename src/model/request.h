/* A wish for GPUs, in a form that other waiters can weigh too. Start from {0}. */
#pragma once

#include "base/word_list.h"
#include "model/device.h"

struct request {
    /* What each of its reservations will say. While it waits, the start is when it began to. */
    struct reservation terms;
    long count;
    struct word_list eligible; /* UUIDs of the devices that would do, busy or not */
    struct word_list within;   /* ids of the jobs that it was started by */
    bool renews;               /* it may have GPUs that its user has reserved or is working on */
    bool stopped;              /* its process does not run, so it is skipped */
};

struct request_list {
    struct request *items; /* oldest first */
    size_t count;
};

const char *request_id(const struct request *request);
bool request_shares(const struct request *request);
double request_memory_bytes(const struct request *request);
/* Whether some device would do for both. */
bool request_competes(const struct request *one, const struct request *other);

/* Fills in the reservation that it would have on this device. */
void request_describe(const struct request *request, struct device device,
                      struct reservation *empty);

void request_finish(struct request *request);
void request_list_finish(struct request_list *list);
