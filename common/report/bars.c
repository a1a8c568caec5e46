#include "common/report/bars.h"

#include <math.h>
#include <string.h>

#include "common/base/size.h"
#include "common/report/figures.h"

#define FIGURE_WIDTH 11 /* "1023.99 MiB" */
#define NOTE_WIDTH 10   /* "  host OOM" */
#define NARROWEST_BAR 6
#define WIDEST_BAR 40

/* Anything at all takes a cell. */
static size_t cells_for(uint64_t bytes, uint64_t capacity, size_t width)
{
    return (size_t)ceil((double)ss_min(bytes, capacity) / (double)capacity * (double)width);
}

static void write_cells(ss_console *console, ss_style style, char mark, size_t count)
{
    char cells[WIDEST_BAR + 1] = {0};
    memset(cells, mark, count);
    ss_console_put(console, style, "%s", cells);
}

static void write_bar(ss_console *console, const ss_memory_row *row, uint64_t capacity,
                      size_t width)
{
    ss_arena *arena = console->text.arena;
    size_t allocated = cells_for(row->most.peak.allocated, capacity, width);
    size_t reserved = ss_max(allocated, cells_for(row->most.peak_reserved, capacity, width));
    ss_console_put(console, SS_DIM, " [");
    write_cells(console, row->is_oom ? SS_RED : SS_GREEN, '#', allocated);
    write_cells(console, SS_PLAIN, '+', reserved - allocated);
    write_cells(console, SS_DIM, '.', width - reserved);
    ss_console_put(console, SS_DIM, "]");
    ss_console_put(console, SS_PLAIN, " %*s %*s", FIGURE_WIDTH,
                   ss_format_bytes(arena, row->most.peak.allocated), FIGURE_WIDTH,
                   ss_format_bytes(arena, row->most.peak_reserved));
    if (row->is_oom)
        ss_console_put(console, SS_RED, "  OOM");
    else if (row->is_host_oom)
        ss_console_put(console, SS_RED, "  host OOM");
    ss_console_end_line(console);
}

/* `width` is that of the labels and bars together. */
static void write_heading(ss_console *console, uint64_t capacity, size_t width)
{
    const char *size = ss_format_bytes(console->text.arena, capacity);
    const char *words = ss_format(console->text.arena, "a GPU's %s: # allocated, + cached", size);
    if (strlen(words) > width)
        words = ss_format(console->text.arena, "of %s", size);
    ss_console_put(console, SS_DIM, "  %-*s %*s %*s", (int)width, words, FIGURE_WIDTH, "allocated",
                   FIGURE_WIDTH, "reserved");
    ss_console_end_line(console);
}

void ss_bars_write_text(ss_console *console, const ss_result *result, uint32_t most)
{
    ss_arena *arena = console->text.arena;
    uint64_t capacity = ss_max(result->plan->machine.cluster.gpu_memory, 1);
    ss_memory_rows rows = ss_list_memory_rows(arena, result, most);
    size_t label_width = 0;
    SS_EACH (row, rows)
        label_width = ss_max(label_width, strlen(row->label));
    size_t taken = strlen("   []") + label_width + 2 * (1 + FIGURE_WIDTH) + NOTE_WIDTH;
    size_t width = ss_min(ss_max(console->width, taken + NARROWEST_BAR) - taken, WIDEST_BAR);

    write_heading(console, capacity, label_width + strlen(" []") + width);
    SS_EACH (row, rows) {
        ss_console_put(console, SS_PLAIN, "  %-*s", (int)label_width, row->label);
        write_bar(console, row, capacity, width);
    }
}
