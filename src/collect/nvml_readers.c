#include "collect/nvml_readers.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/units.h"
#include "collect/nvidia_kernel.h"

#include <math.h>
#include <string.h>

static void store(const struct nvml_reader *reader, struct value *value, double raw)
{
    double number = raw / reader->divisor;
    if (number >= reader->lowest && number <= reader->highest)
        value_set(value, number);
    else
        value_set_missing(value, VALUE_IMPLAUSIBLE);
}

static nvml_status finish(const struct nvml_reader *reader, const struct nvml_target *target,
                          nvml_status status, double raw)
{
    if (status == NVML_OK)
        store(reader, &target->values[reader->field], raw);
    return status;
}

static nvml_status read_text(const struct nvml_reader *reader, const struct nvml_target *target)
{
    char text[NVML_TEXT_SIZE + 1] = "";
    nvml_status status = NVML_AS(target->library, reader->call, nvmlDeviceGetName_type,
                                 target->handle, text, NVML_TEXT_SIZE);
    if (status == NVML_OK)
        value_set_text(&target->values[reader->field], text);
    return status;
}

static nvml_status read_plain(const struct nvml_reader *reader, const struct nvml_target *target)
{
    unsigned raw = 0;
    nvml_status status =
        NVML_AS(target->library, reader->call, nvmlDeviceGetFanSpeed_type, target->handle, &raw);
    return finish(reader, target, status, raw);
}

static nvml_status read_chosen(const struct nvml_reader *reader, const struct nvml_target *target)
{
    unsigned raw = 0;
    nvml_status status = NVML_AS(target->library, reader->call, nvmlDeviceGetClockInfo_type,
                                 target->handle, reader->argument, &raw);
    return finish(reader, target, status, raw);
}

/* The second result is a pending mode or a sampling period. */
static nvml_status read_first(const struct nvml_reader *reader, const struct nvml_target *target)
{
    unsigned raw = 0, second = 0;
    nvml_status status = NVML_AS(target->library, reader->call, nvmlDeviceGetEccMode_type,
                                 target->handle, &raw, &second);
    return finish(reader, target, status, raw);
}

static nvml_status read_wide(const struct nvml_reader *reader, const struct nvml_target *target)
{
    unsigned long long raw = 0;
    nvml_status status = NVML_AS(target->library, reader->call,
                                 nvmlDeviceGetTotalEnergyConsumption_type, target->handle, &raw);
    return finish(reader, target, status, (double)raw);
}

static nvml_status read_ecc(const struct nvml_reader *reader, const struct nvml_target *target)
{
    unsigned long long raw = 0;
    nvml_status status = NVML(target->library, nvmlDeviceGetTotalEccErrors, target->handle,
                              reader->argument, NVML_ECC_VOLATILE, &raw);
    return finish(reader, target, status, (double)raw);
}

static nvml_status read_bus_id(const struct nvml_reader *reader, const struct nvml_target *target)
{
    nvml_pci pci = {0};
    nvml_status status = NVML(target->library, nvmlDeviceGetPciInfo_v3, target->handle, &pci);
    size_t length = strnlen(pci.bus_id, sizeof pci.bus_id);
    if (status == NVML_OK)
        value_set_bytes(&target->values[reader->field], pci.bus_id, length);
    return status;
}

static nvml_status read_capability(const struct nvml_reader *reader,
                                   const struct nvml_target *target)
{
    int major = 0, minor = 0;
    nvml_status status =
        NVML(target->library, nvmlDeviceGetCudaComputeCapability, target->handle, &major, &minor);
    return finish(reader, target, status, 10.0 * major + minor);
}

static nvml_status read_numa(const struct nvml_reader *reader, const struct nvml_target *target)
{
    long node = nvidia_kernel_numa_node(value_text_or(&target->values[GPU_BUS_ID], ""));
    return finish(reader, target, node >= 0 ? NVML_OK : NVML_NOT_SUPPORTED, (double)node);
}

static nvml_status read_links(const struct nvml_reader *reader, const struct nvml_target *target)
{
    struct buffer peers = {0};
    for (unsigned link = 0; link < NVML_LINK_LIMIT; link++) {
        unsigned active = 0;
        nvml_pci pci = {0};
        nvml_status status =
            NVML(target->library, nvmlDeviceGetNvLinkState, target->handle, link, &active);
        if (status == NVML_OK && active &&
            NVML(target->library, nvmlDeviceGetNvLinkRemotePciInfo_v2, target->handle, link,
                 &pci) == NVML_OK)
            buffer_printf(&peers, "%s%.*s", peers.length > 0 ? "," : "", (int)sizeof pci.bus_id,
                          pci.bus_id);
    }
    bool linked = peers.length > 0;
    if (linked)
        value_set_text(&target->values[reader->field], peers.data);
    buffer_finish(&peers);
    return linked ? NVML_OK : NVML_NOT_SUPPORTED;
}

