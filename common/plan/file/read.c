/* The document is gone through twice, so that its keys may come in any order though its long lists
 * are never in memory. The first pass counts those and reads all else; the second reads them. */
#include "common/plan/file/read.h"

#include <stdlib.h>

#include "common/base/limits.h"
#include "common/base/progress.h"
#include "common/base/size.h"
#include "common/plan/cursor.h"
#include "common/plan/file.h"
#include "common/plan/file/machine.h"
#include "common/plan/file/ops.h"
#include "common/plan/file/programs.h"
#include "common/plan/file/tables.h"

#define ACTIVITY "reading the plan"
#define MOST_UNROLLED_OPS (UINT64_C(1) << 62) /* so that counts of them fit */

enum { TABLE_DEPTH = 1, OPS_DEPTH = 3, ENTRIES_PER_REPORT = 4096 };

typedef enum list_kind { ORIGINS, EXCEPTIONS, OPS } list_kind;

typedef struct passes {
    ss_plan_reader r;
    ss_plan_source source;
    uint64_t bytes_passed;    /* before this pass */
    list_kind list;           /* that is being read */
    size_t next;              /* its next entry */
    SS_VEC(size_t) op_counts; /* by program */
    size_t op_count, mark_count;
    size_t programs_begun;
    ss_ops_reader *ops;
    ss_status status; /* of the last program's end */
} passes;

static bool is_long_list(passes *p, const char *key, uint32_t depth)
{
    if (depth == OPS_DEPTH && ss_equal(key, "ops"))
        p->list = OPS;
    else if (depth == TABLE_DEPTH && ss_equal(key, "origins"))
        p->list = ORIGINS;
    else if (depth == TABLE_DEPTH && ss_equal(key, "exceptions"))
        p->list = EXCEPTIONS;
    else
        return false;
    p->next = 0;
    return true;
}

static void report_progress(const passes *p)
{
    if (p->source.json && p->next % ENTRIES_PER_REPORT == 0)
        ss_progress_report(ACTIVITY, p->bytes_passed + (uint64_t)ftell(p->source.json),
                           2 * p->source.bytes + 1);
}

static bool begin_counting(void *context, const char *key, uint32_t depth)
{
    passes *p = context;
    if (!is_long_list(p, key, depth))
        return false;
    if (p->list == OPS)
        SS_PUSH(p->r.scratch, p->op_counts, 0);
    return true;
}

static ss_status count_entry(void *context, const ss_node *entry)
{
    passes *p = context;
    p->next++;
    report_progress(p);
    size_t *count = p->list == ORIGINS ? &p->r.origin_count : &p->r.exception_count;
    if (p->list == OPS && ss_is_group_mark(&p->r, entry)) {
        count = &p->mark_count;
    } else if (p->list == OPS) {
        count = &p->op_count;
        p->op_counts.at[p->op_counts.count - 1]++;
    }
    if (++*count <= SS_MAX_PLAN_OPS)
        return SS_OK;
    static const char *const names[] = {"origins", "exceptions", "operations"};
    return ss_fail_at(p->r.err, entry->at, "the plan has more than the limit of %s %s; use %s",
                      ss_format_count(p->r.scratch, SS_MAX_PLAN_OPS), names[p->list],
                      p->list == OPS ? "loops, and one program for ranks that do the same"
                                     : "fewer");
}

static ss_status end_program(passes *p)
{
    ss_status status = p->ops && p->status == SS_OK ? ss_read_ops_end(p->ops) : p->status;
    ss_ops_reader_close(p->ops);
    p->ops = NULL;
    return status;
}

static ss_status refuse_changed(const passes *p)
{
    return ss_fail_at(p->r.err, (ss_position){.file = p->source.name},
                      "the file changed while it was read; try again");
}

static ss_status begin_program(passes *p)
{
    SS_TRY(end_program(p));
    if (p->programs_begun == p->r.plan->programs.count)
        return refuse_changed(p);
    ss_program *program = &p->r.plan->programs.at[p->programs_begun];
    program->ops.at = ss_arena_grow(p->r.arena, NULL, &program->ops.capacity,
                                    p->op_counts.at[p->programs_begun++], sizeof(ss_op));
    p->ops = ss_ops_reader_open(&p->r, program);
    return SS_OK;
}

static bool begin_reading(void *context, const char *key, uint32_t depth)
{
    passes *p = context;
    if (!is_long_list(p, key, depth))
        return false;
    if (p->list == OPS)
        p->status = begin_program(p);
    return true;
}

