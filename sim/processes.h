/* The process lists, for the public calls and for nvidia-smi's private ones. */
#pragma once

#include "call.h"

/* `list` is C, G or M. Each record starts with as much of an nvml_process_v2 as fits in it. */
nvml_status processes_fill(const char *call, nvml_handle handle, char list, unsigned *count,
                           void *records, size_t record_size);
