#include "base/clock.h"
#include "cmd/command.h"
#include "cmd/last_resort.h"
#include "cmd/output.h"
#include "cmd/session.h"
#include "cmd/top_playback.h"
#include "collect/process_signal.h"
#include "collect/sysroot.h"
#include "collect/thread_reader.h"
#include "tui/dialog.h"
#include "tui/layout.h"
#include "tui/terminal.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A fast replay is drawn this often. A short seek is not drawn until it has arrived. */
#define FRAME_SECONDS 0.04
#define SEEK_FRAME_SECONDS 0.3
/* Over less time, a thread's CPU share is mostly rounding. */
#define THREAD_SECONDS 0.2
/* A flood of input must not keep samples and signals from their turn. */
enum {
    KEYS_PER_TURN = 256
};

struct top {
    struct session session;
    struct dashboard dashboard;
    struct terminal *terminal;
    struct canvas canvas;
    struct event *frame;
    double drawn_at;
};

static void draw(struct top *top)
{
    struct dashboard *dashboard = &top->dashboard;
    const int *choices = dashboard->settings.choices;
    struct look look = output_look(top->session.options, STDOUT_FILENO);
    int width, height;
    terminal_size(&width, &height);
    if (dashboard->is_playback)
        top_playback_describe(top->session.source, dashboard);
    canvas_reset(&top->canvas, width, height, look.unicode && !choices[SETTING_ASCII]);
    layout_draw(dashboard, &top->canvas);
    terminal_show(top->terminal, &top->canvas, look.color && choices[SETTING_COLOR],
                  choices[SETTING_MOUSE]);
    top->drawn_at = clock_monotonic();
}

static void draw_soon(struct top *top)
{
    struct timeval span = clock_timeval(FRAME_SECONDS);
    if (!evtimer_pending(top->frame, NULL))
        evtimer_add(top->frame, &span);
}

static bool is_seeking(const struct top *top)
{
    return top->dashboard.is_playback && playback_state(top->session.source).seeking;
}

static void on_frame(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct top *top = context;
    if (!is_seeking(top) || clock_monotonic() - top->drawn_at >= SEEK_FRAME_SECONDS)
        draw(top);
    if (is_seeking(top))
        draw_soon(top);
}

static void read_threads(struct dashboard *dashboard, bool again)
{
    const struct process *process = dashboard_threaded_process(dashboard);
    if (process != NULL && !again && process_pid(process) == dashboard->threads.pid)
        return;
    if (process == NULL || !thread_reader_update(&dashboard->threads, process_pid(process), true))
        thread_list_finish(&dashboard->threads);
}

static bool on_snapshot(void *context, struct snapshot *snapshot, struct error *error)
{
    (void)error;
    struct top *top = context;
    dashboard_accept(&top->dashboard, snapshot);
    read_threads(&top->dashboard,
                 clock_monotonic() - top->dashboard.threads.read_at >= THREAD_SECONDS);
    if (top->dashboard.is_playback)
        draw_soon(top);
    else
        draw(top);
    return true;
}

static void on_notice(void *context, const char *message)
{
    struct top *top = context;
    dashboard_say(&top->dashboard, YELLOW, message);
    draw_soon(top);
}

static void send_signal(struct dashboard *dashboard)
{
    const struct process *target = &dashboard->signal_target;
    const struct signal_choice *choice = &signal_choices[dashboard->menu_item];
    struct error error;
    if (process_signal_send(process_pid(target), target->values[PROCESS_START_TICKS].number,
                            choice->number, &error))
        dashboard_say(dashboard, GREEN,
                      label_printf("Sent %s to pid %ld.", choice->name, process_pid(target)).text);
    else
        dashboard_say(dashboard, RED, error.message);
}

static void apply(struct top *top, struct input input)
{
    struct dashboard *dashboard = &top->dashboard;
    struct source *source = top->session.source;
    struct field_set wanted_before = dashboard_wanted(dashboard);
    double zoom_before = settings_zoom_seconds(&dashboard->settings);
    enum action action = input_apply(dashboard, &top->canvas, input);
    if (action == ACTION_QUIT)
        session_stop(&top->session);
    if (action == ACTION_REFRESH)
        terminal_invalidate(top->terminal);
    if (action == ACTION_SIGNAL)
        send_signal(dashboard);

    read_threads(dashboard, false);
    struct field_set wanted = dashboard_wanted(dashboard);
    if (!dashboard->is_playback) {
        if (action == ACTION_REFRESH || memcmp(&wanted, &wanted_before, sizeof wanted) != 0)
            live_source_refresh(source, &wanted);
        return;
    }
    top_playback_act(source, dashboard, action);
    struct playback_state state = playback_state(source);
    if (settings_zoom_seconds(&dashboard->settings) > zoom_before)
        playback_reread(source,
                        state.seeking ? state.seek_time : snapshot_time(&dashboard->snapshot),
                        settings_zoom_seconds(&dashboard->settings));
    draw_soon(top);
}

