/* A command is a file that defines one of these, and a row in main.c. */
#pragma once

#include "cmd/options.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_TROUBLE = 3, /* done, and something is wrong */
    EXIT_NO_GPU = 75,
    EXIT_WRAPPER_FAILED = 125,
};

struct command {
    const char *name;
    const char *operands; /* for the usage line */
    int least_operands, most_operands;
    bool wraps_command; /* its operands are another program's, and so are its exit statuses */
    const char *summary;
    const char *details; /* whole lines, after the options */
    option_mask accepted;
    int (*run)(const struct options *options);
    /* In place of all but the name and the summary, for one that has another tool's command line.
     */
    int (*run_raw)(int argc, char **argv);
    const char *link_name; /* called by this name, gpuwhy is that command */
};

extern const struct command status_command, top_command, run_command, report_command,
    record_command, doctor_command, threads_command, clean_command, smi_command, gpustat_command,
    pick_command, reserve_command, release_command, queue_command, fields_command, serve_command,
    history_command, usage_command;
