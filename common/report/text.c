#include "common/report/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/exec/execute.h"
#include "common/explain/throughput.h"
#include "common/explain/words.h"
#include "common/report/measured.h"

#define CALLS_SHOWN 6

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

static const char *describe_call(ss_arena *arena, const ss_call *call)
{
    ss_text text = {.arena = arena};
    ss_text_printf(&text, "%s: %s", ss_ranks_describe(arena, &call->ranks), call->op);
    if (call->has_sizes)
        ss_text_printf(&text, " of %s", ss_format_count(arena, call->numel_in));
    if (call->has_sizes && call->numel_out != call->numel_in)
        ss_text_printf(&text, " to %s", ss_format_count(arena, call->numel_out));
    if (call->dtype)
        ss_text_printf(&text, " %s", ss_dtype_name(call->dtype));
    if (call->purpose)
        ss_text_printf(&text, ", for %s", call->purpose);
    return ss_text_string(&text);
}

static void write_evidence(ss_page *page, const ss_finding *finding)
{
    ss_arena *arena = page->text.arena;
    for (size_t i = 0; i < ss_min(finding->calls.count, CALLS_SHOWN); i++)
        ss_page_field(page, i ? "" : "calls", "%s", describe_call(arena, &finding->calls.at[i]));
    if (finding->calls.count > CALLS_SHOWN)
        ss_page_field(page, "", "and %zu other calls", finding->calls.count - CALLS_SHOWN);
    if (finding->refused.count > 1) {
        const ss_refused *first = &finding->refused.at[0];
        ss_page_field(page, "refused", "%zu requests, from %s to %s", finding->refused.count,
                      first->name, first[finding->refused.count - 1].name);
    }
    if (finding->symptom)
        ss_page_field(page, "PyTorch", "%s", finding->symptom);
}

static void write_fixes(ss_page *page, const ss_finding *finding, size_t most)
{
    for (size_t i = 0; i < ss_min(finding->fixes.count, most); i++) {
        const ss_fix *fix = &finding->fixes.at[i];
        ss_page_field(page, i ? "or" : "fix", "%s", fix->title);
        ss_page_verbatim(page, "", ss_describe_overrides(page->text.arena, &fix->set));
    }
    if (finding->no_fix && most)
        ss_page_field(page, "no fix", "%s", finding->no_fix);
}

void ss_finding_write_text(ss_page *page, const ss_job *job, const ss_finding *finding,
                           size_t most_fixes)
{
    ss_arena *arena = page->text.arena;
    bool is_error = ss_is_error(finding);
    ss_page_put(page, is_error ? SS_BAD : SS_DOUBTFUL, "%s", is_error ? "error" : "warning");
    ss_page_put(page, SS_STRONG, ": %s", ss_finding_kind_name(finding->kind));
    if (finding->action != SS_NONE)
        ss_page_put(page, SS_PLAIN, " in %s",
                    job ? ss_action_label(arena, job, (uint32_t)finding->action)
                        : ss_format(arena, "action %d", finding->action));
    if (finding->ranks.count)
        ss_page_put(page, SS_PLAIN, ", on %s", ss_ranks_describe(arena, &finding->ranks));
    ss_page_end_line(page);
    ss_page_field(page, "what", "%s", finding->summary);
    write_evidence(page, finding);
    ss_page_field(page, "cause", "%s", finding->cause);
    write_fixes(page, finding, most_fixes);
}

const char *ss_describe_job(ss_arena *arena, const ss_result *result)
{
    static const char *const apis[] = {
        [SS_FSDP1] = "FSDP1", [SS_FSDP2] = "FSDP2", [SS_DDP] = "DDP"};
    const ss_job *job = result->job;
    return ss_format(arena, "%s parameters, %s on %s x %s, torch %s",
                     ss_format_count(arena, result->model->parameter_count),
                     apis[job->parallel.api],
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

static void write_figures(ss_page *page, const ss_result *result)
{
    ss_arena *arena = page->text.arena;
    const ss_outcome *outcome = result->predicted;
    ss_page_field(page, "GPU", "peak %s allocated and %s reserved, of %s: %s",
                  ss_format_bytes(arena, outcome->peak_allocated),
                  ss_format_bytes(arena, outcome->peak_reserved),
                  ss_format_bytes(arena, result->job->cluster.gpu_memory),
                  ss_describe_uses(arena, outcome->actions[ss_peak_action(result)].peak.by_use));
    ss_page_field(page, "host", "peak %s a node", ss_format_bytes(arena, outcome->host_peak));
    ss_throughput speed = ss_throughput_of(result);
    if (!isnan(speed.step_seconds))
        ss_page_field(
            page, "step", "%s, %s tokens/s a GPU, %.0f%% MFU, %s of exposed communication",
            ss_format_seconds(arena, speed.step_seconds),
            ss_format_count(arena, (uint64_t)speed.tokens_per_second_per_gpu),
            100 * speed.flops_utilisation, ss_format_seconds(arena, speed.exposed_seconds));
    if (result->ran)
        ss_page_field(page, "payload", "%s", ss_describe_payload(arena, result));
}

void ss_assumptions_write_text(ss_page *page, const ss_strings *assumptions)
{
    for (size_t i = 0; i < assumptions->count; i++)
        ss_page_field(page, i ? "" : "assumed", "%s", assumptions->at[i]);
}

void ss_result_write_text(ss_page *page, const ss_result *result)
{
    bool fails = ss_has_error(&result->findings);
    ss_page_put(page, fails ? SS_BAD : SS_GOOD, "%s", fails ? "FAILS" : "OK");
    ss_page_put(page, SS_PLAIN, ": %s", ss_describe_job(page->text.arena, result));
    ss_page_end_line(page);
    SS_EACH (finding, result->findings) {
        ss_page_end_line(page);
        ss_finding_write_text(page, result->job, finding, SIZE_MAX);
    }
    ss_page_end_line(page);
    write_figures(page, result);
    if (result->ran && result->ran->measured) {
        ss_page_end_line(page);
        ss_measured_write_text(&page->text, result->ran->measured);
    }
    ss_page_end_line(page);
    ss_assumptions_write_text(page, &result->assumptions);
}
