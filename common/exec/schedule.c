#include "common/exec/schedule.h"

#include "common/base/limits.h"
#include "common/base/progress.h"
#include "common/base/size.h"
#include "common/base/text.h"
#include "common/exec/host.h"
#include "common/exec/loops.h"
#include "common/exec/matcher.h"
#include "common/exec/observer.h"

/* A run's operations carry a payload, and take far longer. */
#define PREDICTED_OPS_PER_REPORT 0xffffU
#define UNREPORTED_OPS 4000000U /* too quick to be worth counting the total */
#define RUN_OPS_PER_REPORT 0x3fU

static bool is_unchecked(const ss_executor *x)
{
    return x->run && x->run->unchecked;
}

static const char *activity(const ss_executor *x)
{
    return x->run ? "running" : "simulating";
}

void ss_end_progress(const ss_executor *x)
{
    ss_progress_end(activity(x));
}

static void report_progress(ss_executor *x)
{
    for (size_t i = 0, count = x->total_ops ? 0 : x->classes.count; i < count; i++)
        if (!is_unchecked(x) || x->classes.at[i].played.count)
            x->total_ops =
                ss_add(x->total_ops, ss_program_count(x->plan->classes.at[i].program, NULL));
    ss_progress_report(activity(x), x->done_ops, x->total_ops);
}

static void enforce_limits(ss_executor *x)
{
    uint64_t queued = 0;
    SS_EACH (c, x->classes)
        queued += c->queue->count;
    if (queued > SS_MAX_QUEUED_OPS)
        x->status = ss_fail(x->err, SS_EINPUT,
                            "more than %s operations wait behind calls at once; let more ranks act "
                            "alike, or let their hosts synchronise sooner",
                            ss_format_count(x->scratch, SS_MAX_QUEUED_OPS));
    else if (x->outcome->walked_ops > SS_MAX_EXECUTED_OPS)
        x->status =
            ss_fail(x->err, SS_EINPUT,
                    "the job runs more than %s operations without coming to a steady state; lower "
                    "`repeat` or `accumulate`, or let more ranks act alike",
                    ss_format_count(x->scratch, SS_MAX_EXECUTED_OPS));
    x->stopped |= x->status != SS_OK;
}

static void walk(ss_class_state *c)
{
    ss_executor *x = c->executor;
    uint64_t mask = x->run ? RUN_OPS_PER_REPORT : PREDICTED_OPS_PER_REPORT;
    while (ss_host_runs(c)) {
        const ss_op *op = ss_cursor_next(&c->cursor);
        if (c->cursor.repeated && x->skipper)
            ss_loop_repeats(c);
        if (op)
            ss_host_take(c, op);
        else
            ss_host_end(c);
        x->done_ops++;
        if (++x->outcome->walked_ops & mask)
            continue;
        if (x->run || x->outcome->walked_ops >= UNREPORTED_OPS)
            report_progress(x);
        if (!x->run)
            enforce_limits(x);
    }
}

static void advance_streams(ss_class_state *c)
{
    ss_executor *x = c->executor;
    for (ss_queued *group = NULL; !x->stopped && (group = ss_queue_advance(c->queue));) {
        if (!is_unchecked(x))
            ss_match_group(c, group);
        else if (ss_executor_agree(x) && !c->played.at[0]->halted)
            ss_pass_unchecked(c, group);
    }
}

static void move(ss_class_state *c)
{
    for (;;) {
        advance_streams(c);
        if (c->executor->stopped)
            return;
        ss_host_poll(c);
        if (!ss_host_runs(c) || c->executor->is_live)
            return;
        walk(c);
    }
}

static bool pass_gates(ss_executor *x)
{
    bool passed = false;
    SS_EACH (c, x->classes)
        if (c->gate && !c->halted && !x->stopped)
            passed |= x->observer->try_gate(x->observer->context, c);
    for (size_t i = x->classes.count; passed && i--;)
        ss_wake(&x->classes.at[i]);
    return passed;
}

/* The last to be woken moves first. Classes that wait for each other then go on until they need
 * another, and meanwhile that one's state stands still, which lets their loops be skipped. */
void ss_run_woken(ss_executor *x)
{
    do {
        while (x->runnable.count && !x->stopped) {
            ss_class_state *c = x->runnable.at[--x->runnable.count];
            move(c);
            c->is_listed = false; /* it has seen whatever woke it meanwhile */
        }
    } while (x->observer->try_gate && pass_gates(x));
}

bool ss_can_run_ahead(const ss_executor *x)
{
    bool is_paused = false;
    SS_EACH (c, x->classes) {
        if (c->halted && !c->halted_ahead)
            return false;
        is_paused |= c->paused_group != NULL;
    }
    return is_paused && !x->stopped && !x->outcome->stall.status;
}

void ss_run_ahead(ss_executor *x)
{
    for (size_t i = x->classes.count; i--;)
        if (x->classes.at[i].paused_group)
            ss_host_resume(&x->classes.at[i]);
    ss_run_woken(x);
}
