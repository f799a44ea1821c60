#include "collect/nvml_xids.h"

#include "base/clock.h"
#include "collect/machine.h"
#include "collect/sysroot.h"
#include "model/xid.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EVENTS_PER_SAMPLE = 16,
    LONGEST_RECORD = 8192,
    MOST_RECORDS = 100000
};

static void note(struct nvml_xids *xids, int number, double time)
{
    if (number <= 0 ||
        (xids->gravest != 0 && xid_describe(number).kind < xid_describe(xids->gravest).kind))
        return;
    xids->gravest = number;
    xids->time = time;
}

/* "4,1702,5140900,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=...", with microseconds since boot. */
static void read_record(struct nvml_xids *xids, const char *record, const char *mark)
{
    const char *text = strchr(record, ';'), *second = strchr(record, ',');
    const char *third = second != NULL ? strchr(second + 1, ',') : NULL;
    if (text != NULL && third != NULL && strncasecmp(text + 1, mark, strlen(mark)) == 0)
        note(xids, (int)strtol(text + 1 + strlen(mark), NULL, 10),
             machine_boot_time() + strtod(third + 1, NULL) / 1e6);
}

static void read_log(struct nvml_xids *xids, const char *bus_id)
{
    const char *colon = strchr(bus_id, ':');
    int log = colon != NULL
                  ? open(sysroot_path("/dev/kmsg").text, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                  : -1;
    if (log < 0)
        return;
    struct label mark = label_printf("NVRM: Xid (PCI:%04lx%.*s): ", strtoul(bus_id, NULL, 16),
                                     (int)strcspn(colon, "."), colon);
    struct buffer records = {0};
    for (int i = 0; i < MOST_RECORDS; i++) {
        buffer_truncate(&records, 0);
        long length = buffer_read(&records, log, LONGEST_RECORD);
        if (length == 0 ||
            (length < 0 && errno != EPIPE)) /* which says that some were overwritten */
            break;
        for (char *rest = records.data; rest != NULL;)
            read_record(xids, strsep(&rest, "\n"), mark.text);
    }
    buffer_finish(&records);
    close(log);
}

void nvml_xids_read(struct nvml_xids *xids, const struct nvml_target *target, bool looks_back)
{
    if (!xids->started) {
        xids->started = true;
        xids->refusal = NVML(target->library, nvmlEventSetCreate, &xids->events);
        if (xids->refusal == NVML_OK)
            xids->refusal = NVML(target->library, nvmlDeviceRegisterEvents, target->handle,
                                 NVML_EVENT_XID, xids->events);
        if (looks_back)
            read_log(xids, value_text_or(&target->values[GPU_BUS_ID], ""));
    }
    nvml_event event = {0};
    for (int i = 0; i < EVENTS_PER_SAMPLE && xids->refusal == NVML_OK &&
                    NVML(target->library, nvmlEventSetWait_v2, xids->events, &event, 0) == NVML_OK;
         i++)
        note(xids, (int)event.data, clock_wall());
    enum value_status none =
        xids->refusal == NVML_OK ? VALUE_NOT_APPLICABLE : nvml_status_reason(xids->refusal);
    target->values[GPU_XID] =
        (struct value){xids->gravest != 0 ? VALUE_PRESENT : none, .number = xids->gravest};
    target->values[GPU_XID_TIME] =
        (struct value){xids->gravest != 0 ? VALUE_PRESENT : none, .number = xids->time};
}
