#include "cmd/time_window.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>

/* Timestamps are to the millisecond, and a sample on the very edge is inside. */
#define EDGE_SECONDS 0.0005
/* --since 08:00 means the start of a log that began at 08:20, not the next morning. */
#define HEAD_START_SECONDS HOUR

static bool parse_local(const char *text, const char *format, double near, double *time)
{
    struct tm parts;
    /* A log with times of day alone has no zone. */
    bool has_zone = clock_is_date(near);
    (has_zone ? localtime_r : gmtime_r)(&(time_t){(time_t)near}, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    const char *rest = strptime(text, format, &parts);
    parts.tm_isdst = -1;
    *time = (double)(has_zone ? mktime(&parts) : timegm(&parts));
    return rest != NULL && *rest == '\0';
}

/* A time of day is its first occurrence from `earliest` on. */
static bool resolve(const char *text, double first_time, double earliest, double *time)
{
    static const char *const dates[] = {
        "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M",
        "%Y-%m-%d",          "%Y/%m/%d %H:%M:%S", "%Y/%m/%d %H:%M", "%Y/%m/%d"};
    if (units_parse_duration(text, time)) {
        *time += first_time;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(dates); i++) {
        if (parse_local(text, dates[i], first_time, time))
            return true;
    }
    if (!parse_local(text, "%H:%M:%S", first_time, time) &&
        !parse_local(text, "%H:%M", first_time, time))
        return clock_parse(text, time);
    while (*time < earliest)
        *time += DAY;
    return true;
}

bool time_window_resolve(struct time_limits *window, const struct options *options,
                         double first_time, bool untimed, struct error *error)
{
    *window = (struct time_limits){-INFINITY, INFINITY};
    if (untimed && (GIVEN(options, SINCE) || GIVEN(options, UNTIL)))
        return FAIL(error,
                    "--since and --until need times, and this log has none\nAdd --interval.");
    const char *since = options->texts[OPTION_SINCE], *until = options->texts[OPTION_UNTIL];
    const char *bad = NULL;
    if (GIVEN(options, SINCE) &&
        !resolve(since, first_time, first_time - HEAD_START_SECONDS, &window->since))
        bad = since;
    if (GIVEN(options, UNTIL) &&
        !resolve(until, first_time, fmax(first_time, window->since), &window->until))
        bad = until;
    window->since -= EDGE_SECONDS;
    window->until += EDGE_SECONDS;
    return bad == NULL ||
           FAIL(
               error,
               "--since and --until take 10m (from the start), 14:30 or 2026-03-01 14:30, not '%s'",
               bad);
}
