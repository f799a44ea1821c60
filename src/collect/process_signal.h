/* Signals a process, and never another one that has come to have its PID. */
#pragma once

#include "base/error.h"

bool process_signal_send(long pid, double start_ticks, int signal_number, struct error *error);
