#include "common/report/units.h"

#include <string.h>

#include "common/findings/words.h"

static uint64_t padded_numel(const ss_program *program, const ss_unit *unit)
{
    int32_t layout =
        program->annotation->unit_layouts.at[unit - program->annotation->units->list.at];
    return layout == SS_NONE ? unit->numel
                             : ss_layout_numel(&program->annotation->layouts.at[layout]);
}

static void write_names(ss_json *json, const ss_model *model, const ss_indices *weights,
                        const char *prefix)
{
    size_t skipped = *prefix ? strlen(prefix) + 1 : 0;
    ss_json_begin_array(json, "parameters");
    SS_EACH (weight, *weights)
        ss_json_string(json, NULL, model->parameters.at[*weight].name + skipped);
    ss_json_end_array(json);
}

static void write_units(ss_json *json, const ss_plan *plan, const ss_program *program)
{
    ss_json_begin_array(json, "units");
    SS_EACH (unit, program->annotation->units->list) {
        const char *name = plan->annotation->model->modules.at[unit->module].name;
        if (!unit->weights.count)
            continue;
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "module", name);
        ss_json_count(json, "numel", unit->numel);
        ss_json_count(json, "padded_numel", padded_numel(program, unit));
        ss_json_count(json, "shard_numel",
                      padded_numel(program, unit) / plan->annotation->job->parallel.shard_size);
        write_names(json, plan->annotation->model, &unit->weights, name);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_buckets(ss_json *json, const ss_plan *plan, const ss_program *program)
{
    ss_json_begin_array(json, "buckets");
    SS_EACH (bucket, program->annotation->buckets) {
        ss_json_begin_object(json, NULL);
        ss_json_count(json, "numel", bucket->numel);
        write_names(json, plan->annotation->model, &bucket->weights, "");
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_units_write_json(ss_json *json, const ss_plan *plan, const ss_program *program)
{
    const ss_annotation *annotation = plan->annotation;
    bool has_units = annotation->engine->has_units(annotation->job);
    (has_units ? write_units : write_buckets)(json, plan, program);
}

void ss_units_write_text(ss_console *console, const ss_plan *plan, const ss_program *program)
{
    ss_arena *arena = console->text.arena;
    ss_console_put(console, SS_DIM, "  %15s %15s %15s  %s", "elements", "padded", "a shard",
                   "unit");
    ss_console_end_line(console);
    SS_EACH (unit, program->annotation->units->list) {
        uint64_t padded = padded_numel(program, unit);
        ss_console_put(console, SS_PLAIN, "  %15s %15s %15s  %s",
                       ss_format_count(arena, unit->numel), ss_format_count(arena, padded),
                       ss_format_count(arena, padded / plan->annotation->job->parallel.shard_size),
                       ss_module_label(plan->annotation->model, unit->module));
        ss_console_end_line(console);
    }
}
