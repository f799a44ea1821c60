#include "collect/helper_jobs.h"

#include "collect/nvidia_kernel.h"
#include "collect/process_table.h"
#include "collect/stuck_marks.h"
#include "collect/suspects.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Sends and releases the message. If gpuwhy is gone, the main thread notices. */
static void reply(struct helper_state *state, struct buffer *message)
{
    pthread_mutex_lock(&state->send_lock);
    message_send(message, state->socket);
    pthread_mutex_unlock(&state->send_lock);
    buffer_finish(message);
}

void helper_send_failure(struct helper_state *state, const char *message)
{
    struct buffer out = {0};
    message_begin(&out, REPLY_FAILED);
    wire_put_text(&out, message);
    reply(state, &out);
}

static void describe_machine(struct value *host)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    value_set_text(&host[HOST_NAME], name);
    value_set(&host[HOST_WSL], machine_is_wsl());
    value_set(&host[HOST_IN_CONTAINER], machine_in_pid_namespace() && !machine_is_wsl());
    value_set(&host[HOST_SIMULATED], false);
}

static void send_asleep(struct helper_state *state, struct snapshot *inventory)
{
    struct label version = nvidia_kernel_version();
    value_set_missing(&inventory->values[HOST_CUDA_VERSION], VALUE_ASLEEP);
    value_set_missing(&inventory->values[HOST_DRIVER_VERSION], VALUE_ASLEEP);
    if (version.text[0] != '\0')
        value_set_text(&inventory->values[HOST_DRIVER_VERSION], version.text);
    struct buffer out = {0};
    message_begin(&out, REPLY_ASLEEP);
    wire_put_row(&out, inventory->values, HOST_FIELD_COUNT);
    wire_put_count(&out, inventory->gpu_count);
    for (size_t i = 0; i < inventory->gpu_count; i++) {
        gpu_set_unreadable(&inventory->gpus[i], STATE_ASLEEP, "--wake reads it, and wakes it");
        wire_put_gpu(&out, &inventory->gpus[i]);
    }
    reply(state, &out);
}

static void start_nvml(struct helper_state *state, struct snapshot *inventory)
{
    struct buffer out = {0};
    if (inventory->gpu_count > 0) {
        message_begin(&out, REPLY_STARTING);
        wire_put_count(&out, inventory->gpu_count);
        reply(state, &out);
    }
    struct error error;
    state->driver_started = nvml_library_start(&state->library, inventory->values, &error);
    if (!state->driver_started) {
        helper_send_failure(state, error.message);
        return;
    }
    const char *version = value_text_or(&inventory->values[HOST_DRIVER_VERSION], "");
    state->driver_translates_pids = nvidia_kernel_translates_pids(version);
    message_begin(&out, REPLY_STARTED);
    wire_put_row(&out, inventory->values, HOST_FIELD_COUNT);
    wire_put_count(&out, state->library.gpu_count);
    reply(state, &out);
}

void helper_start_driver(struct lane *lane, const struct buffer *request)
{
    struct helper_state *state = lane->context;
    bool wake = wire_get_count(&(struct wire){request->data, request->length, false}, 1);
    struct snapshot inventory = {0};
    describe_machine(inventory.values);
    nvidia_kernel_list_gpus(&inventory);
    if (!wake && nvidia_kernel_all_asleep(&inventory))
        send_asleep(state, &inventory);
    else if (stuck_marks_has(lane->number))
        helper_send_failure(state, "the NVIDIA driver is unresponsive: an earlier gpuwhy is still "
                                   "stuck in it\nLook for Xid lines in `sudo dmesg`. The machine "
                                   "probably needs a reboot.");
    else
        start_nvml(state, &inventory);
    snapshot_finish(&inventory);
}

static void send_gpu(struct helper_state *state, enum message_kind kind, const struct gpu *gpu)
{
    struct buffer out = {0};
    message_begin(&out, kind);
    wire_put_gpu(&out, gpu);
    reply(state, &out);
}

