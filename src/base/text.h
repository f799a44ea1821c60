/* The one place that makes other people's text safe to print, and measures it.
 * Safe text is valid UTF-8 with no control, direction or invisible formatting characters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <wchar.h>

/* Call once at start-up. Returns whether the user's locale can show more than ASCII. */
bool text_setup(void);

/* A safe copy, which the caller frees. White space and NUL become a space, and whatever else is
 * unsafe becomes U+FFFD. */
char *text_safe(const char *bytes, size_t length);

struct character {
    wchar_t code;
    int length; /* in bytes */
    int width;  /* in terminal columns */
};

struct character text_first_beyond_ascii(const char *text);

/* The first character of safe, non-empty text. */
static inline struct character text_first(const char *text)
{
    return *text >= ' ' && *text <= '~' ? (struct character){*text, 1, 1}
                                        : text_first_beyond_ascii(text);
}

bool text_starts_with(const char *text, const char *prefix);
