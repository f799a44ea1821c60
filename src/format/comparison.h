/* What changed from one report to another. Both are taken as JSON, so a saved summary can serve. */
#pragma once

#include "format/report.h"

struct change {
    int gpu_index; /* -1 for the run as a whole */
    const char *name, *title;
    enum field_unit unit;
    double before, after;
};

struct changes {
    struct change *items; /* the caller frees it */
    size_t count;
};

/* Only figures that both have. With as many GPUs in each they pair up in order, since a job can
 * land on other GPUs each time; otherwise by index. */
struct changes comparison_of_report(const struct report *report);
json_t *comparison_json(const json_t *baseline, const json_t *current);

/* "+12%", "-3 points" or "same". */
struct label comparison_difference(const struct change *change);
