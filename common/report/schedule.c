#include "common/report/schedule.h"

#include <inttypes.h>
#include <string.h>

#include "common/findings/words.h"
#include "common/plan/cursor.h"
#include "common/planner/annotation.h"
#include "common/report/json.h"

#define MOST_LISTING_BYTES (256 * SS_MIB)
#define BYTES_PER_CALL 200 /* as listed, roughly */
#define BYTES_PER_MEMBER 8

static bool is_collective(const ss_op *op)
{
    return op->kind == SS_OP_CALL;
}

static bool raises(const ss_program *program)
{
    return program->ops.count && program->ops.at[program->ops.count - 1].kind == SS_OP_RAISE;
}

/* The chosen ranks of each program. */
static ss_ranks *sort_into_programs(ss_arena *arena, const ss_plan *plan, const ss_ranks *ranks)
{
    ss_ranks *members = SS_NEW(arena, ss_ranks, plan->programs.count);
    SS_EACH (range, *ranks)
        for (uint32_t rank = range->first; rank <= range->last; rank++)
            ss_ranks_add(arena, &members[ss_plan_program(plan, rank) - plan->programs.at], rank,
                         rank);
    return members;
}

ss_status ss_schedule_check_length(const ss_plan *plan, const ss_ranks *ranks, bool as_json,
                                   ss_error *err)
{
    ss_arena *scratch = ss_arena_create();
    const ss_ranks *members = sort_into_programs(scratch, plan, ranks);
    uint64_t per_call =
        BYTES_PER_CALL + (as_json ? BYTES_PER_MEMBER * plan->machine.world_size : 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < plan->programs.count; i++) {
        uint64_t copies = as_json ? ss_ranks_size(&members[i]) : members[i].count != 0;
        uint64_t calls = ss_program_count(&plan->programs.at[i], is_collective);
        bytes = ss_add(bytes, ss_mul(ss_mul(copies, calls), per_call));
    }
    ss_arena_free(scratch);
    if (bytes <= MOST_LISTING_BYTES)
        return SS_OK;
    return ss_fail(err, SS_EINPUT,
                   "the plan is too long to list; choose a few ranks with --ranks 0,5, or shorten "
                   "the program");
}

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

static void write_collective(ss_json *json, const ss_plan *plan, uint32_t rank, const ss_op *op)
{
    const ss_comm *comm = ss_comm_of(plan, op);
    ss_json_begin_object(json, NULL);
    ss_json_count(json, "action", op->section);
    ss_json_string(json, "op", ss_collective_name(op->call.type));
    ss_json_begin_array(json, "group");
    for (uint32_t index = 0; index < comm->size; index++)
        ss_json_count(json, NULL, ss_comm_members(comm, rank)[index]);
    ss_json_end_array(json);
    if (ss_carries_tensor(op)) {
        ss_json_string(json, "dtype", ss_dtype_name(op->dtype));
        ss_json_count(json, "numel_in", op->call.numel_in);
        ss_json_count(json, "numel_out", op->call.numel_out);
    }
    ss_json_end_object(json);
}

static void write_rank(ss_json *json, const ss_plan *plan, uint32_t rank)
{
    const ss_program *program = ss_plan_program(plan, rank);
    ss_cursor cursor = {.program = program, .only = is_collective};
    ss_json_begin_object(json, NULL);
    ss_json_count(json, "rank", rank);
    if (raises(program))
        ss_json_count(json, "raises_in_action", program->ops.at[program->ops.count - 1].section);
    ss_json_begin_array(json, "collectives");
    for (const ss_op *op = ss_cursor_next(&cursor); op; op = ss_cursor_next(&cursor))
        write_collective(json, plan, rank, op);
    ss_json_end_array(json);
    ss_json_end_object(json);
}

