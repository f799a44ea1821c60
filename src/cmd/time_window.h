/* What --since and --until mean for a file: a time from its first sample (10m), a time of day
 * (14:30), or a date and time (2026-03-01 14:30), in the local zone unless one is named. */
#pragma once

#include "cmd/options.h"

struct time_limits {
    double since, until;
};

bool time_window_resolve(struct time_limits *window, const struct options *options,
                         double first_time, bool untimed, struct error *error);
