#include "common/payload/parameters.h"

#include "common/payload/apply.h"
#include "common/payload/calls.h"
#include "common/payload/checks.h"
#include "common/payload/files.h"
#include "common/payload/prepare.h"
#include "common/payload/sweep.h"

static ss_status prepare(void *context, ss_executor *x)
{
    (void)context;
    return ss_payload_prepare(x);
}

static void open_checks(void *context, ss_executor *x)
{
    (void)context;
    SS_EACH (rank, x->ranks)
        ss_checks_open(rank);
}

static void enter_section(void *context, ss_class_state *c)
{
    (void)context;
    ss_payload_begin_action(c);
}

static void come_to(void *context, ss_class_state *c, const ss_op *op)
{
    (void)context;
    if (op->kind == SS_OP_BEGIN_STEP)
        ss_files_commit(c->executor);
    ss_payload_count(c, op);
}

static uint64_t buffer_bytes(void *context, ss_rank_state *rank, const ss_op *alloc)
{
    (void)context;
    return ss_payload_bytes(rank, alloc);
}

static void apply(void *context, ss_rank_state *rank, const ss_op *op)
{
    (void)context;
    ss_payload_apply(rank, op);
}

static void check_gathers(const ss_parties *parties, bool before)
{
    SS_EACH (party, *parties)
        for (size_t i = 0; party->op->call.type == SS_ALL_GATHER && i < party->c->played.count; i++)
            ss_check_gather(party->c->played.at[i], party, before);
}

static void before_call(void *context, ss_executor *x, const ss_parties *parties)
{
    (void)context;
    (void)x;
    check_gathers(parties, true);
}

static void transfer(void *context, ss_executor *x, const ss_parties *parties)
{
    (void)context;
    ss_payload_transfer(x, parties);
}

static void after_call(void *context, ss_executor *x, const ss_parties *parties)
{
    (void)context;
    (void)x;
    check_gathers(parties, false);
}

static void matched(void *context, ss_executor *x, const ss_parties *parties)
{
    (void)context;
    x->outcome->payload->bytes_moved += ss_payload_bytes_moved(x, parties);
}

static bool try_gate(void *context, ss_class_state *c)
{
    (void)context;
    return ss_files_try_gate(c);
}

static void finish(void *context, ss_executor *x)
{
    (void)context;
    ss_files_finish(x);
    ss_checks_conclude(x);
}

static void close_files(void *context)
{
    ss_parameter_payload *payload = context;
    ss_persist_destroy(payload->persist);
}

const ss_observer *ss_parameters_observer(ss_arena *arena, const ss_payload_options *options)
{
    ss_parameter_payload *payload = SS_NEW(arena, ss_parameter_payload, 1);
    ss_observer *observer = SS_NEW(arena, ss_observer, 1);
    payload->options = *options;
    *observer = (ss_observer){.context = payload,
                              .has_parameters = true,
                              .prepare = prepare,
                              .open = open_checks,
                              .enter_section = enter_section,
                              .come_to = come_to,
                              .buffer_bytes = buffer_bytes,
                              .apply = apply,
                              .before_call = before_call,
                              .transfer = transfer,
                              .after_call = after_call,
                              .matched = matched,
                              .try_gate = options->checkpoint_dir ? try_gate : NULL,
                              .finish = finish,
                              .close = close_files};
    return observer;
}
