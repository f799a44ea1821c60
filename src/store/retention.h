/* Rolls old samples up, and removes the oldest. docs/history.md has the table. */
#pragma once

#include "store/samples.h"

/* Inside a transaction. It does a bounded share of any backlog, and leaves the rest to later calls.
 */
void retention_apply(struct samples *samples, double now);
