/* The driver's own history: its rings of samples, and accounting mode's peaks. */
#include "workload.h"

#include <math.h>

enum {
    LOAD_RING_SLOTS = 71,
    POWER_RING_SLOTS = 119,
    POWER_RATE = 50
};

nvml_status nvmlDeviceGetSamples(nvml_handle handle, unsigned type, unsigned long long since,
                                 unsigned *value_type, unsigned *count, nvml_sample *samples)
{
    static const char *const keys[] = {"power", "util", "memory_busy"};
    BEGIN_DEVICE(handle);
    const char *unused;
    RETURN_ON_FAILURE(gpu_text(device.gpu, "rings", &unused));
    bool is_power = type == NVML_RING_OF_POWER;
    if (type > NVML_RING_OF_MEMORY || (!is_power && device_is_split(&device)))
        return NVML_NOT_SUPPORTED;
    double period = is_power ? 1.0 / POWER_RATE : workload_period(&device);
    unsigned capacity = *count, slots = is_power ? POWER_RING_SLOTS : LOAD_RING_SLOTS;
    /* Some GPUs count from boot, not from the Unix epoch. */
    double origin = record_number(device.gpu->record, "ring_origin", 0);
    long long newest = (long long)(sim_now() / period);
    *value_type = NVML_UNSIGNED;
    *count = samples == NULL ? slots : 0;
    for (long long slot = newest - slots + 1; samples != NULL && slot <= newest; slot++) {
        double end = (double)slot * period, value;
        unsigned long long stamp = (unsigned long long)((end - origin) * 1e6);
        if (stamp <= since || *count == capacity)
            continue;
        RETURN_ON_FAILURE(workload_mean(&device, keys[type], end - period, end, &value));
        samples[(*count)++] = (nvml_sample){
            stamp, {.as_unsigned = (unsigned)llround(is_power ? 1000 * value : value)}};
    }
    return *count > 0 ? NVML_OK : NVML_NOT_FOUND;
}

nvml_status nvmlDeviceGetAccountingMode(nvml_handle handle, unsigned *mode)
{
    BEGIN_DEVICE(handle);
    return device_unsigned(&device, "accounting", mode);
}

nvml_status nvmlDeviceGetAccountingStats(nvml_handle handle, unsigned pid, nvml_accounting *stats)
{
    BEGIN_DEVICE(handle);
    if (record_number(device.gpu->record, "accounting", 0) != 1)
        return NVML_NOT_SUPPORTED;
    const struct job_file *job = workload_find_job(&device, pid);
    *stats = (nvml_accounting){.peak_bytes = job != NULL ? job->peak_bytes : 0};
    return job != NULL ? NVML_OK : NVML_NOT_FOUND;
}
