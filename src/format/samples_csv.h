/* Samples as CSV for a spreadsheet: a row for each GPU in each sample, and empty cells for what is
 * unknown. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

void samples_csv_add_header(struct buffer *out);
/* `elapsed_seconds` may be NAN. */
void samples_csv_add(struct buffer *out, const struct snapshot *snapshot, bool has_date,
                     double elapsed_seconds);