static void on_keys(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct top *top = context;
    struct pollfd state = {.fd = descriptor};
    if (poll(&state, 1, 0) > 0) /* the terminal is gone, and under nohup no signal says so */
        session_stop(&top->session);
    struct input input;
    for (int i = 0; i < KEYS_PER_TURN && !top->session.stopped && terminal_read(&input); i++) {
        if (input.key != 0)
            apply(top, input);
    }
    if (!top->session.stopped)
        draw(top);
}

static void on_terminal_signal(evutil_socket_t signal_number, short what, void *context)
{
    (void)what;
    struct top *top = context;
    if (signal_number == SIGQUIT) {
        session_stop(&top->session);
        return;
    }
    if (signal_number == SIGTSTP) {
        terminal_suspend(top->terminal);
        raise(SIGSTOP);
    }
    terminal_invalidate(top->terminal);
    draw(top);
}

static void run_on_terminal(struct top *top)
{
    struct session *session = &top->session;
    /* Before curses starts, or it would take these for itself. */
    session_on_signal(session, SIGWINCH, on_terminal_signal, top);
    session_on_signal(session, SIGTSTP, on_terminal_signal, top);
    session_on_signal(session, SIGQUIT, on_terminal_signal, top);
    top->terminal = terminal_open(&session->error);
    if (top->terminal == NULL) {
        session->failure = EXIT_FAILED;
        return;
    }
    if (top->dashboard.is_playback)
        playback_hold_at_end(session->source);
    if (GIVEN(session->options, DEMO))
        top_playback_seek(session->source, &top->dashboard, clock_wall());
    struct event *keys =
        event_new(session->events, STDIN_FILENO, EV_READ | EV_PERSIST, on_keys, top);
    event_add(keys, NULL);
    top->frame = evtimer_new(session->events, on_frame, top);
    last_resort_set_restore_text(TERMINAL_RESTORE_TEXT);
    draw(top);
    session_run(session);
    event_free(keys);
    event_free(top->frame);
    terminal_close(top->terminal);
}

static const char *reason_for_no_signals(const struct options *options)
{
    if (GIVEN(options, REPLAY) || GIVEN(options, DEMO))
        return "No signal: these processes are not running on this machine.";
    if (GIVEN(options, READONLY))
        return "No signal: --readonly is on.";
    return sysroot_is_set() ? "No signal: GPUWHY_SYSROOT is set." : NULL;
}

static int run(const struct options *options)
{
    if (!output_is_screen(STDOUT_FILENO) || !isatty(STDIN_FILENO)) {
        output_message("top needs a terminal\nFor a pipe or a log, use `gpuwhy --watch`.");
        return EXIT_USAGE;
    }
    struct top top = {
        .session = {.options = options,
                    .continuous = true,
                    .usual_speed = 1,
                    .show = on_snapshot,
                    .notice = on_notice,
                    .context = &top},
        .dashboard = {.no_signals = reason_for_no_signals(options),
                      .is_playback = GIVEN(options, REPLAY) || GIVEN(options, DEMO),
                      .is_replay = GIVEN(options, REPLAY)},
    };
    struct error error;
    if (!settings_load(&top.dashboard.settings, &error))
        dashboard_say(&top.dashboard, YELLOW, error.message);
    struct settings loaded = top.dashboard.settings;
    top.session.wanted = dashboard_wanted(&top.dashboard);
    if (session_open(&top.session))
        run_on_terminal(&top);
    if (!settings_save(&top.dashboard.settings, &loaded, &error))
        output_message(error.message);
    dashboard_finish(&top.dashboard);
    canvas_finish(&top.canvas);
    return session_close(&top.session);
}

const struct command top_command = {
    .name = "top",
    .operands = "",
    .summary = "the live dashboard, with charts and processes",
    .details = "Press h in it for the keys.\n",
    .accepted = TAKES(INTERVAL) | TAKES(READONLY) | TAKES_FILTERS | TAKES_SOURCE | TAKES_LOOK,
    .run = run,
};
