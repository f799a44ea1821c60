#include "collect/suspects.h"

#include "base/clock.h"
#include "base/memory.h"
#include "collect/process_table.h"
#include "collect/procfs.h"
#include "collect/sysroot.h"
#include "model/roles.h"

#include <dirent.h>
#include <stdlib.h>

/* Root on a busy machine can read millions of descriptors; a status must not wait for them all. */
#define SCAN_BUDGET_SECONDS 0.3
/* How many generations up a launcher's helper can be from the listed process that started it. */
enum {
    ANCESTOR_LIMIT = 4
};

struct holder {
    long pid;
    struct open_devices devices;
};

struct suspects {
    struct holder *holders;
    size_t count;
    double scan_due_at;
    struct process_table *table;
    struct buffer scratch;
};

struct suspects *suspects_create(void)
{
    struct suspects *suspects = memory_new(1, sizeof *suspects);
    suspects->table = process_table_create();
    return suspects;
}

static void scan(struct suspects *suspects)
{
    suspects->count = 0;
    DIR *directory = opendir(sysroot_path("/proc").text);
    if (directory == NULL)
        return;
    double deadline = clock_monotonic() + SCAN_BUDGET_SECONDS;
    const struct dirent *entry;
    while ((entry = readdir(directory)) != NULL && clock_monotonic() < deadline) {
        struct holder holder;
        if (units_parse_count(entry->d_name, PID_LIMIT, &holder.pid) &&
            procfs_read_open_devices(holder.pid, &holder.devices) && holder.devices.any)
            *ARRAY_APPEND(suspects->holders, suspects->count) = holder;
    }
    closedir(directory);
}

static bool is_suspect(struct suspects *suspects, long pid, const struct pid_set *owners)
{
    for (int generation = 0; generation <= ANCESTOR_LIMIT && pid > 1; generation++) {
        struct procfs_stat stat;
        if (pid_set_find(owners, pid) >= 0)
            return false;
        if (!procfs_read_stat(&suspects->scratch, pid, &stat))
            return generation > 0;
        if (generation == 0 &&
            role_is_bystander_name(label_printf("%.*s", (int)stat.name_length, stat.name).text))
            return false;
        pid = stat.parent_pid;
    }
    return pid_set_find(owners, pid) < 0;
}

void suspects_update(struct suspects *suspects, const struct field_set *wanted,
                     const struct pid_set *owners, const struct pid_set *launchers)
{
    if (clock_monotonic() >= suspects->scan_due_at) {
        scan(suspects);
        suspects->scan_due_at = clock_monotonic() + FIELD_SLOW_SECONDS;
    }
    struct pid_set pids = {0};
    for (size_t i = 0; i < suspects->count; i++) {
        long pid = suspects->holders[i].pid;
        if (pid_set_find(launchers, pid) < 0 && is_suspect(suspects, pid, owners))
            pid_set_add(&pids, pid);
    }
    pid_set_sort(&pids);
    process_table_update(suspects->table, wanted, &pids, true);
    pid_set_finish(&pids);
}

void suspects_list(const struct suspects *suspects, size_t minor, struct process_list *list)
{
    for (size_t i = 0; i < suspects->count; i++) {
        const struct holder *holder = &suspects->holders[i];
        const struct process *process = process_table_get(suspects->table, holder->pid);
        if (holder->devices.minors[minor] && process != NULL &&
            value_is(&process->values[PROCESS_STATE], PROCESS_RUNNING))
            process_list_append(list, process);
    }
}
