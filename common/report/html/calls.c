/* The calls of a group's members side by side, around the one that goes wrong. */
#include <math.h>
#include <string.h>

#include "common/findings/words.h"
#include "common/report/fields.h"
#include "common/report/html/parts.h"
#include "common/report/stack.h"

#define ROWS_BEFORE 4U
#define ROWS_AFTER 2U
#define ROWS (ROWS_BEFORE + 1 + ROWS_AFTER)
#define MOST_COLUMNS 4U

typedef struct cell {
    const char *call, *detail;
} cell;

/* Members whose rows all read the same. */
typedef struct column {
    ss_ranks ranks;
    cell cells[ROWS];
    bool repeats_another; /* in the row that goes wrong */
} column;

typedef struct table {
    ss_text *html;
    const ss_plan *plan;
    const ss_collective_failure *failure;
    uint64_t first_seq;
    size_t culprit_row;
    SS_VEC(column) columns;
} table;

static uint64_t numbers_taken(const ss_op *op, uint32_t comm)
{
    if (op->kind != SS_OP_CALL || op->call.comm != comm || ss_is_p2p(op->call.type))
        return 0;
    return ss_numbers_taken(op);
}

/* Look for the collective that is `*left` numbers on, from `*next` to the end of its loop or of the
 * program. After one round of a loop, all that fall short are passed over at once. */
static const ss_op *seek(const ss_program *program, uint32_t comm, size_t *next, uint64_t *left)
{
    while (*next < program->ops.count) {
        const ss_op *op = &program->ops.at[(*next)++];
        if (op->kind == SS_OP_END_LOOP)
            return NULL;
        if (numbers_taken(op, comm) > *left)
            return op;
        *left -= numbers_taken(op, comm);
        if (op->kind != SS_OP_LOOP)
            continue;
        size_t body = *next;
        uint64_t before = *left;
        const ss_op *found = seek(program, comm, next, left);
        if (found)
            return found;
        uint64_t each = before - *left;
        if (each && before / each < op->repeat) {
            *left %= each;
            return seek(program, comm, &body, left);
        }
        *left = before - each * op->repeat;
    }
    return NULL;
}

static cell describe(const table *t, const ss_caller *member, const ss_op *op)
{
    ss_arena *arena = t->html->arena;
    ss_call_report call = {.op = ss_collective_name(op->call.type),
                           .dtype = op->dtype,
                           .has_sizes = ss_carries_tensor(op),
                           .numel_in = op->call.numel_in,
                           .numel_out = op->call.numel_out,
                           .detail = ss_call_detail(arena, t->plan, op, member->ranks.at[0].first)};
    const char *location = ss_stack_location(arena, &ss_origin_of(t->plan, op)->stack);
    return (cell){ss_describe_call(arena, &call),
                  ss_format(arena, "for %s, in %s%s%s", ss_call_purpose(arena, t->plan, op),
                            ss_section_label(arena, t->plan, op->section), location ? ", at " : "",
                            location ? location : "")};
}

static cell describe_absence(const table *t, const ss_caller *member)
{
    const ss_op *op = member->op;
    if (!op)
        return (cell){"no call", "the program has ended"};
    if (op->kind != SS_OP_CALL)
        return (cell){"no call", "waiting elsewhere"};
    cell elsewhere = describe(t, member, op);
    return (cell){"no call",
                  ss_format(t->html->arena, "waiting in the %s group's %s, %s",
                            ss_comm_of(t->plan, op)->name, elsewhere.call, elsewhere.detail)};
}

/* Each rank numbers its sends and receives for itself, so no others line up with such a pair. */
static bool is_pair(const ss_collective_failure *failure)
{
    return ss_is_p2p(failure->callers.at[0].op->call.type);
}

static const ss_op *call_in_row(const table *t, const ss_caller *member, size_t row)
{
    if (is_pair(t->failure))
        return row == t->culprit_row ? member->op : NULL;
    size_t next = 0;
    uint64_t left = t->first_seq + row - 1;
    return seek(member->program, t->failure->comm, &next, &left);
}

static cell find_cell(const table *t, const ss_caller *member, bool is_absent, size_t row)
{
    if (is_absent && row >= t->culprit_row)
        return row == t->culprit_row ? describe_absence(t, member) : (cell){"", ""};
    const ss_op *op = call_in_row(t, member, row);
    cell found = op ? describe(t, member, op) : (cell){"", ""};
    if (row == t->culprit_row && t->failure->status == SS_MATCH_TIMEOUT) {
        double lateness = 0;
        SS_EACH (other, t->failure->callers)
            lateness = fmax(lateness, member->arrival - other->arrival);
        if (lateness > t->plan->machine.cluster.timeout_seconds / 100)
            found.call = ss_format(t->html->arena, "%s, %s late", found.call,
                                   ss_format_seconds(t->html->arena, lateness));
    }
    return found;
}

