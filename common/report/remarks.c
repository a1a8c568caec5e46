#include "common/report/remarks.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/findings/throughput.h"
#include "common/findings/words.h"
#include "common/report/figures.h"

#define CALLS_SHOWN 6

static void remark(ss_arena *arena, ss_remarks *remarks, const char *label, const char *text)
{
    SS_PUSH(arena, *remarks, (ss_remark){label, text});
}

const char *ss_describe_overrides(ss_arena *arena, const ss_overrides *overrides)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.=:/";
    ss_text text = {.arena = arena};
    SS_EACH (override, *overrides) {
        const char *argument = ss_format(arena, "%s=%s", override->key, override->value);
        const char *quote = argument[strspn(argument, harmless)] ? "'" : "";
        ss_text_printf(&text, "%s--set %s", text.length ? " " : "", quote);
        for (const char *c = argument; *c; c++) {
            if (*c == '\'')
                ss_text_put(&text, "'\\'");
            ss_text_append(&text, c, 1);
        }
        ss_text_put(&text, quote);
    }
    return ss_text_string(&text);
}

const char *ss_describe_call(ss_arena *arena, const ss_call_report *call)
{
    ss_text text = {.arena = arena};
    ss_text_put(&text, call->op);
    if (call->has_sizes)
        ss_text_printf(&text, " of %s", ss_format_count(arena, call->numel_in));
    if (call->has_sizes && call->numel_out && call->numel_out != call->numel_in)
        ss_text_printf(&text, " to %s", ss_format_count(arena, call->numel_out));
    if (call->dtype)
        ss_text_printf(&text, " %s", ss_dtype_name(call->dtype));
    return ss_text_string(&text);
}

const char *ss_finding_place(ss_arena *arena, const ss_plan *plan, const ss_finding *finding)
{
    ss_text text = {.arena = arena};
    if (finding->action != SS_NONE)
        ss_text_printf(&text, " in %s",
                       plan ? ss_section_label(arena, plan, (uint32_t)finding->action)
                            : ss_format(arena, "action %d", finding->action));
    if (finding->ranks.count)
        ss_text_printf(&text, ", on %s", ss_ranks_describe(arena, &finding->ranks));
    return ss_text_string(&text);
}

static void add_evidence(ss_arena *arena, ss_remarks *remarks, const ss_finding *finding)
{
    for (size_t i = 0; i < ss_min(finding->calls.count, CALLS_SHOWN); i++) {
        const ss_call_report *call = &finding->calls.at[i];
        remark(arena, remarks, i ? "" : "calls",
               ss_format(arena, "%s: %s%s%s", ss_ranks_describe(arena, &call->ranks),
                         ss_describe_call(arena, call), call->purpose ? ", for " : "",
                         call->purpose ? call->purpose : ""));
    }
    if (finding->calls.count > CALLS_SHOWN)
        remark(arena, remarks, "",
               ss_format(arena, "and %zu other calls", finding->calls.count - CALLS_SHOWN));
    if (finding->failed_allocs.count > 1) {
        const ss_alloc_report *first = &finding->failed_allocs.at[0];
        remark(arena, remarks, "refused",
               ss_format(arena, "%zu requests, from %s to %s", finding->failed_allocs.count,
                         first->name, first[finding->failed_allocs.count - 1].name));
    }
}

static void add_fixes(ss_arena *arena, ss_remarks *remarks, const ss_finding *finding, size_t most)
{
    for (size_t i = 0; i < ss_min(finding->fixes.count, most); i++) {
        const ss_fix *fix = &finding->fixes.at[i];
        remark(arena, remarks, i ? "or" : "fix", fix->title);
        if (fix->set.count)
            SS_PUSH(arena, *remarks,
                    (ss_remark){"", ss_describe_overrides(arena, &fix->set), true});
    }
    if (finding->no_fix && most)
        remark(arena, remarks, "no fix", finding->no_fix);
}

