/* The demo's simulated 8-GPU server, as a pure function of time. */
#pragma once

#include "model/snapshot.h"

/* `seconds` counts from `start_time`, and may be negative. */
void demo_server_describe(double start_time, double seconds, struct snapshot *empty_snapshot);