static nvml_status read_load(const struct nvml_reader *reader, const struct nvml_target *target)
{
    nvml_utilization load = {0};
    nvml_status status =
        NVML(target->library, nvmlDeviceGetUtilizationRates, target->handle, &load);
    store(reader, &target->values[GPU_MEMORY_BUSY], load.memory);
    return finish(reader, target, status, load.gpu);
}

static bool is_absent(nvml_status status)
{
    return nvml_status_reason(status) == VALUE_UNSUPPORTED ||
           status == NVML_ARGUMENT_VERSION_MISMATCH;
}

/* From driver 510 on, the old call counts the driver's reserve as used, so it is a last resort. */
static nvml_status read_memory(const struct nvml_reader *reader, const struct nvml_target *target)
{
    struct value *values = target->values;
    nvml_memory_v2 memory = {.version = NVML_VERSION_OF(nvml_memory_v2, 2)};
    nvml_status status = NVML(target->library, nvmlDeviceGetMemoryInfo_v2, target->handle, &memory);
    store(reader, &values[GPU_MEMORY_RESERVED], (double)memory.reserved);
    if (is_absent(status)) {
        bool old_driver = status == NVML_FUNCTION_NOT_FOUND;
        value_set_missing(&values[GPU_MEMORY_RESERVED],
                          old_driver ? VALUE_UNSUPPORTED : VALUE_FAILED);
        nvml_memory_v1 old = {0};
        status = NVML(target->library, nvmlDeviceGetMemoryInfo, target->handle, &old);
        memory = (nvml_memory_v2){.total = old.total, .free = old.free, .used = old.used};
    }
    store(reader, &values[GPU_MEMORY_USED], memory.used <= memory.total ? (double)memory.used : -1);
    store(reader, &values[GPU_MEMORY_FREE], memory.free <= memory.total ? (double)memory.free : -1);
    if (status == NVML_OK && memory.total == 0)
        return NVML_NOT_SUPPORTED;
    return finish(reader, target, status, (double)memory.total);
}

static nvml_status read_kind(const struct nvml_reader *reader, const struct nvml_target *target)
{
    static const char *const system_on_chips[] = {"GB10", "Orin", "Thor", "Tegra"};
    const char *name = value_text_or(&target->values[GPU_NAME], "");
    /* Only a GPU whose memory Linux manages, as on GH200, is a NUMA node. */
    unsigned node = 0;
    nvml_status status = NVML(target->library, nvmlDeviceGetNumaNodeId, target->handle, &node);
    enum memory_kind kind =
        status == NVML_OK && (int)node > 0 ? MEMORY_OS_MANAGED : MEMORY_DEDICATED;
    for (size_t i = 0; i < COUNT_OF(system_on_chips); i++) {
        if (strstr(name, system_on_chips[i]) != NULL)
            kind = MEMORY_SHARED;
    }
    return finish(reader, target, NVML_OK, kind);
}

static nvml_status read_heat(const struct nvml_reader *reader, const struct nvml_target *target)
{
    nvml_temperature heat = {NVML_VERSION_OF(nvml_temperature, 1), NVML_SENSOR_GPU, 0};
    nvml_status status = NVML(target->library, nvmlDeviceGetTemperatureV, target->handle, &heat);
    if (!is_absent(status))
        return finish(reader, target, status, heat.celsius);
    struct nvml_reader old = *reader;
    old.call = CALL_nvmlDeviceGetTemperature;
    return read_chosen(&old, target);
}

static nvml_status read_reasons(const struct nvml_reader *reader, const struct nvml_target *target)
{
    struct nvml_reader available = *reader;
    if (target->library->functions[reader->call] == NULL)
        available.call = CALL_nvmlDeviceGetCurrentClocksThrottleReasons;
    return read_wide(&available, target);
}

double nvml_value_number(unsigned type, nvml_value value)
{
    switch (type) {
    case NVML_DOUBLE:
        return value.as_double;
    case NVML_UNSIGNED:
        return value.as_unsigned;
    case NVML_UNSIGNED_LONG:
    case NVML_UNSIGNED_LONG_LONG:
        return (double)value.as_unsigned_long_long;
    case NVML_LONG_LONG:
        return (double)value.as_long_long;
    case NVML_INT:
        return value.as_int;
    default:
        return NAN;
    }
}

