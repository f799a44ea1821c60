#include "format/status_view.h"

#include "base/clock.h"
#include "format/cells.h"
#include "format/notes.h"
#include "format/process_view.h"
#include "format/table.h"
#include "format/used_by.h"

enum {
    NUMBER,
    MODEL,
    TEMPERATURE,
    POWER,
    UTILIZATION,
    MEMORY_BUSY,
    MEMORY,
    USED_BY,
    COLUMNS
};

/* The bar is the first thing to go in a narrow terminal. */
enum {
    BAR_WIDTH = 8,
    NARROWEST_WITH_BAR = 76
};

static const struct column columns[COLUMNS] = {
    [NUMBER] = {"GPU", .right_aligned = true},
    [MODEL] = {"NAME", .least_width = 9, .drop_order = 4},
    [TEMPERATURE] = {"TEMP", .right_aligned = true, .drop_order = 2},
    [POWER] = {"POWER", .right_aligned = true, .drop_order = 1},
    [UTILIZATION] = {"UTIL", .right_aligned = true},
    [MEMORY_BUSY] = {"MEM I/O", .right_aligned = true, .drop_order = 3},
    [MEMORY] = {"MEMORY GiB"},
    [USED_BY] = {"USED BY", .least_width = 14},
};

void status_view_add_fields(const struct status_view *view, struct field_set *wanted)
{
    field_set_add_occupancy(wanted);
    wanted->gpu[GPU_TEMPERATURE] = wanted->gpu[GPU_POWER] = true;
    if (view->processes)
        process_view_add_fields(wanted);
}

void status_view_add_heading(struct buffer *out, const struct snapshot *snapshot, bool replayed)
{
    const struct value *host = snapshot->values;
    if (value_is(&host[HOST_SIMULATED], true))
        buffer_add(out, REVERSE "SIMULATED" PLAIN "   ");
    buffer_printf(out, BOLD "%s" PLAIN, value_text_or(&host[HOST_NAME], "?"));
    if (value_known(&host[HOST_DRIVER_VERSION]))
        buffer_printf(out, DIM "   driver " PLAIN "%s", host[HOST_DRIVER_VERSION].text);
    if (value_known(&host[HOST_CUDA_VERSION]))
        buffer_printf(out, DIM "   CUDA " PLAIN "%s", host[HOST_CUDA_VERSION].text);
    buffer_printf(out, "   %s%s", replayed ? MAGENTA "replay " : "",
                  clock_format_local(snapshot_time(snapshot), replayed).text);
    buffer_add(out, PLAIN);
}

void status_view_add_trouble(struct buffer *out, const struct gpu *gpu)
{
    const struct value *state = &gpu->values[GPU_STATE];
    const char *const *names = gpu_table.fields[GPU_STATE].names;
    buffer_printf(out, "%s%s" PLAIN, value_is(state, STATE_ASLEEP) ? BLUE : BOLD_RED,
                  value_known(state) ? names[(size_t)state->number] : "unknown");
    if (value_known(&gpu->values[GPU_STATE_DETAIL]))
        buffer_printf(out, ": %s", gpu->values[GPU_STATE_DETAIL].text);
}

static int widest_memory(const struct snapshot *snapshot)
{
    int widest = 0;
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu *gpu = &snapshot->gpus[i];
        for (size_t j = 0; j <= gpu->instance_count; j++) {
            const struct value *values = j > 0 ? gpu->instances[j - 1].values : gpu->values;
            int width = styled_width(cell_memory(values).text);
            widest = width > widest ? width : widest;
        }
    }
    return widest;
}

static void set_memory(struct table_row *row, const struct value *values, int figures_width,
                       const struct look *look)
{
    struct buffer cell = {0};
    if (look->width >= NARROWEST_WITH_BAR) {
        double share = cell_memory_share(values);
        buffer_add(&cell, cell_memory_style(share));
        cell_add_bar(&cell, share, BAR_WIDTH, look);
        buffer_add(&cell, PLAIN " ");
    }
    struct label figures = cell_memory(values);
    buffer_repeat(&cell, " ", figures_width - styled_width(figures.text));
    table_set(row, MEMORY, "%s%s", buffer_text(&cell), figures.text);
    buffer_finish(&cell);
}

