#include "analyze/stages.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* The sample that is taken as a stage begins is of the time before, and must not give it its peaks.
 */
#define LEAST_SHARE_OF_SAMPLE 0.25
/* One that is this late shows the memory of what came next. It counts only if much would be missed.
 */
#define LATE_SECONDS 0.02
#define NOTABLE_SECONDS 0.5
/* Without samples, as under a hung driver, marks are applied without waiting for one. */
enum {
    MARK_LIMIT = 65536
};

struct stage_mark {
    size_t stage;
    bool begins;
    double time;
};

static void advance(struct stage *stage, double time)
{
    if (stage->depth > 0 && time > stage->marked_at) {
        stage->seconds += time - stage->marked_at;
        stage->unsampled_seconds += time - stage->marked_at;
    }
    stage->marked_at = fmax(stage->marked_at, time);
}

static void apply_marks(struct stages *stages, double until)
{
    size_t kept = 0;
    for (size_t i = 0; i < stages->mark_count; i++) {
        struct stage_mark mark = stages->marks[i];
        struct stage *stage = &stages->items[mark.stage];
        if (mark.time > until) {
            stages->marks[kept++] = mark;
            continue;
        }
        advance(stage, mark.time);
        stage->count += mark.begins;
        stage->ended_at = mark.begins ? stage->ended_at : mark.time;
        stage->depth += mark.begins ? 1 : -(stage->depth > 0);
    }
    stages->mark_count = kept;
}

void stages_mark(struct stages *stages, const char *name, bool begins, double time)
{
    size_t at = 0;
    while (at < stages->count && strcmp(stages->items[at].name, name) != 0)
        at++;
    stages->overflowed |= at == STAGE_LIMIT;
    if (at == STAGE_LIMIT)
        return;
    if (at == stages->count) {
        struct stage *stage = ARRAY_APPEND(stages->items, stages->count);
        stage->name = memory_copy_text(name);
        stage->summary = memory_new(1, sizeof *stage->summary);
        stage->summary->has_job = true;
    }
    if (stages->mark_count == MARK_LIMIT)
        apply_marks(stages, INFINITY);
    *ARRAY_APPEND(stages->marks, stages->mark_count) = (struct stage_mark){at, begins, time};
}

/* Its summary has a clock of its own, which stands still outside the stage. */
static void credit(struct stage *stage, const struct snapshot *snapshot, bool is_whole)
{
    struct snapshot copy = {0};
    snapshot_copy(&copy, snapshot);
    for (int field = HOST_JOB_START; field <= HOST_JOB_MEMORY; field++)
        value_set_missing(&copy.values[field], VALUE_NOT_ASKED);
    value_set(&copy.values[HOST_TIME], stage->seconds);
    value_set(&copy.values[HOST_SPAN], stage->unsampled_seconds);
    for (size_t i = 0; i < copy.gpu_count && !(is_whole && stage->filled_last_sample); i++)
        value_set_missing(&copy.gpus[i].values[GPU_ENERGY], VALUE_NOT_ASKED);
    summary_add(stage->summary, &copy);
    snapshot_finish(&copy);
    stage->unsampled_seconds = 0;
}

static bool is_of_stage(const struct stage *stage, double time, double span)
{
    double seconds = stage->unsampled_seconds;
    bool has_samples = stage->summary->held_count > 0 || stage->summary->samples > 0;
    if (seconds == 0 || (stage->depth == 0 && !has_samples))
        return seconds > 0;
    bool is_late = stage->depth == 0 && time - stage->ended_at > LATE_SECONDS;
    return seconds >= LEAST_SHARE_OF_SAMPLE * span && (!is_late || seconds >= NOTABLE_SECONDS);
}

void stages_add(struct stages *stages, const struct snapshot *snapshot)
{
    double time = snapshot_time(snapshot);
    double span = stages->sampled_at > 0 ? time - stages->sampled_at : 0;
    stages->sampled_at = time;
    apply_marks(stages, time);
    for (struct stage *stage = stages->items; stage < stages->items + stages->count; stage++) {
        advance(stage, time);
        bool is_whole = fabs(stage->unsampled_seconds - span) < span / 100;
        stage->got_last_sample = snapshot->gpu_count > 0 && is_of_stage(stage, time, span);
        if (stage->got_last_sample)
            credit(stage, snapshot, is_whole);
        stage->filled_last_sample = is_whole;
    }
}

void stages_conclude(struct stages *stages, double end_time)
{
    apply_marks(stages, INFINITY);
    for (struct stage *stage = stages->items; stage < stages->items + stages->count; stage++) {
        struct summary *summary = stage->summary;
        advance(stage, end_time);
        summary_conclude(summary);
        value_set(&summary->host[HOST_JOB_SECONDS], stage->seconds);
        for (size_t i = 0; i < summary->findings.count; i++)
            summary->findings.items[i].end_time = 0; /* it is on the stage's clock */
    }
}

void stages_finish(struct stages *stages)
{
    for (size_t i = 0; i < stages->count; i++) {
        summary_finish(stages->items[i].summary);
        free(stages->items[i].summary);
        free(stages->items[i].name);
    }
    free(stages->items);
    free(stages->marks);
}
