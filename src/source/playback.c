#include "base/clock.h"
#include "base/memory.h"
#include "source/source.h"

#include <math.h>
#include <stdlib.h>

/* A longer gap in a recording would look like a freeze. */
#define LONGEST_PAUSE_SECONDS 10.0

struct playback_source {
    struct source source;
    struct source_listener listener;
    struct tape *tape;
    struct event *tick;
    double speed;
    struct snapshot upcoming;
    bool has_upcoming;
    double due_at;
};

static void end(struct playback_source *self, enum tape_result result, struct error *error,
                bool had_samples)
{
    long skipped = self->tape->skipped_lines;
    if (skipped > 0) {
        struct error notice;
        error_format(&notice, "skipped %ld damaged or cut line%s of the recording", skipped,
                     skipped == 1 ? "" : "s");
        self->listener.on_notice(self->listener.context, notice.message);
    }
    if (result == TAPE_END && !had_samples) {
        error_format(error, "the recording has no whole sample");
        result = TAPE_FAILED;
    }
    self->listener.on_end(self->listener.context, result == TAPE_FAILED ? error : NULL);
}

static void play_last(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct playback_source *self = context;
    struct tape *tape = self->tape;
    if (!tape->endless && tape->seek != NULL)
        tape->seek(tape, INFINITY);
    struct error error;
    enum tape_result result;
    do {
        struct snapshot sample = {0};
        result = tape->next(tape, &sample, &error);
        if (result == TAPE_SAMPLE) {
            snapshot_finish(&self->upcoming);
            self->upcoming = sample;
            self->has_upcoming = true;
        }
    } while (result == TAPE_SAMPLE && !tape->endless);
    if (self->has_upcoming)
        self->listener.on_snapshot(self->listener.context, &self->upcoming);
    end(self, result, &error, self->has_upcoming);
}

static void play_next(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct playback_source *self = context;
    bool had_samples = self->has_upcoming;
    double shown_time = snapshot_time(&self->upcoming);
    if (had_samples)
        self->listener.on_snapshot(self->listener.context, &self->upcoming);
    snapshot_finish(&self->upcoming);

    struct error error;
    enum tape_result result = self->tape->next(self->tape, &self->upcoming, &error);
    self->has_upcoming = result == TAPE_SAMPLE;
    if (!self->has_upcoming) {
        end(self, result, &error, had_samples);
        return;
    }
    double pause = had_samples ? (snapshot_time(&self->upcoming) - shown_time) / self->speed : 0;
    if (!self->tape->endless)
        pause = fmin(pause, LONGEST_PAUSE_SECONDS);
    double now = clock_monotonic();
    self->due_at = fmax(self->due_at + fmax(pause, 0), now);
    struct timeval span = clock_timeval(self->due_at - now);
    evtimer_add(self->tick, &span);
}

static void destroy(struct source *source)
{
    struct playback_source *self = (struct playback_source *)source;
    event_free(self->tick);
    self->tape->destroy(self->tape);
    snapshot_finish(&self->upcoming);
    free(self);
}

struct source *playback_source_create(struct event_base *events, struct tape *tape, double speed,
                                      struct source_listener listener)
{
    struct playback_source *self = memory_new(1, sizeof *self);
    *self = (struct playback_source){
        .source.destroy = destroy, .listener = listener, .tape = tape, .speed = speed};
    self->tick = evtimer_new(events, speed == 0 ? play_last : play_next, self);
    evtimer_add(self->tick, &(struct timeval){0});
    return &self->source;
}
