/* Allocation that cannot fail: running out of memory aborts. Callers free with free(). */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed memory for `count` items. */
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t item_size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t item_size);
char *memory_copy_text(const char *text);

/* Makes room for item number `count` in an array that only this function has ever allocated, and
 * zeroes it. The capacity follows from the count, so the array needs no field for it. */
__attribute__((returns_nonnull)) void *memory_grow(void *items, size_t count, size_t item_size);

/* Adds a zeroed item and gives its address, which holds until the next append. */
#define ARRAY_APPEND(items, count)                                                                 \
    ((items) = memory_grow((items), (count), sizeof *(items)), &(items)[(count)++])
