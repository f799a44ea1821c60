/* cmocka, and what several unit tests need. */
#pragma once

#include "base/buffer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Seeded, so that a failure can be repeated. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}

static inline void mutate(struct buffer *bytes, uint64_t *seed)
{
    static const char letters[] = "00199,,;\n\n .:/-\"[#\033\xff";
    size_t at = random_below(seed, (uint32_t)bytes->length);
    size_t from = random_below(seed, (uint32_t)bytes->length);
    size_t furthest = at > from ? at : from;
    if (random_below(seed, 3) == 0)
        memmove(bytes->data + at, bytes->data + from,
                random_below(seed, 40) % (bytes->length - furthest));
    else
        bytes->data[at] = letters[random_below(seed, sizeof letters)];
}
