/* The lines of the process list: filtered, sorted, and grouped by user or by parent. */
#pragma once

#include "model/snapshot.h"
#include "tui/settings.h"

struct process_line {
    const struct gpu *gpu; /* NULL for a heading */
    /* Points into the snapshot. For a heading it is the first process under it. */
    const struct process *process;
    int depth;
    bool last_sibling;
    /* A user's totals, in which a process on several GPUs has its host figures counted once. */
    struct value totals[PROCESS_FIELD_COUNT];
    size_t member_count;
};

/* Start from {0}. */
struct process_lines {
    struct process_line *items;
    size_t count;
};

void process_lines_build(struct process_lines *lines, const struct snapshot *snapshot,
                         const struct settings *settings, const char *filter);

/* Whether its pid, user, command, container or job holds the text, in any case. */
bool process_matches(const struct process *process, const char *text);