static nvml_status read_by_id(const struct nvml_reader *reader, const struct nvml_target *target)
{
    nvml_field field = {.id = reader->argument};
    nvml_status status = NVML(target->library, nvmlDeviceGetFieldValues, target->handle, 1, &field);
    double raw = nvml_value_number(field.type, field.value);
    return finish(reader, target, status == NVML_OK ? field.status : status, raw);
}

/* The upper bounds also keep out the driver's "not available" value, which is all ones. */
#define PERCENT 1, 0, 100
#define FAN_PERCENT 1, 0, 1000
#define CELSIUS 1, -60, 200
#define NONZERO_CELSIUS 1, 1, 200 /* cards without the sensor answer 0 */
#define MILLIWATTS 1000, 0, 1e5
#define NONZERO_MILLIWATTS 1000, 1, 1e5
#define MILLIJOULES 1000, 0, 1e15
#define TENTHS 10, 1, 100
#define MHZ 1, 0, 1e5
#define BYTES 1, 0, 1e15
#define KIB_PER_SECOND 1 / KIB, 0, 1e12
#define FROM(lowest, highest) 1, lowest, highest
#define TEXT 1, 0, 0

#define ROW(field, count, call, read, argument, range)                                             \
    {                                                                                              \
        GPU_##field, count, CALL_nvmlDeviceGet##call, read, argument, range                        \
    }

const struct nvml_reader nvml_readers[] = {
    ROW(UUID, 1, UUID, read_text, 0, TEXT),
    ROW(NAME, 1, Name, read_text, 0, TEXT),
    ROW(BUS_ID, 1, PciInfo_v3, read_bus_id, 0, TEXT),
    ROW(MINOR, 1, MinorNumber, read_plain, 0, FROM(0, GPU_LIMIT - 1)),
    ROW(COMPUTE_CAPABILITY, 1, CudaComputeCapability, read_capability, 0, TENTHS),
    ROW(CORE_COUNT, 1, NumGpuCores, read_plain, 0, FROM(1, 1e7)),
    ROW(NUMA_NODE, 1, PciInfo_v3, read_numa, 0, FROM(0, 1e4)),
    ROW(NVLINK_PEERS, 1, NvLinkState, read_links, 0, TEXT),
    ROW(MIG, 1, MigMode, read_first, 0, FROM(0, 1)),
    ROW(GPU_INSTANCE, 1, GpuInstanceId, read_plain, 0, FROM(0, 1e4)),
    ROW(COMPUTE_INSTANCE, 1, ComputeInstanceId, read_plain, 0, FROM(0, 1e4)),
    ROW(UTILIZATION, 2, UtilizationRates, read_load, 0, PERCENT),
    ROW(TEMPERATURE, 1, TemperatureV, read_heat, NVML_SENSOR_GPU, CELSIUS),
    ROW(MEMORY_TEMPERATURE, 1, FieldValues, read_by_id, NVML_FIELD_MEMORY_TEMPERATURE,
        NONZERO_CELSIUS),
    ROW(POWER, 1, PowerUsage, read_plain, 0, MILLIWATTS),
    ROW(POWER_LIMIT, 1, EnforcedPowerLimit, read_plain, 0, NONZERO_MILLIWATTS),
    ROW(ENERGY, 1, TotalEnergyConsumption, read_wide, 0, MILLIJOULES),
    ROW(FAN, 1, FanSpeed, read_plain, 0, FAN_PERCENT),
    ROW(GRAPHICS_CLOCK, 1, ClockInfo, read_chosen, NVML_CLOCK_OF_GRAPHICS, MHZ),
    ROW(SM_CLOCK, 1, ClockInfo, read_chosen, NVML_CLOCK_OF_SM, MHZ),
    ROW(MEMORY_CLOCK, 1, ClockInfo, read_chosen, NVML_CLOCK_OF_MEMORY, MHZ),
    ROW(VIDEO_CLOCK, 1, ClockInfo, read_chosen, NVML_CLOCK_OF_VIDEO, MHZ),
    ROW(SM_CLOCK_MAX, 1, MaxClockInfo, read_chosen, NVML_CLOCK_OF_SM, MHZ),
    ROW(MEMORY_CLOCK_MAX, 1, MaxClockInfo, read_chosen, NVML_CLOCK_OF_MEMORY, MHZ),
    ROW(PERFORMANCE_STATE, 1, PerformanceState, read_plain, 0, FROM(0, 15)),
    ROW(CLOCK_REASONS, 1, CurrentClocksEventReasons, read_reasons, 0, FROM(0, 1e9)),
    ROW(ENCODER, 1, EncoderUtilization, read_first, 0, PERCENT),
    ROW(DECODER, 1, DecoderUtilization, read_first, 0, PERCENT),
    ROW(PCIE_GENERATION, 1, CurrPcieLinkGeneration, read_plain, 0, FROM(1, 99)),
    ROW(PCIE_GENERATION_MAX, 1, MaxPcieLinkGeneration, read_plain, 0, FROM(1, 99)),
    ROW(PCIE_WIDTH, 1, CurrPcieLinkWidth, read_plain, 0, FROM(1, 99)),
    ROW(PCIE_WIDTH_MAX, 1, MaxPcieLinkWidth, read_plain, 0, FROM(1, 99)),
    ROW(PCIE_RX, 1, PcieThroughput, read_chosen, NVML_PCIE_RX, KIB_PER_SECOND),
    ROW(PCIE_TX, 1, PcieThroughput, read_chosen, NVML_PCIE_TX, KIB_PER_SECOND),
    ROW(ECC, 1, EccMode, read_first, 0, FROM(0, 1)),
    ROW(ECC_CORRECTED, 1, TotalEccErrors, read_ecc, NVML_ECC_CORRECTED, FROM(0, 1e15)),
    ROW(ECC_UNCORRECTED, 1, TotalEccErrors, read_ecc, NVML_ECC_UNCORRECTED, FROM(0, 1e15)),
    ROW(COMPUTE_MODE, 1, ComputeMode, read_plain, 0, FROM(0, COMPUTE_EXCLUSIVE_PROCESS)),
    ROW(PERSISTENCE, 1, PersistenceMode, read_plain, 0, FROM(0, 1)),
    ROW(ACCOUNTING, 1, AccountingMode, read_plain, 0, FROM(0, 1)),
    ROW(MEMORY_KIND, 1, NumaNodeId, read_kind, 0, FROM(0, MEMORY_OS_MANAGED)),
    /* Last, so that the process lists are read right after it. */
    ROW(MEMORY_TOTAL, 4, MemoryInfo_v2, read_memory, 0, BYTES),
};

