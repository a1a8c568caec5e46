#include "common/report/tuning.h"

#include <math.h>

#include "common/findings/trial.h"
#include "common/findings/words.h"
#include "common/report/json.h"
#include "common/report/text.h"

static const ss_finding *obstacle_of(const ss_tuning *tuning)
{
    return tuning->leanest ? ss_trial_objection(tuning->given, tuning->leanest) : NULL;
}

static const char *describe_finding(ss_arena *arena, const ss_plan *plan, const ss_finding *finding)
{
    return ss_format(arena, "%s in %s: %s", ss_finding_kind_name(finding->kind),
                     ss_section_label(arena, plan, (uint32_t)finding->action), finding->summary);
}

static const char *describe_figures(ss_arena *arena, ss_throughput speed, uint64_t reserved)
{
    const char *memory = ss_format(arena, "%s reserved", ss_format_bytes(arena, reserved));
    if (isnan(speed.step_seconds))
        return memory;
    return ss_format(arena, "%s a step, %s tokens/s a GPU, %.0f%% MFU, %s",
                     ss_format_seconds(arena, speed.step_seconds),
                     ss_format_count(arena, (uint64_t)speed.tokens_per_second_per_gpu),
                     100 * speed.flops_utilisation, memory);
}

static void write_change(ss_console *console, const ss_fix *change)
{
    ss_console_field(console, "change", "%s", change->title ? change->title : "Nothing.");
    if (change->set.count)
        ss_console_verbatim(console, "", ss_describe_overrides(console->text.arena, &change->set));
}

static void write_candidate(ss_console *console, const char *heading, const ss_candidate *candidate)
{
    ss_console_end_line(console);
    ss_console_put(console, SS_BOLD, "%s", heading);
    if (candidate->is_tight)
        ss_console_put(console, SS_YELLOW, " (memory is tight)");
    ss_console_end_line(console);
    ss_console_field(
        console, "gives", "%s",
        describe_figures(console->text.arena, candidate->speed, candidate->peak_reserved));
    write_change(console, &candidate->change);
}

static void write_heading(ss_console *console, const ss_tuning *tuning)
{
    ss_arena *arena = console->text.arena;
    const ss_result *given = tuning->given;
    bool fits = tuning->fastest.count > 0;
    ss_console_put(console, fits ? SS_GREEN : SS_RED, "%s", fits ? "FITS" : "NOTHING FITS");
    ss_console_put(console, SS_PLAIN, ": %s", ss_describe_job(arena, given));
    ss_console_end_line(console);
    ss_console_end_line(console);
    ss_console_field(
        console, "given", "%s",
        ss_has_error(&given->findings)
            ? describe_finding(arena, given->plan, &given->findings.at[0])
            : describe_figures(arena, ss_throughput_of(given), given->predicted->peak_reserved));
    ss_console_field(console, "tried", "%s simulations, for a global batch of %s",
                     ss_format_count(arena, tuning->trials),
                     ss_format_count(arena, ss_global_batch(given->job)));
}

static void write_fastest(ss_console *console, const ss_tuning *tuning)
{
    bool passes = !ss_has_error(&tuning->given->findings);
    double given_seconds = passes ? ss_throughput_of(tuning->given).step_seconds : NAN;
    for (size_t i = 0; i < tuning->fastest.count; i++) {
        const ss_candidate *candidate = &tuning->fastest.at[i];
        double gain = given_seconds / candidate->speed.step_seconds;
        ss_text heading = {.arena = console->text.arena};
        ss_text_printf(&heading, "Choice %zu", i + 1);
        if (candidate->change.set.count && !isnan(gain))
            ss_text_printf(&heading, ": %.2f times the given speed", gain);
        write_candidate(console, ss_text_string(&heading), candidate);
    }
}

static void write_obstacle(ss_console *console, const ss_tuning *tuning)
{
    const ss_finding *obstacle = obstacle_of(tuning);
    const ss_findings *findings = &tuning->given->findings;
    if (obstacle && tuning->leanest_change.set.count) {
        ss_console_end_line(console);
        ss_console_put(console, SS_BOLD, "The leanest settings");
        ss_console_end_line(console);
        ss_console_field(console, "give", "%s",
                         describe_finding(console->text.arena, tuning->leanest->plan, obstacle));
        write_change(console, &tuning->leanest_change);
    }
    if (ss_has_error(findings)) {
        ss_console_end_line(console);
        ss_finding_write_text(console, tuning->given->plan, &findings->at[0], SIZE_MAX);
    }
}