static bool have_same_fixes(ss_arena *arena, const ss_finding *one, const ss_finding *other)
{
    const ss_fixes *a = &one->fixes;
    const ss_fixes *b = &other->fixes;
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (!ss_equal(ss_describe_overrides(arena, &a->at[i].set),
                      ss_describe_overrides(arena, &b->at[i].set)))
            return false;
    return a->count && a->count == b->count;
}

ss_remarks ss_finding_remarks(ss_arena *arena, const ss_finding *finding, const ss_finding *leading,
                              size_t most_fixes)
{
    ss_remarks remarks = {0};
    remark(arena, &remarks, "what", finding->summary);
    add_evidence(arena, &remarks, finding);
    remark(arena, &remarks, "cause", finding->cause);
    if (finding != leading && have_same_fixes(arena, finding, leading))
        remark(arena, &remarks, "fix", "the same as for the first finding");
    else
        add_fixes(arena, &remarks, finding, most_fixes);
    if (finding->symptom)
        remark(arena, &remarks, "PyTorch", finding->symptom);
    return remarks;
}

const char *ss_describe_job(ss_arena *arena, const ss_result *result)
{
    const ss_job *job = result->job;
    return ss_format(arena, "%s parameters, %s on %s x %s, torch %s",
                     ss_format_count(arena, result->model->parameter_count),
                     result->plan->annotation->engine->title,
                     ss_format_count(arena, (uint64_t)job->world_size * job->cluster.gpus_per_rank),
                     job->cluster.gpu->name, job->releases.torch.text);
}

const char *ss_describe_payload(ss_arena *arena, const ss_result *result)
{
    const ss_payload_result *payload = result->ran->payload;
    bool verified = payload->verification == SS_VERIFIED && !ss_has_error(&result->findings);
    const char *sample = payload->stride == 1 ? "every element"
                                              : ss_format(arena, "1 element in %s",
                                                          ss_format_count(arena, payload->stride));
    return ss_format(arena, "%s: %s, %s moved, digest %016" PRIx64,
                     verified ? "verified" : "not verified", sample,
                     ss_format_bytes(arena, payload->bytes_moved), payload->digest);
}

static const char *condition_for(const ss_result *result, uint32_t action)
{
    return ss_is_never_reached(result, action) ? "had it gone on: " : "";
}

ss_remarks ss_result_remarks(ss_arena *arena, const ss_result *result)
{
    const ss_outcome *outcome = result->predicted;
    ss_remarks remarks = {0};
    remark(
        arena, &remarks, "GPU",
        ss_format(arena, "%speak %s allocated and %s reserved, of %s: %s",
                  condition_for(result, ss_peak_action(result)),
                  ss_format_bytes(arena, outcome->peak_allocated),
                  ss_format_bytes(arena, outcome->peak_reserved),
                  ss_format_bytes(arena, result->plan->machine.cluster.gpu_memory),
                  ss_describe_uses(arena, outcome->sections[ss_peak_action(result)].peak.by_use)));
    if (outcome->host_peak)
        remark(arena, &remarks, "host",
               ss_format(arena, "peak %s a node", ss_format_bytes(arena, outcome->host_peak)));
    ss_throughput speed = ss_throughput_of(result);
    if (!isnan(speed.step_seconds))
        remark(arena, &remarks, "step",
               ss_format(arena, "%s%s, %s tokens/s a GPU, %.0f%% MFU, %s of exposed communication",
                         condition_for(result, (uint32_t)result->plan->sections.count - 1),
                         ss_format_seconds(arena, speed.step_seconds),
                         ss_format_count(arena, (uint64_t)speed.tokens_per_second_per_gpu),
                         100 * speed.flops_utilisation,
                         ss_format_seconds(arena, speed.exposed_seconds)));
    if (result->ran)
        remark(arena, &remarks, "payload", ss_describe_payload(arena, result));
    return remarks;
}
