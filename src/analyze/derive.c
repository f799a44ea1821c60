#include "analyze/derive.h"

#include "analyze/availability.h"

#include <math.h>

static void derive_ages(struct process_list *list, double now)
{
    for (size_t i = 0; i < list->count; i++) {
        struct value *values = list->items[i].values;
        const struct value *start = &values[PROCESS_START_TIME];
        if (value_known(start))
            value_set(&values[PROCESS_AGE], fmax(0, floor(now - start->number)));
        else
            value_set_missing(&values[PROCESS_AGE], start->status);
    }
}

void derive_fields(struct snapshot *snapshot)
{
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        struct gpu *gpu = &snapshot->gpus[g];
        value_set(&gpu->values[GPU_AVAILABILITY], availability_of(snapshot, gpu, NULL));
        for (size_t i = 0; i < gpu->instance_count; i++) {
            struct instance *instance = &gpu->instances[i];
            value_set(&instance->values[GPU_AVAILABILITY],
                      availability_of(snapshot, gpu, instance));
        }
        derive_ages(&gpu->processes, snapshot_time(snapshot));
        derive_ages(&gpu->suspects, snapshot_time(snapshot));
    }
}