static void write_limit(ss_console *console, const char *what, const ss_candidate *candidate,
                        uint64_t value, const ss_job *job)
{
    ss_arena *arena = console->text.arena;
    ss_text heading = {.arena = arena};
    ss_text_printf(&heading, "%s: %s", what, ss_format_count(arena, value));
    if (candidate->global_batch != ss_global_batch(job))
        ss_text_printf(&heading, ", at a global batch of %s",
                       ss_format_count(arena, candidate->global_batch));
    write_candidate(console, ss_text_string(&heading), candidate);
}

void ss_tuning_write_text(ss_console *console, const ss_tuning *tuning)
{
    const ss_job *job = tuning->given->job;
    const ss_candidate *as_given = tuning->largest_given_batch;
    const ss_candidate *largest = tuning->largest_batch;
    write_heading(console, tuning);
    if (tuning->fastest.count)
        write_fastest(console, tuning);
    else
        write_obstacle(console, tuning);
    if (as_given && as_given->batch < largest->batch)
        write_limit(console, "Largest micro-batch as given", as_given, as_given->batch, job);
    if (largest)
        write_limit(console, "Largest micro-batch", largest, largest->batch, job);
    if (tuning->fewest_gpus)
        write_limit(console, "Fewest GPUs", tuning->fewest_gpus, tuning->fewest_gpus->gpus, job);
    ss_console_end_line(console);
    ss_assumptions_write_text(console, tuning->assumptions);
}

static void write_candidate_json(ss_json *json, const char *key, const ss_candidate *candidate)
{
    if (!candidate) {
        ss_json_null(json, key);
        return;
    }
    ss_json_begin_object(json, key);
    ss_json_string(json, "title", candidate->change.title);
    ss_overrides_write_json(json, "set", &candidate->change.set);
    ss_json_real(json, "step_seconds", candidate->speed.step_seconds);
    ss_json_real(json, "tokens_per_second_per_gpu", candidate->speed.tokens_per_second_per_gpu);
    ss_json_real(json, "model_flops_utilisation", candidate->speed.flops_utilisation);
    ss_json_count(json, "peak_allocated", candidate->peak_allocated);
    ss_json_count(json, "peak_reserved", candidate->peak_reserved);
    ss_json_bool(json, "tight_memory", candidate->is_tight);
    ss_json_count(json, "micro_batch", candidate->batch);
    ss_json_count(json, "global_batch", candidate->global_batch);
    ss_json_count(json, "gpus", candidate->gpus);
    ss_json_end_object(json);
}

static void write_obstacle_json(ss_json *json, const ss_tuning *tuning)
{
    if (!tuning->leanest)
        return;
    ss_json_begin_object(json, "leanest");
    ss_overrides_write_json(json, "set", &tuning->leanest_change.set);
    ss_findings_write_json(json, "findings", &tuning->leanest->findings);
    ss_json_end_object(json);
}

void ss_tuning_write_json(ss_json *json, const ss_tuning *tuning)
{
    ss_json_begin_object(json, NULL);
    ss_json_count(json, "format", SS_RESULT_FORMAT);
    ss_json_count(json, "global_batch", ss_global_batch(tuning->given->job));
    ss_json_begin_array(json, "candidates");
    SS_EACH (candidate, tuning->fastest)
        write_candidate_json(json, NULL, candidate);
    ss_json_end_array(json);
    write_candidate_json(json, "largest_micro_batch", tuning->largest_batch);
    write_candidate_json(json, "largest_micro_batch_as_given", tuning->largest_given_batch);
    write_candidate_json(json, "fewest_gpus", tuning->fewest_gpus);
    write_obstacle_json(json, tuning);
    ss_result_write_json(json, "given", tuning->given);
    ss_json_count(json, "simulations", tuning->trials);
    ss_strings_write_json(json, "assumptions", tuning->assumptions);
    ss_json_end_object(json);
}
