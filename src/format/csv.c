#include "format/csv.h"

#include <math.h>
#include <string.h>

/* The apostrophe keeps a spreadsheet from taking the text for a formula. */
void csv_add_text(struct buffer *out, const char *text)
{
    const char *start = text + strspn(text, " ");
    buffer_add(out, *start != '\0' && strchr("=+-@", *start) != NULL ? ",\"'" : ",\"");
    for (; *text != '\0'; text++)
        buffer_repeat(out, (char[]){*text, '\0'}, *text == '"' ? 2 : 1);
    buffer_add(out, "\"");
}

void csv_add_number(struct buffer *out, double number)
{
    if (isnan(number))
        buffer_add(out, ",");
    else
        buffer_printf(out, ",%.15g", round(number * 1000) / 1000);
}
