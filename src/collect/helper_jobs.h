/* What the helper does for each request. Every job runs on a lane and sends its own replies. */
#pragma once

#include "collect/lane.h"
#include "collect/machine.h"
#include "collect/nvml_device.h"
#include "collect/protocol.h"

/* A GPU's lane has the GPU's index as its number. */
enum {
    LANE_DRIVER = GPU_LIMIT,
    LANE_PROCESSES,
    LANE_COUNT
};

/* Every lane's context. Set the socket and the lock, and leave the rest zero. */
struct helper_state {
    int socket;
    pthread_mutex_t send_lock;

    /* Written by the start job, before any other is asked for. */
    struct nvml_library library;
    bool driver_started;
    bool driver_translates_pids;

    /* Each belongs to one lane. */
    struct nvml_device *devices[GPU_LIMIT];
    struct process_table *processes;
    struct suspects *suspects;
    struct machine_load load;
};

void helper_start_driver(struct lane *lane, const struct buffer *request);
/* Its request is the field set alone. */
void helper_read_gpu(struct lane *lane, const struct buffer *request);
/* Uses the wait for the driver to load what user names need. It sends no reply. */
void helper_prepare_processes(struct lane *lane, const struct buffer *request);
void helper_read_processes(struct lane *lane, const struct buffer *request);
void helper_stop_driver(struct lane *lane, const struct buffer *request);

void helper_send_failure(struct helper_state *state, const char *message);
