/* The main figures of samples: a row for each GPU in each sample, as CSV for a spreadsheet or as
 * JSON for the Python module. What is unknown is an empty cell, or null. */
#pragma once

#include "base/buffer.h"
#include "model/snapshot.h"

#include <jansson.h>

void samples_table_add_csv_header(struct buffer *out);
/* `elapsed_seconds` may be NAN. */
void samples_table_add_csv(struct buffer *out, const struct snapshot *snapshot, bool has_date,
                           double elapsed_seconds);

/* The caller releases it. */
json_t *samples_table_row_json(const struct gpu *gpu);
