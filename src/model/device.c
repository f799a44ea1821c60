#include "model/device.h"

#include "base/memory.h"

#include <string.h>

static struct device device_at(const struct gpu *gpu, size_t position)
{
    return (struct device){gpu, position > 0 ? &gpu->instances[position - 1] : NULL};
}

struct device_list device_list_of(const struct snapshot *snapshot)
{
    struct device_list list = {0};
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        for (size_t i = 0; i <= snapshot->gpus[g].instance_count; i++)
            *ARRAY_APPEND(list.items, list.count) = device_at(&snapshot->gpus[g], i);
    }
    return list;
}

struct device device_find(const struct snapshot *snapshot, const char *uuid)
{
    for (size_t g = 0; g < snapshot->gpu_count && *uuid != '\0'; g++) {
        for (size_t i = 0; i <= snapshot->gpus[g].instance_count; i++) {
            if (strcmp(device_uuid(device_at(&snapshot->gpus[g], i)), uuid) == 0)
                return device_at(&snapshot->gpus[g], i);
        }
    }
    return (struct device){0};
}

const struct value *device_values(struct device device)
{
    return device.instance != NULL ? device.instance->values : device.gpu->values;
}

const char *device_uuid(struct device device)
{
    return value_text_or(&device_values(device)[GPU_UUID], "");
}

struct label device_number(struct device device)
{
    if (device.instance == NULL)
        return label_printf("%d", gpu_index(device.gpu));
    return label_printf("%d:%.0f", gpu_index(device.gpu),
                        value_or(&device.instance->values[GPU_INDEX], 0));
}
