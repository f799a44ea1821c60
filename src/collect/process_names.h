/* Adds user names and command lines to processes, without ever blocking for long. */
#pragma once

#include "collect/lookups.h"
#include "model/snapshot.h"

/* It lives as long as the process. */
struct process_names {
    struct lookups user_lookups, command_lookups;
    struct lookup *users;
    size_t user_count;
};

void process_names_init(struct process_names *names);

/* Each process needs its pid and uid. An owner without a name gets the uid as a name. */
void process_names_fill(struct process_names *names, const struct field_set *wanted,
                        struct process *const *processes, size_t count);
