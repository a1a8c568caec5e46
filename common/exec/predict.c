#include "common/exec/hang.h"
#include "common/exec/host.h"
#include "common/exec/schedule.h"
#include "common/exec/setup.h"
#include "common/exec/summary.h"

static ss_status conclude(ss_executor *x, ss_outcome **outcome_out)
{
    if (x->status == SS_OK) {
        ss_executor_settle_calls(x);
        ss_summarise(x);
        SS_EACH (c, x->classes)
            ss_show_to_watcher(c, NULL);
        *outcome_out = x->outcome;
    }
    ss_end_progress(x);
    ss_status status = x->status;
    ss_arena_free(x->scratch);
    return status;
}

static ss_executor *start(ss_arena *arena, const ss_plan *plan, const ss_predict_options *options,
                          ss_error *err)
{
    ss_executor *x = ss_executor_for_prediction(arena, plan, options, false, err);
    ss_executor_open_ranks(x);
    ss_run_woken(x);
    return x;
}

/* Once many calls have been enqueued and none has ended, it is worth asking whether one ever can.
 */
static void run_ahead_until_sure(ss_executor *x)
{
    enum { FIRST_ASKED = 16 };
    for (uint64_t in_vain = 0; ss_can_run_ahead(x);) {
        uint64_t calls = x->outcome->calls;
        ss_run_ahead(x);
        in_vain = x->outcome->calls == calls ? in_vain + 1 : 0;
        if (in_vain >= FIRST_ASKED && !(in_vain & (in_vain - 1)) && ss_find_hang(x, NULL))
            return;
    }
}

/* Only hosts that have run as far ahead as they can show whether a job hangs. */
static void foresee(ss_executor *x, ss_predict_options options)
{
    options.spans = (ss_span_sink){0};
    ss_executor *ahead = start(x->arena, x->plan, &options, x->err);
    run_ahead_until_sure(ahead);
    ss_outcome *outcome = NULL;
    x->status = conclude(ahead, &outcome);
    x->foreseen = outcome;
}

ss_status ss_predict(ss_arena *arena, const ss_plan *plan, const ss_predict_options *options,
                     ss_outcome **outcome_out, ss_error *err)
{
    ss_predict_options own = options ? *options : (ss_predict_options){0};
    ss_executor *x = start(arena, plan, &own, err);
    if (x->status == SS_OK && ss_can_run_ahead(x))
        foresee(x, own);
    while (x->status == SS_OK && ss_can_run_ahead(x) && !ss_has_come_to_hang(x))
        ss_run_ahead(x);
    return conclude(x, outcome_out);
}