static bool agree(const column *a, const column *b, size_t first_row, size_t rows)
{
    for (size_t row = first_row; row < first_row + rows; row++)
        if (!ss_equal(a->cells[row].call, b->cells[row].call) ||
            !ss_equal(a->cells[row].detail, b->cells[row].detail))
            return false;
    return true;
}

static void add_member(table *t, const ss_caller *member, bool is_absent)
{
    column own = {0};
    for (size_t row = 0; row < ROWS; row++)
        own.cells[row] = find_cell(t, member, is_absent, row);
    SS_EACH (other, t->columns) {
        if (agree(other, &own, 0, ROWS)) {
            ss_ranks_merge(t->html->arena, &other->ranks, &member->ranks);
            return;
        }
        own.repeats_another |= agree(other, &own, t->culprit_row, 1);
    }
    ss_ranks_merge(t->html->arena, &own.ranks, &member->ranks);
    SS_PUSH(t->html->arena, t->columns, own);
}

/* Drop columns until they fit, from the right: first those that add nothing to the row that goes
 * wrong, and never the last, which may be the absent members'. Returns the ranks dropped. */
static ss_ranks narrow(table *t)
{
    ss_ranks dropped = {0};
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = t->columns.count; i-- > 1 && t->columns.count > MOST_COLUMNS;) {
            column *spare = &t->columns.at[i];
            if (pass ? i + 1 == t->columns.count : !spare->repeats_another)
                continue;
            ss_ranks_merge(t->html->arena, &dropped, &spare->ranks);
            memmove(spare, spare + 1, (--t->columns.count - i) * sizeof *spare);
        }
    return dropped;
}

static void write_row(const table *t, size_t row, const char *verdict)
{
    bool is_culprit = row == t->culprit_row;
    bool is_empty = true;
    SS_EACH (each, t->columns)
        is_empty &= !*each->cells[row].call;
    if (is_empty)
        return;
    ss_text_printf(t->html, "<tr%s><th>%s",
                   is_culprit             ? " class=\"difference\""
                   : row > t->culprit_row ? " class=\"later\""
                                          : "",
                   ss_format_count(t->html->arena, t->first_seq + row));
    if (is_culprit)
        ss_html_element(t->html, "small", "%s", verdict);
    ss_text_put(t->html, "</th>");
    SS_EACH (each, t->columns) {
        ss_text_put(t->html, "<td>");
        ss_html_element(t->html, is_culprit ? "b" : "span", "%s", each->cells[row].call);
        ss_html_element(t->html, "small", "%s", each->cells[row].detail);
        ss_text_put(t->html, "</td>");
    }
    ss_text_put(t->html, "</tr>\n");
}

static void write_table(ss_text *html, const ss_plan *plan, const ss_collective_failure *failure,
                        const char *verdict)
{
    size_t before = is_pair(failure) ? 0 : ss_min(failure->seq - 1, ROWS_BEFORE);
    table t = {html, plan, failure, failure->seq - before, before};
    SS_EACH (member, failure->callers)
        add_member(&t, member, false);
    SS_EACH (member, failure->absent)
        add_member(&t, member, true);
    ss_ranks dropped = narrow(&t);

    ss_text_put(html, "<table><tr>");
    ss_html_element(html, "th", "%s group", plan->comms.at[failure->comm].name);
    SS_EACH (each, t.columns)
        ss_html_element(html, "th", "%s", ss_ranks_describe(html->arena, &each->ranks));
    ss_text_put(html, "</tr>\n");
    for (size_t row = 0; row <= before + ROWS_AFTER; row++)
        write_row(&t, row, verdict);
    ss_text_put(html, "</table>\n");
    if (dropped.count)
        ss_html_element(html, "small", "Not shown: %s.", ss_ranks_describe(html->arena, &dropped));
}

/* A job that has died of something else never comes to the collective. */
static bool is_reported(const ss_result *result, const ss_collective_failure *failure)
{
    SS_EACH (finding, result->findings)
        if (failure->status && finding->seq == failure->seq)
            return true;
    return false;
}

void ss_html_write_calls(ss_text *html, const ss_result *result)
{
    const ss_collective_failure *crossing = &result->predicted->crossing;
    const ss_collective_failure *stall = &result->predicted->stall;
    bool is_crossed = is_reported(result, crossing);
    if (!is_crossed && !is_reported(result, stall))
        return;
    ss_text_put(html, "<section id=\"calls\"><h2>Calls side by side</h2>\n"
                      "<p>Calls pair up by their order alone, in a group or between two peers. "
                      "Sizes are in elements; faint rows would come next.</p>\n");
    if (is_crossed)
        write_table(html, result->plan, crossing, "first difference");
    if (!is_reported(result, stall)) {
        ss_text_put(html, "</section>\n");
        return;
    }
    if (is_crossed)
        ss_html_element(html, "h3", "NCCL lets that through. The job stops later:");
    write_table(html, result->plan, stall,
                stall->status == SS_MATCH_TIMEOUT ? "times out"
                : is_crossed                      ? "stops here"
                                                  : "first difference");
    ss_text_put(html, "</section>\n");
}
