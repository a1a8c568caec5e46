/* step_times SCENARIO...: for each line of constants on standard input, in the order of
 * common/machine/constants.def, print a line of the scenarios' step times. bench/fit.py drives it.
 *
 * The schedule does not depend on the constants. So each job is simulated once while its calls to
 * the clock are noted, and from then on only those are made again. */
#include <stdio.h>
#include <stdlib.h>

#include "common/findings/result.h"
#include "common/import/import.h"
#include "common/machine/constants.h"
#include "sim/sim.h"

typedef enum call_kind { WORK, COLLECTIVE, RECORD, WAIT } call_kind;

typedef struct call {
    call_kind kind;
    uint8_t stream;
    uint32_t event;
    const ss_op *op;
} call;

typedef struct schedule {
    ss_backend_setup setup;
    SS_VEC(call) calls; /* the first rank's */
} schedule;

static ss_arena *arena;
static schedule noted;

static void note(uint32_t actor, call made)
{
    if (actor == 0)
        SS_PUSH(arena, noted.calls, made);
}

static ss_status note_open(const ss_backend_setup *setup, ss_backend **backend_out, ss_error *err)
{
    static const uint32_t first_rank = 0;
    noted = (schedule){.setup = *setup};
    noted.setup.ranks = &first_rank;
    noted.setup.actor_count = 1;
    return ss_sim_backend.open(setup, backend_out, err);
}

static ss_status note_work(ss_backend *backend, uint32_t actor, const ss_op *op,
                           const ss_operand *operands, ss_error *err)
{
    note(actor, (call){WORK, .op = op});
    return ss_sim_backend.work(backend, actor, op, operands, err);
}

static ss_status note_collective(ss_backend *backend, const ss_transfer *transfer, ss_error *err)
{
    note(transfer->members[0].actor, (call){COLLECTIVE, .op = transfer->members[0].op});
    return ss_sim_backend.collective(backend, transfer, err);
}

static ss_status note_record(ss_backend *backend, uint32_t actor, uint8_t stream, uint32_t event,
                             ss_error *err)
{
    note(actor, (call){RECORD, stream, event});
    return ss_sim_backend.record(backend, actor, stream, event, err);
}

static ss_status note_wait(ss_backend *backend, uint32_t actor, uint8_t stream, uint32_t event,
                           ss_error *err)
{
    note(actor, (call){WAIT, stream, event});
    return ss_sim_backend.wait(backend, actor, stream, event, err);
}

static ss_status note_schedule(const char *path, ss_error *err)
{
    ss_backend_ops noting = ss_sim_backend;
    noting.open = note_open;
    noting.work = note_work;
    noting.collective = note_collective;
    noting.record = note_record;
    noting.wait = note_wait;
    ss_job *job = NULL;
    const ss_import *import = NULL;
    ss_result *result = NULL;
    SS_TRY(ss_import_job(arena, &(ss_job_files){.scenario = path}, &job, &import, err));
    return ss_examine(arena, job, &noting, &result, err);
}

static ss_status repeat_call(ss_backend *sim, const call *made, ss_error *err)
{
    if (made->kind == WORK)
        return ss_sim_backend.work(sim, 0, made->op, NULL, err);
    if (made->kind == RECORD)
        return ss_sim_backend.record(sim, 0, made->stream, made->event, err);
    if (made->kind == WAIT)
        return ss_sim_backend.wait(sim, 0, made->stream, made->event, err);
    ss_member member = {.op = made->op};
    return ss_sim_backend.collective(
        sim, &(ss_transfer){.op = made->op, .members = &member, .member_count = 1}, err);
}

static ss_status print_step_time(ss_arena *scratch, const schedule *job,
                                 const ss_constants *constants, ss_error *err)
{
    ss_backend_setup setup = job->setup;
    setup.arena = scratch;
    setup.options = constants;
    ss_backend *sim = NULL;
    SS_TRY(ss_sim_backend.open(&setup, &sim, err));
    double start = 0;
    SS_EACH (made, job->calls) {
        SS_TRY(repeat_call(sim, made, err));
        if (made->kind == WORK && made->op->kind == SS_OP_BEGIN_STEP)
            start = ss_sim_backend.clock(sim, 0, SS_STREAM_COMPUTE).now;
    }
    printf("%.12g ", ss_sim_backend.clock(sim, 0, SS_STREAM_COMPUTE).now - start);
    ss_sim_backend.close(sim, false);
    return SS_OK;
}

static bool read_constants(ss_constants *constants)
{
    char line[1024];
    char *rest = fgets(line, sizeof line, stdin);
    if (!rest)
        return false;
#define CONSTANT(name, value) constants->name = strtod(rest, &rest);
#include "common/machine/constants.def"
#undef CONSTANT
    return true;
}

static ss_status serve(char **paths, ss_error *err)
{
    SS_VEC(schedule) jobs = {0};
    for (; *paths; paths++) {
        SS_TRY(note_schedule(*paths, err));
        SS_PUSH(arena, jobs, noted);
    }
    ss_status status = SS_OK;
    for (ss_constants constants; status == SS_OK && read_constants(&constants);) {
        ss_arena *scratch = ss_arena_create();
        for (size_t i = 0; i < jobs.count && status == SS_OK; i++)
            status = print_step_time(scratch, &jobs.at[i], &constants, err);
        ss_arena_free(scratch);
        if (puts("") < 0 || fflush(stdout) != 0)
            return ss_fail(err, SS_ESYSTEM, "cannot write the step times");
    }
    return status;
}

int main(int count, char **arguments)
{
    ss_error err = {0};
    arena = ss_arena_create();
    ss_status status = count > 0 ? serve(arguments + 1, &err) : SS_OK;
    ss_arena_free(arena);
    if (status != SS_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    return status != SS_OK;
}