static ss_status read_entry(void *context, const ss_node *entry)
{
    passes *p = context;
    ss_plan_reader *r = &p->r;
    size_t index = p->next++;
    report_progress(p);
    SS_TRY(p->status);
    if (p->list == OPS)
        return ss_read_op(p->ops, entry);
    if (index >= (p->list == ORIGINS ? r->origin_count : r->exception_count))
        return refuse_changed(p);
    return p->list == ORIGINS ? ss_read_origin(r, entry, &r->plan->origins.at[index])
                              : ss_read_exception(r, entry, &r->plan->exceptions.at[index]);
}

static ss_status check_format(const ss_node *root, ss_error *err)
{
    const ss_node *node = ss_node_get(root, SS_PLAN_KEY);
    if (!node)
        return ss_fail_at(err, root->at,
                          "this is not a plan, as it has no " SS_PLAN_KEY
                          " key; --save-plan FILE writes one");
    uint64_t format = 0;
    SS_TRY(ss_node_count(node, 1, UINT32_MAX, &format, err));
    if (format > SS_PLAN_FORMAT)
        return ss_fail_at(err, node->at,
                          "this plan has format %u, and this shardsim reads up to format %u; use a "
                          "newer shardsim",
                          (unsigned)format, SS_PLAN_FORMAT);
    return SS_OK;
}

static ss_status read_outline(ss_plan_reader *r, const ss_node *root)
{
    static const char *const keys[] = {SS_PLAN_KEY,  "programs", "title",      "cluster",
                                       "alloc_conf", "runtime",  "comms",      "streams",
                                       "sections",   "origins",  "exceptions", NULL};
    SS_TRY(check_format(root, r->err));
    SS_TRY(ss_node_check_keys(root, "a plan", keys, 2, r->err));
    SS_TRY(ss_get_text(r, root, "title", &r->plan->title));
    SS_TRY(ss_read_plan_machine(r, root));
    SS_TRY(ss_read_plan_tables(r, root));
    return ss_read_program_ranks(r, ss_node_get(root, "programs"));
}

/* `then`, if not NULL, gets the tree of all but the long lists. */
static ss_status make_pass(passes *p, const ss_list_reader *lists,
                           ss_status (*then)(ss_plan_reader *r, const ss_node *root))
{
    if (p->source.tree) {
        SS_TRY(ss_offer_lists(p->source.tree, lists));
        return then ? then(&p->r, p->source.tree) : SS_OK;
    }
    if (fseek(p->source.json, 0, SEEK_SET) != 0)
        return refuse_changed(p);
    ss_arena *arena = ss_arena_create();
    ss_node *root = NULL;
    ss_status status =
        ss_stream_json(arena, p->source.name, p->source.json, lists, &root, p->r.err);
    if (status == SS_OK && then)
        status = then(&p->r, root);
    ss_arena_free(arena);
    return status;
}

static int by_lowest_rank(const void *a, const void *b)
{
    const ss_program *one = a;
    const ss_program *other = b;
    return (one->rank > other->rank) - (one->rank < other->rank);
}

static ss_status read_passes(passes *p)
{
    SS_TRY(make_pass(p, &(ss_list_reader){p, begin_counting, count_entry}, read_outline));
    p->bytes_passed = p->source.bytes;
    ss_status status = make_pass(p, &(ss_list_reader){p, begin_reading, read_entry}, NULL);
    if (status != SS_OK)
        p->status = status;
    return end_program(p);
}

static ss_status finish(ss_arena *arena, ss_plan *plan, ss_position file, ss_error *err)
{
    qsort(plan->programs.at, plan->programs.count, sizeof(ss_program), by_lowest_rank);
    ss_error why;
    if (ss_plan_find_classes(arena, plan, &why) != SS_OK)
        return ss_fail_at(err, file, "%s", why.message);
    uint64_t executed = 0;
    SS_EACH (program, plan->programs)
        executed = ss_add(executed, ss_program_count(program, NULL));
    if (executed > MOST_UNROLLED_OPS)
        return ss_fail_at(err, file,
                          "with its loops unrolled, the plan has more than the limit of 2^62 "
                          "operations; lower a repeat");
    return SS_OK;
}

ss_status ss_plan_read_from(ss_arena *arena, ss_plan_source source, ss_plan **plan_out,
                            ss_error *err)
{
    ss_plan *plan = SS_NEW(arena, ss_plan, 1);
    passes p = {.r = {arena, ss_arena_create(), plan, err, ss_plan_file_words()}, .source = source};
    ss_status status = read_passes(&p);
    ss_progress_report(ACTIVITY, 1, 1);
    ss_arena_free(p.r.scratch);
    SS_TRY(status);
    SS_TRY(finish(arena, plan, (ss_position){.file = source.name}, err));
    *plan_out = plan;
    return SS_OK;
}
