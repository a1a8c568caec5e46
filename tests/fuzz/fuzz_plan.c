/* A plan's file. Both parsers agree on JSON; what is accepted is written, read again to the same
 * text, and predicted. */
#include <stdlib.h>
#include <string.h>

#include "common/base/size.h"
#include "common/exec/execute.h"
#include "common/plan/cursor.h"
#include "common/plan/file.h"
#include "common/plan/file/read.h"
#include "tests/fuzz/fuzz.h"

#define NAME "plan"

/* Larger plans only take longer. */
enum { MOST_RANKS = 64, MOST_OPS = 20000 };

static const ss_plan *accepted(ss_arena *arena, ss_plan_source source)
{
    ss_plan *plan = NULL;
    ss_error err;
    ss_status status = ss_plan_read_from(arena, source, &plan, &err);
    SS_INVARIANT(status == SS_OK || (status == SS_EINPUT && ss_starts_with(err.message, NAME ":")));
    return plan;
}

static const ss_plan *streamed(ss_arena *arena, const char *text, size_t length)
{
    FILE *file = fmemopen((char *)text, length, "r");
    SS_INVARIANT(file);
    const ss_plan *plan = accepted(arena, (ss_plan_source){NAME, NULL, file, length});
    SS_INVARIANT(fclose(file) == 0);
    return plan;
}

static const char *written(ss_arena *arena, const ss_plan *plan)
{
    char *bytes = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&bytes, &length);
    SS_INVARIANT(file);
    ss_plan_write(file, plan);
    SS_INVARIANT(fclose(file) == 0);
    const char *text = ss_copy_string(arena, bytes, length);
    free(bytes);
    return text;
}

static void predict(ss_arena *arena, const ss_plan *plan)
{
    uint64_t ops = 0;
    SS_EACH (program, plan->programs)
        ops = ss_add(ops, ss_program_count(program, NULL));
    if (plan->machine.world_size > MOST_RANKS || ops > MOST_OPS)
        return;
    ss_outcome *outcome = NULL;
    ss_error err;
    if (ss_predict(arena, plan, NULL, &outcome, &err) != SS_OK)
        ss_panic("%s", err.message);
}

SS_FUZZ(plan)
{
    ss_node *root = NULL;
    ss_error err;
    const ss_plan *from_stream = length ? streamed(arena, bytes, length) : NULL;
    if (strlen(bytes) != length || ss_parse_yaml(arena, NAME, bytes, &root, &err) != SS_OK)
        return;
    const ss_plan *plan = accepted(arena, (ss_plan_source){NAME, root});
    SS_INVARIANT(plan || !from_stream);
    if (!plan)
        return;
    const char *text = written(arena, plan);
    const ss_plan *again = streamed(arena, text, strlen(text));
    SS_INVARIANT(again && ss_equal(written(arena, again), text));
    SS_INVARIANT(!from_stream || ss_equal(written(arena, from_stream), text));
    predict(arena, plan);
}
