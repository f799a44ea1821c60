/* Works out why NVML did not start, and what to do about it. */
#pragma once

#include "base/error.h"
#include "collect/nvml_abi.h"

/* How the message for a machine without the driver starts. */
#define NVML_NO_LIBRARY "no NVIDIA driver library"

/* `tried` has a line for each place that was tried. */
void nvml_advise_no_library(const char *tried, struct error *error);
void nvml_advise_start_failure(nvml_status status, const char *library_path, struct error *error);