static void send_still_stuck(struct helper_state *state, int index)
{
    struct gpu gpu = {0};
    value_set(&gpu.values[GPU_INDEX], index);
    value_set(&gpu.values[GPU_VENDOR], VENDOR_NVIDIA);
    gpu_set_unreadable(&gpu, STATE_UNRESPONSIVE, "an earlier gpuwhy is still stuck on it");
    send_gpu(state, REPLY_GPU, &gpu);
    gpu_finish(&gpu);
}

void helper_read_gpu(struct lane *lane, const struct buffer *request)
{
    struct helper_state *state = lane->context;
    struct nvml_device **device = &state->devices[lane->number];
    if (*device == NULL && stuck_marks_has(lane->number)) {
        send_still_stuck(state, lane->number);
        return;
    }
    if (*device == NULL)
        *device = nvml_device_create(&state->library, lane->number);
    const struct gpu *identity = nvml_device_attach(*device);
    if (identity != NULL)
        send_gpu(state, REPLY_IDENTITY, identity);
    struct field_set wanted;
    memcpy(&wanted, request->data, sizeof wanted);
    send_gpu(state, REPLY_GPU, nvml_device_read(*device, &wanted));
}

static void put_suspects(struct helper_state *state, const struct field_set *wanted,
                         const struct pid_set *listed, struct wire *request, struct buffer *out)
{
    size_t minor_count = wire_get_count(request, GPU_LIMIT);
    if (minor_count == 0)
        return;
    struct pid_set owners = {0}, launchers = {0};
    for (size_t i = 0; i < listed->count; i++) {
        const struct process *process = process_table_get(state->processes, listed->pids[i]);
        if (!value_is(&process->values[PROCESS_STATE], PROCESS_RUNNING))
            continue;
        pid_set_add(&owners, process_pid(process));
        pid_set_add(&launchers, (long)process->values[PROCESS_PARENT].number);
    }
    pid_set_sort(&owners);
    pid_set_sort(&launchers);
    if (state->suspects == NULL)
        state->suspects = suspects_create();
    suspects_update(state->suspects, wanted, &owners, &launchers);
    for (size_t i = 0; i < minor_count; i++) {
        struct process_list list = {0};
        suspects_list(state->suspects, wire_get_count(request, GPU_LIMIT - 1), &list);
        wire_put_processes(out, &list);
        process_list_finish(&list);
    }
    pid_set_finish(&owners);
    pid_set_finish(&launchers);
}

void helper_prepare_processes(struct lane *lane, const struct buffer *request)
{
    (void)request;
    struct helper_state *state = lane->context;
    if (state->processes == NULL)
        state->processes = process_table_create();
}

void helper_read_processes(struct lane *lane, const struct buffer *request)
{
    struct helper_state *state = lane->context;
    struct wire body = {request->data, request->length, false};
    long job_pid = (long)wire_get_count(&body, PID_LIMIT);
    struct field_set wanted;
    wire_get_bytes(&body, &wanted, sizeof wanted);
    struct pid_set listed = {0};
    for (size_t count = wire_get_count(&body, PID_LIMIT); count > 0; count--)
        pid_set_add(&listed, (long)wire_get_count(&body, PID_LIMIT));

    helper_prepare_processes(lane, request);
    process_table_update(state->processes, &wanted, &listed, state->driver_translates_pids);
    if (job_pid > 0)
        process_table_mark_job(state->processes, job_pid);
    if (wanted.process[PROCESS_FIRST_PROBED])
        process_table_probe(state->processes, wanted.thorough);
    struct value host[HOST_FIELD_COUNT] = {0};
    machine_read_load(&state->load, &wanted, host);

    struct buffer out = {0};
    message_begin(&out, REPLY_PROCESSES);
    wire_put_row(&out, host, HOST_FIELD_COUNT);
    for (size_t i = 0; i < listed.count; i++) {
        const struct process *process = process_table_get(state->processes, listed.pids[i]);
        wire_put_row(&out, process->values, PROCESS_FIELD_COUNT);
    }
    put_suspects(state, &wanted, &listed, &body, &out);
    reply(state, &out);
    pid_set_finish(&listed);
}

void helper_stop_driver(struct lane *lane, const struct buffer *request)
{
    (void)request;
    const struct helper_state *state = lane->context;
    nvml_library_stop(&state->library);
}
