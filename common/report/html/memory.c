/* The chart of GPU memory, stacked by kind, and the table of each action's peaks. */
#include <math.h>

#include "common/findings/words.h"
#include "common/report/figures.h"
#include "common/report/html/memory_chart.h"
#include "common/report/html/parts.h"

#define COLUMN_WIDTH ((double)SS_PLOT_WIDTH / SS_MEMORY_COLUMNS)
#define TOP 22
#define BOTTOM 282
#define HEIGHT (BOTTOM + 24)
#define MOST_TICKS 8
#define MOST_ROWS 12
#define NARROWEST_MARKED_SECTION 12
#define LEAST_SHARE_TO_SCALE 0.3 /* a GPU that is emptier than this would be a blank chart */
#define HIGHEST_REQUEST 1.4      /* of capacity */

typedef struct chart {
    ss_text *html;
    const ss_memory_chart *layout;
    ss_capacity capacity;
    double top_bytes;
} chart;

/* From the bottom: what stays longest lies lowest. */
static const ss_use stacking[SS_USE_COUNT] = {
    SS_USE_PARAMETERS,  SS_USE_OPTIMIZER,     SS_USE_GRADIENTS,  SS_USE_CHECKPOINT,
    SS_USE_ACTIVATIONS, SS_USE_COMMUNICATION, SS_USE_TEMPORARIES};

static double choose_top(const chart *c)
{
    double capacity = (double)c->capacity.total;
    double most = 1;
    for (size_t i = 0; i < SS_MEMORY_COLUMNS; i++)
        most = fmax(most, (double)c->layout->columns[i].reserved);
    if (!c->layout->oom)
        return most < LEAST_SHARE_TO_SCALE * capacity ? 1.1 * most : fmax(most, capacity);
    double wanted =
        (double)c->layout->oom->memory.reserved + (double)c->layout->oom->failed.at[0].bytes;
    return fmax(fmax(most, capacity), fmin(wanted, HIGHEST_REQUEST * capacity));
}

static double x_of(double column)
{
    return SS_PLOT_LEFT + column * COLUMN_WIDTH;
}

static double y_of(const chart *c, double bytes)
{
    return BOTTOM - (BOTTOM - TOP) * fmin(bytes / c->top_bytes, 1);
}

/* The first `layers` kinds together; more than there are is all that is reserved. */
static uint64_t stacked_bytes(const ss_gpu_memory *column, size_t layers)
{
    if (layers > SS_USE_COUNT)
        return column->reserved;
    uint64_t bytes = 0;
    for (size_t i = 0; i < layers; i++)
        bytes += column->by_use[stacking[i]];
    return bytes;
}

static void draw_area(const chart *c, const char *style, size_t layers)
{
    ss_text_printf(c->html, "<path class=\"area %s\" d=\"M%d %d", style, SS_PLOT_LEFT, BOTTOM);
    double level = BOTTOM;
    for (size_t i = 0; i < SS_MEMORY_COLUMNS; i++) {
        double y = round(2 * y_of(c, (double)stacked_bytes(&c->layout->columns[i], layers))) / 2;
        if (y != level)
            ss_text_printf(c->html, "H%gV%g", x_of((double)i), y);
        level = y;
    }
    ss_text_printf(c->html, "H%dV%dZ\"/>\n", SS_PLOT_RIGHT, BOTTOM);
}

static bool is_used(const chart *c, ss_use use)
{
    for (size_t i = 0; i < SS_MEMORY_COLUMNS; i++)
        if (c->layout->columns[i].by_use[use])
            return true;
    return false;
}

static void draw_scale(const chart *c)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    double size = 1;
    for (; unit + 1 < SS_COUNT(units) && c->top_bytes >= 2 * SS_KIB * size; unit++)
        size *= SS_KIB;
    double step = ss_axis_step(c->top_bytes / size, MOST_TICKS);
    for (int i = 0; i * step * size <= c->top_bytes; i++) {
        double y = y_of(c, i * step * size);
        ss_svg_line(c->html, "grid", SS_PLOT_LEFT, y, SS_PLOT_RIGHT, y);
        ss_svg_text(c->html, "end", SS_PLOT_LEFT - 8, y + 4,
                    i ? ss_format(c->html->arena, "%g %s", i * step, units[unit]) : "0");
    }
}

