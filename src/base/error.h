/* The one way to report a failure: return false (or NULL) and describe it in a caller's error.
 * The first line of a message names the thing and the cause; further lines give the remedy. */
#pragma once

#include <stdbool.h>

enum {
    ERROR_MESSAGE_SIZE = 2048
};

struct error {
    char message[ERROR_MESSAGE_SIZE];
};

void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For `return FAIL(error, ...)`. */
#define FAIL(...) (error_format(__VA_ARGS__), false)
