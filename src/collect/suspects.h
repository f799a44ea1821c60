/* Finds processes that have a GPU's device file open although the driver does not list them, such
 * as data loader workers that outlived their parent. They are suspects, not proven owners. */
#pragma once

#include "collect/pid_set.h"
#include "model/snapshot.h"

/* It lives as long as the process. */
struct suspects *suspects_create(void);

/* Looks through /proc, at most every FIELD_SLOW_SECONDS. `owners` are the running processes that
 * the driver lists; they, their children and the `launchers` that are their parents are above
 * suspicion. */
void suspects_update(struct suspects *suspects, const struct field_set *wanted,
                     const struct pid_set *owners, const struct pid_set *launchers);

/* Appends the suspects of /dev/nvidia<minor>. */
void suspects_list(const struct suspects *suspects, size_t minor, struct process_list *list);
