#include "collect/process_details.h"

#include "model/accounting.h"

#include <string.h>

static void collect_pids(struct pid_set *pids, const struct snapshot *snapshot)
{
    pids->count = 0;
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        const struct process_list *list = &snapshot->gpus[g].processes;
        for (size_t i = 0; i < list->count; i++)
            pid_set_add(pids, process_pid(&list->items[i]));
    }
    pid_set_sort(pids);
}

static void put_minors(struct process_details *details, const struct snapshot *snapshot,
                       struct buffer *request)
{
    size_t count = 0;
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        const struct gpu *gpu = &snapshot->gpus[g];
        bool has_node = value_known(&gpu->values[GPU_MINOR]);
        details->wants_suspects[g] =
            has_node && (details->had_gone_process[g] || accounting_has_ownerless_memory(gpu));
        count += details->wants_suspects[g];
    }
    wire_put_count(request, count);
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        if (details->wants_suspects[g])
            wire_put_count(request, (size_t)snapshot->gpus[g].values[GPU_MINOR].number);
    }
}

bool process_details_ask(struct process_details *details, const struct snapshot *snapshot,
                         const struct field_set *wanted, struct buffer *request)
{
    collect_pids(&details->pids, snapshot);
    process_list_finish(&details->described);
    buffer_append(request, wanted, sizeof *wanted);
    wire_put_count(request, details->pids.count);
    for (size_t i = 0; i < details->pids.count; i++)
        wire_put_count(request, (size_t)details->pids.pids[i]);
    put_minors(details, snapshot, request);
    return details->pids.count > 0 || memchr(details->wants_suspects, true, snapshot->gpu_count) ||
           memchr(wanted->host, true, sizeof wanted->host);
}

static bool join_gpu(const struct process_details *details, struct gpu *gpu)
{
    bool any_gone = false, any_thread = false;
    for (size_t i = 0; i < gpu->processes.count; i++) {
        struct process *process = &gpu->processes.items[i];
        long listed_pid = process_pid(process);
        const struct process *found =
            &details->described.items[pid_set_find(&details->pids, listed_pid)];
        row_overlay(process->values, found->values, PROCESS_FIELD_COUNT);
        any_gone = any_gone || value_is(&process->values[PROCESS_STATE], PROCESS_GONE);
        any_thread = any_thread || process_pid(process) != listed_pid;
    }
    /* Two listed threads can be one process. */
    if (any_thread)
        accounting_settle(gpu);
    return any_gone;
}

bool process_details_join(struct process_details *details, struct wire *reply,
                          struct snapshot *snapshot)
{
    wire_get_row(reply, &host_table, snapshot->values);
    for (size_t i = 0; i < details->pids.count; i++)
        wire_get_row(reply, &process_table, process_list_add(&details->described)->values);
    bool newly_gone = false;
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        struct gpu *gpu = &snapshot->gpus[g];
        bool any_gone = join_gpu(details, gpu);
        newly_gone = newly_gone || (any_gone && !details->had_gone_process[g]);
        details->had_gone_process[g] = any_gone;
        if (details->wants_suspects[g])
            wire_get_processes(reply, &gpu->suspects);
        if (!accounting_has_ownerless_memory(gpu))
            process_list_finish(&gpu->suspects);
    }
    return newly_gone;
}

bool process_details_reuse(const struct process_details *details, struct snapshot *snapshot)
{
    struct pid_set pids = {0};
    collect_pids(&pids, snapshot);
    bool same = pids.count == details->described.count && pids.count == details->pids.count &&
                (pids.count == 0 ||
                 memcmp(pids.pids, details->pids.pids, pids.count * sizeof *pids.pids) == 0);
    pid_set_finish(&pids);
    for (size_t g = 0; g < snapshot->gpu_count && same; g++)
        join_gpu(details, &snapshot->gpus[g]);
    return same;
}

void process_details_give_up(struct snapshot *snapshot)
{
    for (size_t g = 0; g < snapshot->gpu_count; g++) {
        const struct process_list *list = &snapshot->gpus[g].processes;
        for (size_t i = 0; i < list->count; i++) {
            struct value *values = list->items[i].values;
            for (size_t field = 0; field < PROCESS_FIELD_COUNT; field++) {
                if (values[field].status == VALUE_NOT_ASKED)
                    value_set_missing(&values[field], VALUE_TIMED_OUT);
            }
            value_set(&values[PROCESS_STATE], PROCESS_HIDDEN);
        }
    }
}

void process_details_finish(struct process_details *details)
{
    pid_set_finish(&details->pids);
    process_list_finish(&details->described);
}