static void add_gpu_row(struct table *table, const struct gpu *gpu, int figures_width,
                        const struct look *look)
{
    const struct value *values = gpu->values;
    struct table_row *row = table_add_row(table);
    bool is_free = value_is(&values[GPU_AVAILABILITY], AVAILABILITY_FREE);
    table_set(row, NUMBER, "%s%d", is_free ? BOLD_GREEN : BOLD, gpu_index(gpu));
    const struct value *name = &values[value_known(&values[GPU_NAME]) ? GPU_NAME : GPU_BUS_ID];
    table_set(row, MODEL, "%s", cell_model(name).text);
    if (!gpu_is_readable(gpu)) {
        struct buffer trouble = {0};
        status_view_add_trouble(&trouble, gpu);
        row->cells[TEMPERATURE] = trouble.data;
        row->spanning_column = TEMPERATURE;
        return;
    }
    table_set(row, TEMPERATURE, "%s", cell_gpu(values, GPU_TEMPERATURE, look).text);
    table_set(row, POWER, "%s", cell_gpu(values, GPU_POWER, look).text);
    table_set(row, UTILIZATION, "%s", cell_gpu(values, GPU_UTILIZATION, look).text);
    table_set(row, MEMORY_BUSY, "%s", cell_gpu(values, GPU_MEMORY_BUSY, look).text);
    set_memory(row, values, figures_width, look);
}

static void add_instance_row(struct table *table, const struct gpu *gpu,
                             const struct instance *instance, int figures_width,
                             const struct look *look)
{
    struct table_row *row = table_add_row(table);
    bool is_free = value_is(&instance->values[GPU_AVAILABILITY], AVAILABILITY_FREE);
    table_set(row, NUMBER, "%s%s", is_free ? BOLD_GREEN : "",
              cell_gpu_number(gpu, &instance->values[GPU_INDEX]).text);
    table_set(row, MODEL, "  %s", cell_model(&instance->values[GPU_NAME]).text);
    set_memory(row, instance->values, figures_width, look);
}

static void fill_used_by(struct table *table, const struct snapshot *snapshot)
{
    struct table_row *row = table->rows;
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu *gpu = &snapshot->gpus[i];
        for (size_t j = 0; j <= gpu->instance_count; j++, row++) {
            struct buffer cell = {0};
            used_by_add(&cell, snapshot, gpu, j > 0 ? &gpu->instances[j - 1] : NULL,
                        table->widths[USED_BY]);
            row->cells[USED_BY] = cell.data;
        }
    }
}

static void add_gpu_table(struct buffer *out, const struct snapshot *snapshot,
                          const struct look *look)
{
    struct table table = {.columns = columns, .column_count = COLUMNS};
    int figures_width = widest_memory(snapshot);
    for (size_t i = 0; i < snapshot->gpu_count; i++) {
        const struct gpu *gpu = &snapshot->gpus[i];
        add_gpu_row(&table, gpu, figures_width, look);
        for (size_t j = 0; j < gpu->instance_count; j++)
            add_instance_row(&table, gpu, &gpu->instances[j], figures_width, look);
    }
    table_fit(&table, look->width);
    fill_used_by(&table, snapshot);
    table_add_all(&table, look, out);
    table_finish(&table);
}

void status_view_add(struct buffer *out, const struct status_view *view,
                     const struct snapshot *snapshot, const struct look *look)
{
    struct buffer heading = {0};
    status_view_add_heading(&heading, snapshot, view->replayed);
    styled_add_wrapped(out, heading.data, 0, look);
    buffer_finish(&heading);
    if (snapshot->gpu_count == 0) {
        styled_add_wrapped(out, "The driver works, and reports no GPU that you may use.", 0, look);
        return;
    }
    add_gpu_table(out, snapshot, look);
    for (size_t i = 0; i < snapshot->gpu_count; i++)
        notes_add_for_gpu(out, snapshot, &snapshot->gpus[i], look);
    if (view->processes) {
        buffer_add(out, "\n");
        process_view_add(out, snapshot, look);
    }
}