const size_t nvml_reader_count = COUNT_OF(nvml_readers);

static void set_all_missing(const struct nvml_reader *reader, struct value *values,
                            enum value_status reason)
{
    for (int i = 0; i < reader->field_count; i++)
        value_set_missing(&values[(int)reader->field + i], reason);
}

static nvml_status run(const struct nvml_reader *reader, const struct nvml_target *target)
{
    nvml_status status = reader->read(reader, target);
    if (status != NVML_OK)
        set_all_missing(reader, target->values, nvml_status_reason(status));
    return status;
}

nvml_status nvml_read_field(const struct nvml_target *target, enum gpu_field field)
{
    for (size_t i = 0; i < nvml_reader_count; i++) {
        if (nvml_readers[i].field == field)
            return run(&nvml_readers[i], target);
    }
    return NVML_FUNCTION_NOT_FOUND;
}

static bool is_due(enum field_rate rate, enum value_status status, bool slow_due)
{
    if (status == VALUE_PRESENT)
        return rate == RATE_FAST || (rate == RATE_SLOW && slow_due);
    /* Support can come and go, with MIG mode for one, but not from one second to the next. */
    if (status == VALUE_UNSUPPORTED || status == VALUE_DENIED)
        return rate != RATE_CONSTANT && slow_due;
    return true;
}

nvml_status nvml_read_due(const struct nvml_target *target, const bool *wanted, bool slow_due)
{
    for (size_t i = 0; i < nvml_reader_count; i++) {
        const struct nvml_reader *reader = &nvml_readers[i];
        enum field_rate rate = gpu_table.fields[reader->field].rate;
        if (memchr(&wanted[reader->field], true, (size_t)reader->field_count) == NULL) {
            if (rate != RATE_CONSTANT)
                set_all_missing(reader, target->values, VALUE_NOT_ASKED);
        } else if (is_due(rate, target->values[reader->field].status, slow_due)) {
            nvml_status status = run(reader, target);
            if (nvml_status_is_fatal(status))
                return status;
        }
    }
    return NVML_OK;
}

void nvml_confirm_memory(const struct nvml_target *target)
{
    struct value again[GPU_FIELD_COUNT] = {0};
    nvml_read_field(&(struct nvml_target){target->library, target->handle, again},
                    GPU_MEMORY_TOTAL);
    if (value_or(&again[GPU_MEMORY_USED], INFINITY) < value_or(&target->values[GPU_MEMORY_USED], 0))
        row_overlay(target->values, again, GPU_FIELD_COUNT);
}
