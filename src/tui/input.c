#include "tui/input.h"

#include "base/memory.h"
#include "tui/dialog.h"
#include "tui/navigation.h"

enum {
    VERY_FAR = 1 << 20
};

static enum action playback_action(int key)
{
    static const struct {
        int key;
        enum action action;
    } keys[] = {
        {' ', ACTION_PAUSE},     {',', ACTION_STEP_BACK}, {'.', ACTION_STEP_ON},
        {'[', ACTION_SEEK_BACK}, {']', ACTION_SEEK_ON},   {'{', ACTION_SEEK_START},
        {'}', ACTION_SEEK_END},  {'<', ACTION_SLOWER},    {'>', ACTION_FASTER},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].key == key)
            return keys[i].action;
    }
    return ACTION_NONE;
}

static void toggle_grouping(struct settings *settings, enum grouping grouping)
{
    int *choice = &settings->choices[SETTING_GROUP];
    *choice = *choice == (int)grouping ? GROUP_NONE : (int)grouping;
}

static void change_setting(struct settings *settings, int key)
{
    int *zoom = &settings->choices[SETTING_ZOOM];
    if (key == 'm') {
        settings->choices[SETTING_SORT] = COLUMN_GPU_MEMORY;
        settings->choices[SETTING_ORDER] = ORDER_DESCENDING;
    } else if (key == '+' || key == '-') {
        settings->choices[SETTING_ORDER] = key == '+' ? ORDER_ASCENDING : ORDER_DESCENDING;
    } else if (key == 'u' || key == 't') {
        toggle_grouping(settings, key == 'u' ? GROUP_USER : GROUP_TREE);
    } else if (key == 'c' || key == 'C') {
        settings_cycle(settings, SETTING_CHARTS, key == 'c' ? 1 : -1);
    } else if (key == 'z' || (key == 'Z' && *zoom > 0)) {
        settings_cycle(settings, SETTING_ZOOM, key == 'z' ? 1 : -1);
    }
}

int input_vertical_step(int key, int page_height)
{
    switch (key) {
    case PRESS_UP:
    case PRESS_WHEEL_UP:
        return -1;
    case PRESS_DOWN:
    case PRESS_WHEEL_DOWN:
        return 1;
    case PRESS_PAGE_UP:
        return -page_height;
    case PRESS_PAGE_DOWN:
        return page_height;
    case PRESS_HOME:
        return -VERY_FAR;
    case PRESS_END:
        return VERY_FAR;
    default:
        return 0;
    }
}

static enum dialog dialog_for(int key)
{
    if (key == 's' || key == PRESS_F(6))
        return DIALOG_SORT;
    if (key == 'o' || key == PRESS_F(2))
        return DIALOG_SETUP;
    if (key == 'k' || key == PRESS_F(9))
        return DIALOG_SIGNAL;
    if (key == 'f' || key == PRESS_F(4))
        return DIALOG_FILTER;
    return key == '/' || key == PRESS_F(3) ? DIALOG_SEARCH : DIALOG_NONE;
}

static void navigate(struct dashboard *dashboard, int key)
{
    int step = input_vertical_step(key, dashboard->page_height);
    if (step != 0)
        navigation_move(dashboard, step);
    else if (key == PRESS_LEFT || key == PRESS_RIGHT)
        navigation_choose_gpu(dashboard, dashboard->chosen_gpu + (key == PRESS_LEFT ? -1 : 1));
    else if (key == PRESS_TAB && dashboard->view == VIEW_MAIN)
        navigation_switch_focus(dashboard);
    else if (key == PRESS_ENTER)
        navigation_enter(dashboard);
    else if (key == PRESS_ESCAPE || key == PRESS_BACKSPACE)
        navigation_back(dashboard);
    else if (key == 'g')
        navigation_toggle_view(dashboard, VIEW_GPU);
    else if (key == 'h' || key == '?' || key == PRESS_F(1))
        navigation_toggle_view(dashboard, VIEW_HELP);
    else if (key == 'd')
        navigation_toggle_view(dashboard, VIEW_FINDINGS);
    else if (key == 'T' && dashboard_chosen_line(dashboard) >= 0)
        navigation_toggle_view(dashboard, VIEW_THREADS);
    else if (key == 'n')
        navigation_search(dashboard, 1);
}

static enum action press(struct dashboard *dashboard, int key)
{
    if (key == PRESS_F(10))
        return ACTION_QUIT;
    if (dashboard->dialog != DIALOG_NONE)
        return dialog_press(dashboard, key) ? ACTION_SIGNAL : ACTION_NONE;
    if (key == 'q')
        return ACTION_QUIT;
    if (key == PRESS_F(5) || key == PRESS_CONTROL_L)
        return ACTION_REFRESH;
    if (dashboard->is_remote && dashboard->view == VIEW_MAIN && dashboard->filter.length == 0 &&
        (key == PRESS_ESCAPE || key == PRESS_BACKSPACE))
        return ACTION_LEAVE_HOST;
    if (dialog_for(key) != DIALOG_NONE)
        dialog_open(dashboard, dialog_for(key));
    change_setting(&dashboard->settings, key);
    navigate(dashboard, key);
    return dashboard->is_playback ? playback_action(key) : ACTION_NONE;
}

/* A click on what is already selected opens it. */
static enum action click(struct dashboard *dashboard, const struct target *target)
{
    if (target != NULL && target->kind == TARGET_KEY)
        return press(dashboard, target->number);
    if (target != NULL && target->kind == TARGET_MENU_ITEM) {
        dashboard->menu_item = target->number;
        return press(dashboard, PRESS_ENTER);
    }
    if (dashboard->dialog != DIALOG_NONE)
        return press(dashboard, PRESS_ESCAPE);
    if (target == NULL)
        return ACTION_NONE;
    if (target->kind == TARGET_COLUMN) {
        dialog_sort_by(&dashboard->settings, target->number, true);
        return ACTION_NONE;
    }
    bool on_gpu = target->kind == TARGET_GPU;
    int selected = on_gpu ? dashboard->chosen_gpu : dashboard_chosen_line(dashboard);
    if (on_gpu == dashboard->gpus_have_focus && selected == target->number)
        navigation_enter(dashboard);
    else if (on_gpu)
        navigation_choose_gpu(dashboard, target->number);
    else
        navigation_choose_line(dashboard, target->number);
    dashboard->gpus_have_focus = on_gpu;
    return ACTION_NONE;
}

enum action input_apply(struct dashboard *dashboard, const struct canvas *canvas,
                        struct input input)
{
    buffer_truncate(&dashboard->message, 0);
    const struct target *target = canvas_target_at(canvas, input.x, input.y);
    bool is_wheel = input.key == PRESS_WHEEL_UP || input.key == PRESS_WHEEL_DOWN;
    if (is_wheel && target != NULL && dashboard->dialog == DIALOG_NONE)
        dashboard->gpus_have_focus = target->kind == TARGET_GPU;
    enum action action =
        input.key == PRESS_CLICK ? click(dashboard, target) : press(dashboard, input.key);
    dashboard_rebuild_lines(dashboard);
    return action;
}