static void draw_sections(const chart *c)
{
    ss_arena *arena = c->html->arena;
    double free_from = SS_PLOT_LEFT;
    double marked = -INFINITY;
    SS_EACH (part, c->layout->sections) {
        double left = x_of(part->left);
        double width = part->width * COLUMN_WIDTH;
        const char *number = ss_format(arena, "%u", part->section);
        const char *label = ss_format(arena, "%s %s", number,
                                      ss_section_title(arena, c->layout->result, part->section));
        if (ss_svg_text_width(label) + 10 > width)
            label = number;
        if (left < free_from || (width < NARROWEST_MARKED_SECTION && left < marked + 60))
            continue;
        marked = left;
        free_from = left + ss_svg_text_width(label);
        ss_svg_line(c->html, "edge", left, TOP, left, BOTTOM + 18);
        if (free_from + 4 < SS_CHART_WIDTH)
            ss_svg_text(c->html, "", left + 4, BOTTOM + 16, label);
    }
}

static void draw_capacity(const chart *c)
{
    const char *size = ss_format_bytes(c->html->arena, c->capacity.total);
    if ((double)c->capacity.total > c->top_bytes) {
        ss_svg_text(c->html, "strong", SS_PLOT_LEFT, TOP - 8,
                    ss_format(c->html->arena, "capacity %s, above this chart", size));
        return;
    }
    double y = y_of(c, (double)c->capacity.total);
    ss_svg_box(c->html, "outside",
               (ss_box){SS_PLOT_LEFT, y, SS_PLOT_WIDTH, y_of(c, (double)c->capacity.usable) - y},
               NULL);
    ss_svg_line(c->html, "limit", SS_PLOT_LEFT, y, SS_PLOT_RIGHT, y);
    ss_svg_text(c->html, "strong halo", SS_PLOT_LEFT + 4, y - 6,
                ss_format(c->html->arena, "capacity %s", size));
}

/* Beside a mark, on the side that has room. */
static void draw_label(const chart *c, const char *style, double x, double y, const char *words)
{
    bool fits_right = x + 10 + ss_svg_text_width(words) < SS_PLOT_RIGHT;
    ss_svg_text(c->html,
                ss_format(c->html->arena, "strong halo %s%s", style, fits_right ? "" : " end"),
                x + (fits_right ? 10 : -10), y, words);
}

static void draw_peak(const chart *c)
{
    const ss_gpu_memory *peak = &c->layout->columns[c->layout->peak];
    double x = x_of((double)c->layout->peak + 0.5);
    double y = y_of(c, (double)peak->allocated);
    bool is_near_limit = fabs(y - y_of(c, (double)c->capacity.total)) < 24;
    ss_text_printf(c->html, "<circle class=\"peak\" cx=\"%.1f\" cy=\"%.1f\" r=\"4.5\"/>\n", x, y);
    draw_label(
        c, "", x, y + (is_near_limit || c->layout->oom ? 18 : -6),
        ss_format(c->html->arena, "peak %s", ss_format_bytes(c->html->arena, peak->allocated)));
}

/* Each request stands on what is reserved, for it needs that much from the driver. */
static void draw_failed_allocs(const chart *c)
{
    ss_arena *arena = c->html->arena;
    const ss_failed_alloc *first = c->layout->oom->failed.at;
    double base = (double)c->layout->oom->memory.reserved;
    size_t drawn = SS_MEMORY_COLUMNS;
    SS_EACH (failed, c->layout->oom->failed) {
        size_t column = c->layout->column_of[failed->op - c->layout->ops];
        double top = fmin(y_of(c, base + (double)failed->bytes), y_of(c, base) - 8);
        double x = x_of((double)column);
        double width = failed->op->alloc.only_warns ? 2 * COLUMN_WIDTH : SS_PLOT_RIGHT - x;
        if (column != drawn || !failed->op->alloc.only_warns)
            ss_svg_box(c->html, "oom",
                       (ss_box){x, top, fmin(width, 2 * SS_FATAL_COLUMNS * COLUMN_WIDTH),
                                y_of(c, base) - top},
                       ss_allocation_label(arena, c->layout->result->plan, failed->op));
        drawn = column;
    }
    const char *words =
        ss_format(arena, "cannot allocate %s", ss_format_bytes(arena, first->bytes));
    if (c->layout->oom->failed.count > 1)
        words = ss_format(arena, "%s, then %zu more", words, c->layout->oom->failed.count - 1);
    double x = x_of(c->layout->column_of[first->op - c->layout->ops]);
    draw_label(c, "alarm", fmax(x, SS_PLOT_LEFT + 140), y_of(c, (double)c->capacity.total) - 6,
               words);
}

