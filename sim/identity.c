/* The driver, its GPUs and their MIG instances: who they are. */
#include "base/units.h"
#include "call.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

nvml_status nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    RETURN_ON_FAILURE(call_begin(__func__, -1));
    return call_copy_text(version, size, call_driver_version());
}

nvml_status nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    RETURN_ON_FAILURE(call_begin(__func__, -1));
    *version = (int)record_number(scenario_current()->driver, "cuda", 13000);
    return NVML_OK;
}

nvml_status nvmlDeviceGetCount_v2(unsigned *count)
{
    RETURN_ON_FAILURE(call_begin(__func__, -1));
    *count = (unsigned)scenario_current()->gpu_count;
    return NVML_OK;
}

nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_handle *handle)
{
    RETURN_ON_FAILURE(call_begin(__func__, (int)index));
    if (index >= scenario_current()->gpu_count)
        return NVML_INVALID_ARGUMENT;
    *handle = call_handle(index, SIM_NO_SLOT);
    return NVML_OK;
}

nvml_status nvmlDeviceGetName(nvml_handle handle, char *name, unsigned size)
{
    BEGIN_DEVICE(handle);
    const char *model;
    RETURN_ON_FAILURE(gpu_text(device.gpu, "name", &model));
    const char *profile = record_text(device_record(&device), "profile");
    if (profile == NULL)
        return call_copy_text(name, size, model);
    snprintf(name, size, "%s MIG %s", model, profile);
    return NVML_OK;
}

nvml_status nvmlDeviceGetUUID(nvml_handle handle, char *uuid, unsigned size)
{
    BEGIN_DEVICE(handle);
    const char *given = record_text(device_record(&device), "uuid");
    struct label made =
        label_printf("%s-5e%06x-%04x-0000-0000-000000000000",
                     device.slot == SIM_NO_SLOT ? "GPU" : "MIG", device.index, device.slot + 1);
    return call_copy_text(uuid, size, given != NULL ? given : made.text);
}

nvml_status nvmlDeviceGetPciInfo_v3(nvml_handle handle, nvml_pci *pci)
{
    BEGIN_DEVICE(handle);
    const char *given = record_text(device.gpu->record, "bus_id");
    struct label made = label_printf("00000000:%02X:00.0", (device.index + 1) % 256);
    *pci = (nvml_pci){
        .device_id = (unsigned)record_number(device.gpu->record, "device_id", 0x233010DE),
        .subsystem_id = (unsigned)record_number(device.gpu->record, "subsystem_id", 0x16C110DE)};
    RETURN_ON_FAILURE(call_copy_text(pci->bus_id, sizeof pci->bus_id, given ? given : made.text));
    char *rest;
    pci->domain = (unsigned)strtoul(pci->bus_id, &rest, 16);
    pci->bus = (unsigned)strtoul(rest + 1, &rest, 16);
    pci->device = (unsigned)strtoul(rest + 1, &rest, 16);
    return call_copy_text(pci->legacy_bus_id, sizeof pci->legacy_bus_id, pci->bus_id + 4);
}

/* The key has a GPU's index for each link, or S for a switch. */
static nvml_status link_end(const struct device *device, unsigned link, const char **end)
{
    RETURN_ON_FAILURE(gpu_text(device->gpu, "nvlink", end));
    for (; link > 0 && *end != NULL; link--) {
        const char *comma = strchr(*end, ',');
        *end = comma != NULL ? comma + 1 : NULL;
    }
    return *end != NULL ? NVML_OK : NVML_INVALID_ARGUMENT;
}

nvml_status nvmlDeviceGetNvLinkState(nvml_handle handle, unsigned link, unsigned *active)
{
    BEGIN_DEVICE(handle);
    const char *end;
    *active = 1;
    return link_end(&device, link, &end);
}

nvml_status nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_handle handle, unsigned link, nvml_pci *pci)
{
    BEGIN_DEVICE(handle);
    const char *end;
    RETURN_ON_FAILURE(link_end(&device, link, &end));
    if (*end != 'S')
        return nvmlDeviceGetPciInfo_v3(call_handle(strtoul(end, NULL, 10), SIM_NO_SLOT), pci);
    *pci = (nvml_pci){.bus = 0xF0, .bus_id = "00000000:F0:00.0"};
    return NVML_OK;
}

nvml_status nvmlDeviceGetCudaComputeCapability(nvml_handle handle, int *major, int *minor)
{
    BEGIN_DEVICE(handle);
    double capability;
    RETURN_ON_FAILURE(device_number(&device, "capability", &capability));
    *major = (int)capability;
    *minor = (int)lround(10 * (capability - *major));
    return NVML_OK;
}

nvml_status nvmlDeviceGetMinorNumber(nvml_handle handle, unsigned *minor)
{
    BEGIN_DEVICE(handle);
    *minor = (unsigned)record_number(device.gpu->record, "minor", device.index);
    return NVML_OK;
}

nvml_status nvmlDeviceGetMigMode(nvml_handle handle, unsigned *current, unsigned *pending)
{
    BEGIN_DEVICE(handle);
    RETURN_ON_FAILURE(device_unsigned(&device, "mig", current));
    *pending = (unsigned)record_number(device.gpu->record, "mig_pending", *current);
    return NVML_OK;
}

nvml_status nvmlDeviceGetMaxMigDeviceCount(nvml_handle handle, unsigned *count)
{
    BEGIN_DEVICE(handle);
    *count = device_is_split(&device) ? SIM_MIG_SLOTS : 0;
    return NVML_OK;
}

nvml_status nvmlDeviceGetMigDeviceHandleByIndex(nvml_handle handle, unsigned slot,
                                                nvml_handle *instance)
{
    BEGIN_DEVICE(handle);
    if (slot >= SIM_MIG_SLOTS)
        return NVML_INVALID_ARGUMENT;
    if (device.gpu->instances[slot].words == NULL)
        return NVML_NOT_FOUND;
    *instance = call_handle((size_t)device.index, (int)slot);
    return NVML_OK;
}

static nvml_status instance_id(const struct device *device, const char *key, unsigned *id)
{
    *id = (unsigned)record_number(device_record(device), key, 0);
    return device->slot != SIM_NO_SLOT ? NVML_OK : NVML_NOT_SUPPORTED;
}

nvml_status nvmlDeviceGetGpuInstanceId(nvml_handle handle, unsigned *id)
{
    BEGIN_DEVICE(handle);
    return instance_id(&device, "gi", id);
}

nvml_status nvmlDeviceGetComputeInstanceId(nvml_handle handle, unsigned *id)
{
    BEGIN_DEVICE(handle);
    return instance_id(&device, "ci", id);
}
