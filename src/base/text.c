#include "base/text.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <ctype.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>

enum {
    REPLACEMENT_CODE = 0xFFFD
};
static const char replacement[] = "\xEF\xBF\xBD";

/* Printable by the C library's account, yet able to reorder, hide or widen their neighbours. */
static const struct {
    wchar_t first, last;
} deceptive[] = {
    {0x00AD, 0x00AD}, {0x061C, 0x061C}, {0x200B, 0x200F}, {0x2028, 0x202E},   {0x2060, 0x206F},
    {0xFE0E, 0xFE0F}, {0xFEFF, 0xFEFF}, {0xFFF9, 0xFFFB}, {0xE0000, 0xE007F},
};

bool text_setup(void)
{
    setlocale(LC_CTYPE, "");
    if (strcmp(nl_langinfo(CODESET), "UTF-8") == 0)
        return true;
    /* Names are UTF-8 whatever the user's locale is, and still have to be measured. */
    setlocale(LC_CTYPE, "C.UTF-8");
    return false;
}

static bool is_deceptive(wchar_t code)
{
    for (size_t i = 0; i < COUNT_OF(deceptive); i++) {
        if (code >= deceptive[i].first && code <= deceptive[i].last)
            return true;
    }
    return false;
}

static bool is_printable_ascii(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/* The width is negative for what is unsafe. */
static struct character decode(const char *bytes, size_t available)
{
    wchar_t code = 0;
    size_t length = mbrtowc(&code, bytes, available, &(mbstate_t){0});
    if (length == 0 || length > available)
        return (struct character){REPLACEMENT_CODE, 1, -1};
    return (struct character){code, (int)length, is_deceptive(code) ? -1 : wcwidth(code)};
}

char *text_safe(const char *bytes, size_t length)
{
    struct buffer safe = {0};
    size_t kept = 0;
    for (size_t at = 0; at < length;) {
        if (is_printable_ascii(bytes[at])) {
            at++;
            continue;
        }
        struct character character = decode(bytes + at, length - at);
        if (character.width < 0) {
            bool blank = bytes[at] == '\0' || isspace((unsigned char)bytes[at]);
            buffer_append(&safe, bytes + kept, at - kept);
            buffer_add(&safe, blank ? " " : replacement);
            kept = at + (size_t)character.length;
        }
        at += (size_t)character.length;
    }
    buffer_append(&safe, bytes + kept, length - kept);
    return safe.data;
}

struct character text_first_beyond_ascii(const char *text)
{
    struct character character = decode(text, strnlen(text, sizeof(wchar_t)));
    if (character.width < 0)
        character = (struct character){REPLACEMENT_CODE, character.length, 1};
    return character;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
