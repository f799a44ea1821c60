/* A GPU's Xid errors: from the driver as they happen, and earlier ones from the kernel's log. */
#pragma once

#include "collect/nvml_readers.h"

/* Start from {0}. */
struct nvml_xids {
    nvml_event_set events;
    bool started;
    nvml_status refusal;
    int gravest; /* 0 without one */
    double time;
};

/* `looks_back` also reads the kernel's log, the first time, if we may. */
void nvml_xids_read(struct nvml_xids *xids, const struct nvml_target *target, bool looks_back);
