/* Turns the PIDs that a driver lists into processes, and remembers them from sample to sample.
 * A process is its PID and start time, so a reused PID starts afresh. */
#pragma once

#include "model/snapshot.h"

/* It lives as long as the process. `driver_translates_pids` says whether the driver is new enough
 * to give PIDs as our own PID namespace numbers them. */
struct process_table *process_table_create(bool driver_translates_pids);

/* Takes PIDs in rising order, and keeps only those. */
void process_table_update(struct process_table *table, const struct field_set *wanted,
                          const long *pids, size_t count);

/* For a PID of the last update. The row's own pid differs where the driver listed a thread. */
const struct process *process_table_get(const struct process_table *table, long listed_pid);
