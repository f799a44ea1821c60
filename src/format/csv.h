/* Cells for a spreadsheet. Each appends a comma first. */
#pragma once

#include "base/buffer.h"

void csv_add_text(struct buffer *out, const char *text);
/* NAN is an empty cell. */
void csv_add_number(struct buffer *out, double number);
