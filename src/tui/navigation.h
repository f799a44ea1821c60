/* Moves the selection, and goes from one view to another. */
#pragma once

#include "tui/dashboard.h"

/* A place beyond either end gives that end. */
void navigation_choose_gpu(struct dashboard *dashboard, int position);
/* Also turns the charts to that process's GPU. Does nothing for a heading. */
void navigation_choose_line(struct dashboard *dashboard, int line);

/* Up or down by this many lines, in whatever the view or the focus makes current. */
void navigation_move(struct dashboard *dashboard, int step);
void navigation_switch_focus(struct dashboard *dashboard);
/* Selects the next match, starting `skip` lines after the selected one. */
void navigation_search(struct dashboard *dashboard, int skip);

void navigation_enter(struct dashboard *dashboard);
void navigation_back(struct dashboard *dashboard);
void navigation_toggle_view(struct dashboard *dashboard, enum view view);