void ss_schedule_write_json(ss_json *json, const ss_plan *plan, const ss_ranks *ranks)
{
    const ss_job *job = plan->annotation->job;
    const ss_program *first = ss_plan_program(plan, ranks->count ? ranks->at[0].first : 0);
    ss_json_begin_object(json, NULL);
    ss_json_count(json, "format", SS_RESULT_FORMAT);
    ss_json_string(json, "torch", job->releases.torch.text);
    ss_json_string(json, "transformers", job->releases.transformers.text);
    ss_json_count(json, "world_size", job->world_size);
    ss_json_count(json, "parameters", plan->annotation->model->parameter_count);
    (plan->annotation->engine->has_units(job) ? write_units : write_buckets)(json, plan, first);
    ss_json_begin_array(json, "ranks");
    SS_EACH (range, *ranks)
        for (uint32_t rank = range->first; rank <= range->last; rank++)
            write_rank(json, plan, rank);
    ss_json_end_array(json);
    ss_json_end_object(json);
}

static void list_units(ss_page *page, const ss_plan *plan, const ss_program *program)
{
    ss_arena *arena = page->text.arena;
    ss_page_put(page, SS_FAINT, "  %15s %15s %15s  %s", "elements", "padded", "a shard", "unit");
    ss_page_end_line(page);
    SS_EACH (unit, program->annotation->units->list) {
        uint64_t padded = padded_numel(program, unit);
        ss_page_put(page, SS_PLAIN, "  %15s %15s %15s  %s", ss_format_count(arena, unit->numel),
                    ss_format_count(arena, padded),
                    ss_format_count(arena, padded / plan->annotation->job->parallel.shard_size),
                    ss_module_label(plan->annotation->model, unit->module));
        ss_page_end_line(page);
    }
}

static void list_collective(ss_page *page, ss_arena *arena, const ss_plan *plan, uint64_t seq,
                            const ss_op *op)
{
    ss_page_put(page, SS_PLAIN, "  %6u %-7s %6" PRIu64 " %-14s %-5s %14s %14s  %s", op->section,
                ss_comm_of(plan, op)->name, seq, ss_collective_name(op->call.type),
                ss_carries_tensor(op) ? ss_dtype_name(op->dtype) : "",
                ss_carries_tensor(op) ? ss_format_count(arena, op->call.numel_in) : "",
                ss_carries_tensor(op) ? ss_format_count(arena, op->call.numel_out) : "",
                ss_call_purpose(arena, plan, op));
    ss_page_end_line(page);
}

static void list_collectives(ss_page *page, const ss_plan *plan, const ss_program *program)
{
    ss_page_put(page, SS_FAINT, "  %6s %-7s %6s %-14s %-5s %14s %14s  %s", "action", "group", "seq",
                "collective", "dtype", "in", "out", "for");
    ss_page_end_line(page);
    uint64_t *seq = SS_NEW(page->text.arena, uint64_t, plan->comms.count);
    ss_cursor cursor = {.program = program, .only = is_collective};
    for (const ss_op *op = ss_cursor_next(&cursor); op; op = ss_cursor_next(&cursor)) {
        ss_arena *line = ss_arena_create();
        list_collective(page, line, plan, seq[op->call.comm] + 1, op);
        ss_arena_free(line);
        seq[op->call.comm] += ss_numbers_taken(op);
    }
    if (raises(program))
        ss_page_field(page, "", "PyTorch raises here; `shardsim check` says why.");
}

void ss_schedule_write_text(ss_page *page, const ss_plan *plan, const ss_ranks *ranks)
{
    ss_arena *arena = page->text.arena;
    const ss_ranks *members = sort_into_programs(arena, plan, ranks);
    const ss_units *listed = NULL;
    ss_page_put(page, SS_STRONG, "%s parameters on %u ranks, in shard groups of %u",
                ss_format_count(arena, plan->annotation->model->parameter_count),
                plan->machine.world_size, plan->annotation->job->parallel.shard_size);
    ss_page_end_line(page);
    for (size_t i = 0; i < plan->programs.count; i++) {
        const ss_program *program = &plan->programs.at[i];
        if (!members[i].count)
            continue;
        ss_page_end_line(page);
        ss_page_put(page, SS_STRONG, "%s", ss_ranks_describe(arena, &members[i]));
        ss_page_end_line(page);
        if (program->annotation->units != listed) {
            list_units(page, plan, program);
            ss_page_end_line(page);
        }
        listed = program->annotation->units;
        list_collectives(page, plan, program);
    }
}