static void write_key(const chart *c, const char *style, const char *name, uint64_t bytes)
{
    ss_arena *arena = c->html->arena;
    ss_html_key(c->html, style,
                bytes ? ss_format(arena, "%s %s", name, ss_format_bytes(arena, bytes)) : name);
}

static void write_legend(const chart *c)
{
    const ss_gpu_memory *peak = &c->layout->columns[c->layout->peak];
    ss_text_put(c->html, "<ul class=\"legend\">");
    for (size_t i = 0; i < SS_USE_COUNT; i++)
        if (is_used(c, stacking[i]))
            write_key(c, ss_use_name(stacking[i]), ss_use_name(stacking[i]),
                      peak->by_use[stacking[i]]);
    write_key(c, "cached", "cached", peak->reserved - peak->allocated);
    write_key(c, "outside", "CUDA and NCCL", c->capacity.total - c->capacity.usable);
    ss_text_put(c->html, "</ul>\n");
}

static void draw_chart(const chart *c)
{
    ss_svg_begin(c->html, HEIGHT, "GPU memory over the program, stacked by kind");
    draw_scale(c);
    draw_area(c, "cached", SS_USE_COUNT + 1);
    for (size_t layers = SS_USE_COUNT; layers > 0; layers--)
        if (is_used(c, stacking[layers - 1]))
            draw_area(c, ss_use_name(stacking[layers - 1]), layers);
    draw_sections(c);
    draw_capacity(c);
    if (c->layout->oom)
        draw_failed_allocs(c);
    draw_peak(c);
    ss_text_put(c->html, "</svg>\n");
    write_legend(c);
}

static void write_introduction(const chart *c, const char *ranks)
{
    ss_arena *arena = c->html->arena;
    const ss_plan *plan = c->layout->result->plan;
    const ss_op *peak = &c->layout->ops[c->layout->peak_place];
    ss_phase phase = ss_origin_of(plan, peak)->phase;
    bool is_in_pass = phase >= SS_PHASE_FORWARD && phase <= SS_PHASE_OPTIMIZER;
    ss_html_element(
        c->html, "p",
        "On %s%s, in program order, with repeats cut short. Sizes are at the peak, in %s%s.",
        plan->machine.cluster.gpus_per_rank > 1 ? ss_format(arena, "GPU %u of ", c->layout->device)
                                                : "",
        ranks, is_in_pass ? ss_format(arena, "the %s phase of ", ss_phase_name(phase)) : "",
        ss_section_label(arena, plan, peak->section));
}

static void write_chart(ss_text *html, const ss_report_data *data)
{
    chart c = {html, ss_memory_chart_of(html->arena, data), ss_capacity_of(data->result)};
    c.top_bytes = choose_top(&c);
    write_introduction(&c, ss_recorded_ranks(html->arena, data, c.layout->recording));
    draw_chart(&c);
}

static void write_size(ss_text *html, uint64_t bytes, const char *warning)
{
    ss_html_element(html, warning ? "td class=\"number short\"" : "td class=\"number\"", "%s%s",
                    warning ? warning : "", bytes ? ss_format_bytes(html->arena, bytes) : "0");
}

static void write_table(ss_text *html, const ss_result *result)
{
    ss_memory_rows rows = ss_list_memory_rows(html->arena, result, MOST_ROWS);
    ss_text_put(html,
                "<table><tr><th>Predicted peaks</th><th class=\"number\">Allocated</th>"
                "<th class=\"number\">Reserved</th><th class=\"number\">Host, a node</th></tr>\n");
    SS_EACH (row, rows) {
        ss_text_put(html, "<tr>");
        ss_html_element(html, "td", "%s", row->label);
        write_size(html, row->most.peak.allocated, NULL);
        write_size(html, row->most.peak_reserved, row->is_oom ? "out of memory at " : NULL);
        write_size(html, row->most.host_peak, row->is_host_oom ? "too much: " : NULL);
        ss_text_put(html, "</tr>\n");
    }
    ss_text_put(html, "</table>\n");
}

void ss_html_write_memory(ss_text *html, const ss_report_data *data)
{
    ss_text_put(html, "<section id=\"memory\"><h2>GPU memory</h2>\n");
    if (data->recordings.at[0].reached)
        write_chart(html, data);
    write_table(html, data->result);
    ss_text_put(html, "</section>\n");
}
