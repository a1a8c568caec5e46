#include "common/report/snapshot.h"

#include "common/base/output.h"
#include "common/findings/words.h"
#include "common/report/figures.h"
#include "common/report/pickle.h"

typedef struct snapshot {
    ss_arena *arena;
    ss_pickle pickle;
    const ss_result *result;
    const ss_recording *recording;
    const ss_op *ops;
    /* The numbers of frames in the pickle, once written. */
    uint32_t *stacks;   /* by origin */
    uint32_t *purposes; /* by place */
} snapshot;

static void write_frame(snapshot *s, const char *file, uint32_t line, const char *name)
{
    ss_pickle_begin_dict(&s->pickle, NULL);
    ss_pickle_string(&s->pickle, "name", ss_printable(s->arena, name));
    ss_pickle_string(&s->pickle, "filename", ss_printable(s->arena, file));
    ss_pickle_count(&s->pickle, "line", line);
    ss_pickle_end_dict(&s->pickle);
}

/* What the operation is for stands in for a Python stack, at its action's line in the scenario. */
static void write_purpose(snapshot *s, const ss_op *op)
{
    const ss_job *job = s->result->job;
    const ss_plan *plan = s->result->plan;
    const ss_origin *origin = ss_origin_of(plan, op);
    ss_position at = {.file = "plan"};
    if (job)
        at = op->section ? job->program.at[op->section - 1].at : ss_job_position(job, "model");
    const char *file = at.file ? at.file : "job";
    const char *unit = origin->unit && *origin->unit ? origin->unit : "the root";
    write_frame(s, file, at.line,
                op->kind == SS_OP_ALLOC ? ss_allocation_label(s->arena, plan, op) : unit);
    write_frame(s, file, at.line, ss_phase_name(origin->phase));
    write_frame(s, file, at.line, ss_section_label(s->arena, plan, op->section));
}

/* Innermost first. */
static void write_frames(snapshot *s, int32_t place)
{
    if (place == SS_NONE) {
        ss_pickle_begin_list(&s->pickle, "frames");
        ss_pickle_end_list(&s->pickle);
        return;
    }
    const ss_op *op = &s->ops[place];
    const ss_stack *stack = &ss_origin_of(s->result->plan, op)->stack;
    uint32_t *written = stack->count ? &s->stacks[op->origin] : &s->purposes[place];
    if (*written) {
        ss_pickle_recall(&s->pickle, "frames", *written);
        return;
    }
    ss_pickle_begin_list(&s->pickle, "frames");
    for (size_t i = stack->count; i-- > 0;)
        write_frame(s, stack->at[i].file, stack->at[i].line, stack->at[i].function);
    if (!stack->count)
        write_purpose(s, op);
    ss_pickle_end_list(&s->pickle);
    *written = ss_pickle_remember(&s->pickle);
}

static void write_block(snapshot *s, const ss_held_block *block)
{
    static const char *const states[] = {[SS_BLOCK_ALLOCATED] = "active_allocated",
                                         [SS_BLOCK_AWAITING] = "active_awaiting_free",
                                         [SS_BLOCK_FREE] = "inactive"};
    ss_pickle_begin_dict(&s->pickle, NULL);
    ss_pickle_count(&s->pickle, "address", block->view.address);
    ss_pickle_count(&s->pickle, "size", block->view.bytes);
    ss_pickle_count(&s->pickle, "requested_size", block->view.requested_bytes);
    ss_pickle_string(&s->pickle, "state", states[block->view.use]);
    write_frames(s, block->op);
    ss_pickle_end_dict(&s->pickle);
}

static void write_segment(snapshot *s, const ss_held_segment *segment, const ss_held_block *blocks)
{
    ss_pickle *pickle = &s->pickle;
    ss_pickle_begin_dict(pickle, NULL);
    ss_pickle_count(pickle, "device", segment->device);
    ss_pickle_count(pickle, "address", segment->view.address);
    ss_pickle_count(pickle, "total_size", segment->view.bytes);
    ss_pickle_count(pickle, "allocated_size", segment->view.allocated_bytes);
    ss_pickle_count(pickle, "active_size", segment->view.active_bytes);
    ss_pickle_count(pickle, "stream", segment->view.stream);
    ss_pickle_string(pickle, "segment_type", segment->view.small ? "small" : "large");
    ss_pickle_pair(pickle, "segment_pool_id", 0, 0);
    ss_pickle_begin_list(pickle, "blocks");
    for (size_t i = 0; i < segment->block_count; i++)
        write_block(s, &blocks[i]);
    ss_pickle_end_list(pickle);
    ss_pickle_end_dict(pickle);
}

