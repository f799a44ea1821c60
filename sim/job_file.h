/* How a real process tells the simulator what it does on a GPU: one shared, mapped file for each
 * process and GPU, in the directory that GPUWHY_SIM_JOBS names. The memory is held for as long as
 * the file is locked, so a forked child keeps it alive as it would on a real driver. */
#pragma once

enum {
    JOB_BURST_LIMIT = 4096
};

struct job_file {
    unsigned pid;
    int gpu;
    _Bool spins; /* its latest kernel was told to leave its memory alone */
    unsigned long long bytes, peak_bytes;
    _Atomic unsigned long long burst_count;
    struct {
        double start, end;     /* wall time */
    } bursts[JOB_BURST_LIMIT]; /* a ring */
};
