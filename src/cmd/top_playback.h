/* Joins the dashboard's replay keys to a source that plays a tape. */
#pragma once

#include "source/playback.h"
#include "tui/input.h"

/* Fills the charts up to `time`, and stops there if paused. */
void top_playback_seek(struct source *source, struct dashboard *dashboard, double time);
void top_playback_act(struct source *source, struct dashboard *dashboard, enum action action);
/* Sets the dashboard's line about the playback. */
void top_playback_describe(const struct source *source, struct dashboard *dashboard);