static const char *action_name(const ss_machine *machine, ss_memory_action action)
{
    static const char *const names[] = {[SS_MEMORY_SEGMENT_ALLOC] = "segment_alloc",
                                        [SS_MEMORY_SEGMENT_FREE] = "segment_free",
                                        [SS_MEMORY_ALLOC] = "alloc",
                                        [SS_MEMORY_FREE_REQUESTED] = "free_requested",
                                        [SS_MEMORY_FREE_COMPLETED] = "free_completed",
                                        [SS_MEMORY_OOM] = "oom"};
    if (machine->alloc_conf.expandable_segments && action == SS_MEMORY_SEGMENT_ALLOC)
        return "segment_map";
    if (machine->alloc_conf.expandable_segments && action == SS_MEMORY_SEGMENT_FREE)
        return "segment_unmap";
    return names[action];
}

/* The viewer colours blocks by category, and needs one that is "unknown". */
static void write_record(snapshot *s, const ss_memory_record *record, uint64_t device_free)
{
    ss_pickle *pickle = &s->pickle;
    const ss_memory_event *event = &record->event;
    ss_pickle_begin_dict(pickle, NULL);
    ss_pickle_string(pickle, "action", action_name(&s->result->plan->machine, event->action));
    if (event->action == SS_MEMORY_OOM)
        ss_pickle_count(pickle, "device_free", device_free);
    else
        ss_pickle_count(pickle, "addr", event->address);
    ss_pickle_count(pickle, "size", event->bytes);
    ss_pickle_count(pickle, "stream", event->stream);
    ss_pickle_string(pickle, "category",
                     event->action == SS_MEMORY_ALLOC ? ss_use_name(s->ops[record->op].alloc.use)
                                                      : "unknown");
    write_frames(s, (int32_t)record->op);
    ss_pickle_end_dict(pickle);
}

/* By how much an event raises the reserved bytes, modulo 2^64. */
static uint64_t growth(const ss_memory_event *event)
{
    if (event->action == SS_MEMORY_SEGMENT_FREE)
        return -event->bytes;
    return event->action == SS_MEMORY_SEGMENT_ALLOC ? event->bytes : 0;
}

static uint64_t reserved_before_records(const ss_recording *recording, uint32_t device)
{
    uint64_t reserved = 0;
    SS_EACH (segment, recording->segments)
        reserved += segment->device == device ? segment->view.bytes : 0;
    SS_EACH (record, recording->records)
        reserved -= record->device == device ? growth(&record->event) : 0;
    return reserved;
}

static void write_device_trace(snapshot *s, uint32_t device)
{
    uint64_t usable = ss_capacity_of(s->result).usable;
    uint64_t reserved = reserved_before_records(s->recording, device);
    ss_pickle_begin_list(&s->pickle, NULL);
    SS_EACH (record, s->recording->records) {
        if (record->device != device)
            continue;
        reserved += growth(&record->event);
        write_record(s, record, usable - ss_min(usable, reserved));
    }
    ss_pickle_end_list(&s->pickle);
}

static void write_snapshot(snapshot *s)
{
    ss_pickle_begin_dict(&s->pickle, NULL);
    ss_pickle_begin_list(&s->pickle, "segments");
    const ss_held_block *blocks = s->recording->blocks.at;
    SS_EACH (segment, s->recording->segments) {
        write_segment(s, segment, blocks);
        blocks += segment->block_count;
    }
    ss_pickle_end_list(&s->pickle);
    ss_pickle_begin_list(&s->pickle, "device_traces");
    for (uint32_t device = 0; device < s->result->plan->machine.cluster.gpus_per_rank; device++)
        write_device_trace(s, device);
    ss_pickle_end_list(&s->pickle);
    ss_pickle_end_dict(&s->pickle);
    ss_pickle_stop(&s->pickle);
}

ss_status ss_snapshot_save(const ss_report_data *data, const char *path, ss_error *err)
{
    ss_arena *arena = ss_arena_create();
    const ss_recording *recording = &data->recordings.at[0];
    const ss_program *program = ss_recorded_program(data, recording);
    snapshot s = {.arena = arena,
                  .pickle = ss_pickle_start(arena),
                  .result = data->result,
                  .recording = recording,
                  .ops = program->ops.at,
                  .stacks = SS_NEW(arena, uint32_t, data->result->plan->origins.count),
                  .purposes = SS_NEW(arena, uint32_t, program->ops.count)};
    write_snapshot(&s);
    ss_status status = ss_write_file(path, s.pickle.bytes.bytes, s.pickle.bytes.length, err);
    ss_arena_free(arena);
    return status;
}
