/* Draws the whole dashboard on a blank canvas. The same state and size give the same picture; of
 * the state, only the scroll positions and column widths are changed. */
#pragma once

#include "tui/dashboard.h"

void layout_draw(struct dashboard *dashboard, struct canvas *canvas);
