/* GPU performance metrics: the mean of a timeline between two samples. */
#include "base/memory.h"
#include "call.h"
#include "workload.h"

#include <stdlib.h>

#define SHORTEST_WINDOW_SECONDS 0.1

struct nvml_opaque_sample {
    struct device device;
    double time;
};

nvml_status nvmlGpmQueryDeviceSupport(nvml_handle handle, nvml_gpm_support *support)
{
    BEGIN_DEVICE(handle);
    if (support->version != NVML_GPM_VERSION)
        return NVML_ARGUMENT_VERSION_MISMATCH;
    return device_unsigned(&device, "gpm", &support->supported);
}

nvml_status nvmlGpmSampleAlloc(nvml_gpm_sample *sample)
{
    RETURN_ON_FAILURE(call_begin(__func__, -1));
    *sample = memory_new(1, sizeof **sample);
    return NVML_OK;
}

nvml_status nvmlGpmSampleFree(nvml_gpm_sample sample)
{
    free(sample);
    return call_begin(__func__, -1);
}

nvml_status nvmlGpmSampleGet(nvml_handle handle, nvml_gpm_sample sample)
{
    BEGIN_DEVICE(handle);
    *sample = (struct nvml_opaque_sample){device, sim_now()};
    return device_is_split(&device) ? NVML_NOT_SUPPORTED : NVML_OK;
}

nvml_status nvmlGpmMigSampleGet(nvml_handle handle, unsigned gpu_instance, nvml_gpm_sample sample)
{
    BEGIN_DEVICE(handle);
    for (device.slot = 0; device.slot < SIM_MIG_SLOTS; device.slot++) {
        *sample = (struct nvml_opaque_sample){device, sim_now()};
        if (record_number(device_record(&device), "gi", -1) == gpu_instance)
            return NVML_OK;
    }
    return NVML_INVALID_ARGUMENT;
}

static const char *key_of(unsigned id)
{
    switch (id) {
    case NVML_GPM_SM_ACTIVITY:
        return "sm_activity";
    case NVML_GPM_SM_OCCUPANCY:
        return "sm_occupancy";
    case NVML_GPM_TENSOR_ACTIVITY:
        return "tensor_activity";
    case NVML_GPM_DRAM_BANDWIDTH:
        return "dram_bandwidth";
    default:
        return "none";
    }
}

nvml_status nvmlGpmMetricsGet(nvml_gpm_query *query)
{
    RETURN_ON_FAILURE(call_begin(__func__, -1));
    if (query->version != NVML_GPM_VERSION)
        return NVML_ARGUMENT_VERSION_MISMATCH;
    const struct device *device = &query->later->device;
    double from = query->earlier->time, to = query->later->time;
    if (from == 0 || to - from < SHORTEST_WINDOW_SECONDS)
        return NVML_INVALID_ARGUMENT;
    for (nvml_gpm_metric *metric = query->metrics; metric < query->metrics + query->count;
         metric++) {
        metric->status = NVML_OK;
        if (device->slot == SIM_NO_SLOT)
            metric->status = workload_mean(device, key_of(metric->id), from, to, &metric->value);
        else
            metric->value = record_number(device_record(device), key_of(metric->id), 0);
    }
    return NVML_OK;
}
