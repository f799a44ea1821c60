/* Whether a new job would have a GPU to itself. Unknown is never free. */
#pragma once

#include "model/snapshot.h"

/* Of one MIG instance, or with NULL of the whole GPU. */
enum availability availability_of(const struct snapshot *snapshot, const struct gpu *gpu,
                                  const struct instance *instance);
