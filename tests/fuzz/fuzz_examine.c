/* A small job with an argument of --set on each line, taken through the model, the plan, the
 * prediction, the findings, their fixes, the reports and the payload. Lines that make the scenario
 * invalid are left out, so that most inputs get past its reader. */
#include <string.h>

#include "common/base/document.h"
#include "common/base/size.h"
#include "common/fixes/search.h"
#include "common/payload/run.h"
#include "common/plan/cursor.h"
#include "common/planner/build.h"
#include "common/report/json.h"
#include "common/report/text.h"
#include "sim/sim.h"
#include "tests/fuzz/fuzz.h"

#define SCENARIO_PATH "no-such-folder/job.yaml"
#define SCENARIO                                                                                   \
    "{model: {config: {model_type: llama, hidden_size: 8, intermediate_size: 12, vocab_size: 11,"  \
    " num_hidden_layers: 2, num_attention_heads: 2}}, cluster: {gpus_per_node: 2}}"

/* Larger jobs only take longer. */
enum { MOST_LINES = 40, MOST_RANKS = 16, MOST_MODULES = 200, MOST_OPS = 20000 };
#define PAYLOAD_LIMIT (64 * SS_KIB)

static const ss_job *read_job(ss_arena *arena, char *lines)
{
    ss_overrides set = {0};
    ss_node *scenario = NULL;
    ss_job *job = NULL;
    ss_error err;

    SS_INVARIANT(ss_parse_yaml(arena, SCENARIO_PATH, SCENARIO, &scenario, &err) == SS_OK);
    for (int i = 0; lines && i < MOST_LINES; i++) {
        ss_override override;
        if (ss_override_parse(arena, strsep(&lines, "\n"), &override, &err) != SS_OK)
            continue;
        SS_PUSH(arena, set, override);
        if (ss_job_read_with(arena, scenario, SCENARIO_PATH, &set, &job, &err) != SS_OK)
            set.count--;
    }
    return job;
}

static bool is_small(ss_arena *arena, const ss_job *job)
{
    ss_model *model = NULL;
    ss_plan *plan = NULL;
    ss_error err;
    uint64_t ops = 0;

    if (job->world_size > MOST_RANKS || ss_model_build(arena, job, &model, &err) != SS_OK ||
        model->modules.count > MOST_MODULES ||
        ss_plan_build(arena, job, model, &plan, &err) != SS_OK)
        return false;
    SS_EACH (program, plan->programs)
        ops = ss_add(ops, ss_program_count(program, NULL));
    return ops <= MOST_OPS;
}

static void write_reports(ss_arena *arena, const ss_result *result)
{
    ss_console console = {.text.arena = arena, .width = SS_CONSOLE_WIDTH};
    ss_text json = {.arena = arena};
    ss_node *parsed = NULL;
    ss_error err;

    ss_result_write_text(&console, result);
    SS_INVARIANT(!strstr(ss_text_string(&console.text), "(null)"));
    ss_result_write_json(&(ss_json){.text = &json}, NULL, result);
    SS_INVARIANT(ss_parse_json(arena, "result", ss_text_string(&json), &parsed, &err) == SS_OK);
}

static void run_payload(ss_arena *arena, const ss_result *result)
{
    ss_run_options options = {.peers = ss_peers_alone(), .predicted = result->predicted};
    ss_payload_options payload = {.limit = PAYLOAD_LIMIT,
                                  .verifies = !ss_has_error(&result->findings)};
    ss_outcome *ran = NULL;
    ss_error err;

    ss_status status =
        ss_run_with_payload(arena, result->plan, &ss_sim_backend, &options, &payload, &ran, &err);
    if (status == SS_EINTERNAL)
        ss_panic("%s", err.message);
    if (status == SS_OK && ran->payload->verification == SS_PAYLOAD_WRONG)
        ss_panic("%s", ran->payload->problem);
}

SS_FUZZ(examine)
{
    ss_result *result = NULL;
    ss_error err;

    /* Without these no path is absolute, so no file of the machine is opened. */
    if (memchr(bytes, '/', length) || memchr(bytes, '\\', length))
        return;
    const ss_job *job = read_job(arena, ss_copy_string(arena, bytes, length));
    if (!job || !is_small(arena, job) || ss_examine(arena, job, &result, &err) != SS_OK)
        return;
    ss_prove_fixes(arena, result);
    write_reports(arena, result);
    run_payload(arena, result);
}
