#include "common/exec/recorder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/size.h"
#include "common/exec/executor.h"
#include "common/exec/queue.h"

#define MOST_LEVELS 65536U /* of one GPU */

/* A recording under way. */
typedef struct track {
    ss_arena *arena;
    ss_recording recording;
    bool has_memory;
    const ss_op *ops;
    uint32_t place; /* of the operation at hand */
    uint64_t step;
    size_t untimed; /* no activity before this one waits for its span */
} track;

typedef struct recorder {
    const ss_plan *plan; /* NULL in a run, which has one track */
    track **tracks;      /* by class; NULL where none is wanted */
} recorder;

typedef struct device_listener {
    track *track;
    uint8_t device;
} device_listener;

#define DROP_FIRST(vec, dropped)                                                                   \
    do {                                                                                           \
        (vec).count -= (dropped);                                                                  \
        memmove((vec).at, (vec).at + (dropped), (vec).count * sizeof *(vec).at);                   \
    } while (0)

static void trim_records(ss_recording *recording)
{
    if (recording->records.count <= SS_RECORDED_MEMORY_RECORDS)
        return;
    size_t dropped = recording->records.count - SS_RECORDED_MEMORY_RECORDS;
    DROP_FIRST(recording->records, dropped);
}

static size_t drop_activities(ss_recording *recording, size_t dropped)
{
    if (dropped) {
        DROP_FIRST(recording->activities, dropped);
        recording->lacks_early_activities = true;
    }
    return dropped;
}

/* Where the last steps that are within both limits begin; inside a step only if it has to be. */
static size_t first_kept_activity(const ss_recording *recording)
{
    const ss_activity *all = recording->activities.at;
    size_t count = recording->activities.count;
    size_t least = count - ss_min(count, SS_RECORDED_ACTIVITIES);
    size_t whole_steps_from = least;
    uint32_t steps = count && all[count - 1].step;
    for (size_t i = count; i-- > ss_max(least, 1);) {
        if (all[i].step == all[i - 1].step)
            continue;
        if (all[i - 1].step && steps == SS_RECORDED_STEPS)
            return i;
        steps += all[i - 1].step != 0;
        whole_steps_from = all[i].step ? i : whole_steps_from;
    }
    return least ? whole_steps_from : 0;
}

static void on_memory_event(void *context, const ss_memory_event *event)
{
    const device_listener *listener = context;
    track *t = listener->track;
    if (t->recording.records.count == 2 * SS_RECORDED_MEMORY_RECORDS)
        trim_records(&t->recording);
    SS_PUSH(t->arena, t->recording.records, (ss_memory_record){*event, t->place, listener->device});
}

static uint32_t device_count(const ss_rank_state *played)
{
    return played->executor->plan->machine.cluster.gpus_per_rank;
}

static void listen_to_memory(track *t, const ss_rank_state *played)
{
    ss_recording *recording = &t->recording;
    size_t places = played->c->plan_class->program->ops.count;
    uint32_t devices = device_count(played);
    recording->places_per_level = (uint32_t)ss_div_up(places, MOST_LEVELS);
    recording->levels.count = ss_div_up(places, recording->places_per_level) * devices;
    recording->levels.at = SS_NEW(t->arena, ss_gpu_memory, recording->levels.count);
    for (uint32_t device = 0; device < devices; device++) {
        device_listener *listener = SS_NEW(t->arena, device_listener, 1);
        *listener = (device_listener){t, (uint8_t)device};
        ss_allocator_listen(played->devices[device].allocator, on_memory_event, listener);
    }
}

static void note_levels(track *t, const ss_rank_state *played)
{
    for (uint32_t i = 0; i < device_count(played); i++) {
        const ss_allocator_stats *stats = ss_allocator_statistics(played->devices[i].allocator);
        ss_gpu_memory *level =
            &t->recording.levels
                 .at[ss_level_index(played->executor->plan, &t->recording, t->place, i)];
        level->reserved = ss_max(level->reserved, stats->reserved);
        if (stats->allocated > level->allocated) {
            level->allocated = stats->allocated;
            memcpy(level->by_use, played->devices[i].by_use, sizeof level->by_use);
        }
    }
}

static uint64_t next_seq(const ss_rank_state *played, const ss_op *op)
{
    const ss_endpoint *endpoint = ss_queue_endpoint(played->c->queue, op->call.comm);
    return (ss_is_p2p(op->call.type) ? endpoint->p2p_calls : endpoint->collectives) + 1;
}

static void queue_activity(track *t, const ss_rank_state *played, const ss_op *op)
{
    ss_recording *recording = &t->recording;
    if (recording->activities.count == 2 * SS_RECORDED_ACTIVITIES)
        t->untimed -= ss_min(t->untimed, drop_activities(recording, SS_RECORDED_ACTIVITIES - 1));
    const ss_allocator_stats *stats =
        ss_allocator_statistics(played->devices[op->device == SS_HOST ? 0 : op->device].allocator);
    bool is_call = op->kind == SS_OP_CALL;
    ss_clock *clock = played->c->clock;
    SS_PUSH(t->arena, recording->activities,
            (ss_activity){.op = t->place,
                          .step = t->step,
                          .seq = is_call ? next_seq(played, op) : 0,
                          .queued = clock ? clock->host : NAN,
                          .start = is_call && clock ? ss_clock_ready(clock, op->stream, clock->host)
                                                    : NAN,
                          .end = NAN,
                          .allocated = stats->allocated,
                          .reserved = stats->reserved});
}

static void come_to(track *t, const ss_rank_state *played, const ss_op *op)
{
    t->ops = played->c->plan_class->program->ops.at;
    t->place = (uint32_t)(op - t->ops);
    t->recording.reached = (uint32_t)ss_max(t->recording.reached, t->place + 1);
    if (op->kind == SS_OP_BEGIN_STEP)
        t->step = played->c->steps_taken + 1;
    else if (op->kind == SS_OP_END_STEP)
        t->step = 0;
    else if (op->kind == SS_OP_SLEEP || op->kind == SS_OP_CALL ||
             (ss_op_is_queued(op) && op->work.bytes))
        queue_activity(t, played, op);
}

/* Whether the rank was left in this call. A GPU's oldest without a span is the one. */
static bool is_stuck(const track *t, const ss_rank_state *played, const ss_activity *activity,
                     bool is_first)
{
    const ss_op *op = &t->ops[activity->op];
    /* The clock gives a call that times out the end that it would have had. */
    bool may_time_out =
        played->c->clock && played->executor->outcome->stall.status == SS_MATCH_TIMEOUT;
    if (op->kind != SS_OP_CALL || (isfinite(activity->end) && !may_time_out))
        return false;
    if (played->executor->status == SS_ETIMEOUT)
        return is_first;
    const ss_endpoint *endpoint = ss_queue_endpoint(played->c->queue, op->call.comm);
    for (const ss_queued *call = endpoint->group; call; call = ss_next_in_group(call))
        if (call->op == op && call->seq == activity->seq)
            return call->has_failed || !isfinite(activity->end);
    return false;
}

/* Leave out what took no time or never ran. A GPU does not say when work was queued, so that is
 * then the latest time that fits the order. */
static void settle_activities(track *t, const ss_rank_state *played)
{
    ss_recording *recording = &t->recording;
    bool has_stuck = false;
    size_t kept = 0;
    double latest = 0;
    SS_EACH (activity, recording->activities) {
        if (is_stuck(t, played, activity, !has_stuck)) {
            has_stuck = activity->is_stuck = true;
            activity->end = activity->start = isfinite(activity->start) ? activity->start : latest;
        }
        if (!isfinite(activity->end) || (activity->end <= activity->start && !activity->is_stuck))
            continue;
        latest = fmax(latest, activity->end);
        recording->activities.at[kept++] = *activity;
    }
    recording->activities.count = kept;
    while (kept--) {
        ss_activity *activity = &recording->activities.at[kept];
        latest = activity->queued = fmin(fmin(activity->queued, activity->start), latest);
    }
    drop_activities(recording, first_kept_activity(recording));
}

static int compare_with_block(const void *address, const void *block)
{
    uint64_t a = *(const uint64_t *)address;
    uint64_t b = ((const ss_held_block *)block)->view.address;
    return (a > b) - (a < b);
}

static void name_blocks(ss_held_block *blocks, size_t count, const ss_rank_state *played,
                        uint32_t device)
{
    const ss_program *program = played->c->plan_class->program;
    for (uint32_t i = 0; i < program->buffer_count; i++) {
        const ss_buffer_state *buffer = &played->buffers.at[i];
        if (!buffer->block || buffer->alloc->device != device)
            continue;
        uint64_t address = ss_block_address(buffer->block);
        ss_held_block *block = bsearch(&address, blocks, count, sizeof *blocks, compare_with_block);
        SS_INVARIANT(block);
        block->op = (int32_t)(buffer->alloc - program->ops.at);
    }
}

static void note_segments(track *t, const ss_rank_state *played, uint32_t device)
{
    ss_recording *recording = &t->recording;
    ss_allocator *allocator = played->devices[device].allocator;
    ss_allocator_listen(allocator, NULL, NULL);
    ss_segment_views segments = ss_allocator_segments(allocator, t->arena);
    size_t first = recording->blocks.count;
    SS_EACH (segment, segments) {
        ss_held_segment held = {*segment, segment->blocks.count, (uint8_t)device};
        memset(&held.view.blocks, 0, sizeof held.view.blocks);
        SS_PUSH(t->arena, recording->segments, held);
        SS_EACH (block, segment->blocks)
            SS_PUSH(t->arena, recording->blocks, (ss_held_block){*block, SS_NONE});
    }
    if (segments.count)
        name_blocks(&recording->blocks.at[first], recording->blocks.count - first, played, device);
}

static void finish(track *t, const ss_rank_state *played)
{
    settle_activities(t, played);
    trim_records(&t->recording);
    for (uint32_t i = 0; t->has_memory && i < device_count(played); i++)
        note_segments(t, played, i);
}

static track *track_of(const recorder *r, uint32_t rank)
{
    return r->tracks[r->plan ? r->plan->class_of[rank] : 0];
}

static void watch(void *context, const ss_rank_state *played, const ss_op *op)
{
    track *t = track_of(context, played->rank);
    if (!t)
        return;
    if (t->has_memory && t->recording.reached)
        note_levels(t, played);
    else if (t->has_memory && op)
        listen_to_memory(t, played);
    if (!op)
        finish(t, played);
    else if (!played->halted)
        come_to(t, played, op);
}

/* A span goes to the oldest activity of its operation that has none. */
static void add_span(void *context, const ss_span *span)
{
    const recorder *r = context;
    track *t = track_of(r, span->rank);
    if (!t)
        return;
    ss_activity *all = t->recording.activities.at;
    size_t count = t->recording.activities.count;
    size_t i = t->untimed;
    while (i < count && (&t->ops[all[i].op] != span->op || !isnan(all[i].end)))
        i++;
    if (i == count)
        return;
    all[i].start = span->start;
    all[i].end = span->end;
    while (t->untimed < count && !isnan(all[t->untimed].end))
        t->untimed++;
}

static track *new_track(ss_arena *arena, bool has_memory)
{
    track *t = SS_NEW(arena, track, 1);
    *t = (track){.arena = arena, .has_memory = has_memory};
    return t;
}

ss_status ss_record_prediction(ss_arena *arena, const ss_plan *plan,
                               const ss_predict_options *options, const ss_indices *ranks,
                               ss_recordings *recordings_out, ss_error *err)
{
    recorder r = {plan, SS_NEW(arena, track *, plan->classes.count)};
    SS_EACH (rank, *ranks)
        if (!track_of(&r, (uint32_t)*rank))
            r.tracks[plan->class_of[*rank]] = new_track(arena, rank == ranks->at);
    ss_outcome *outcome = NULL;
    ss_predict_options own = options ? *options : (ss_predict_options){0};
    own.spans = (ss_span_sink){&r, add_span, watch};
    SS_TRY(ss_predict(arena, plan, &own, &outcome, err));
    *recordings_out = (ss_recordings){0};
    SS_EACH (rank, *ranks) {
        ss_recording recording = track_of(&r, (uint32_t)*rank)->recording;
        recording.rank = (uint32_t)*rank;
        SS_PUSH(arena, *recordings_out, recording);
    }
    return SS_OK;
}

ss_span_sink ss_recorder_for_run(ss_arena *arena)
{
    recorder *r = SS_NEW(arena, recorder, 1);
    r->tracks = SS_NEW(arena, track *, 1);
    r->tracks[0] = new_track(arena, true);
    return (ss_span_sink){r, add_span, watch};
}

/* `items` is valid on the root alone. */
static void *share_items(ss_arena *arena, const ss_peers *peers, uint32_t root, void *items,
                         size_t count, size_t size)
{
    if (peers->index != root || !count)
        items = ss_arena_alloc(arena, count, size);
    peers->broadcast(items, count * size, root);
    return items;
}

static ss_recording share(const track *own, const ss_peers *peers, uint32_t root, bool has_memory)
{
    ss_recording r = own->recording;
    if (!has_memory)
        r.levels.count = r.records.count = r.segments.count = r.blocks.count = 0;
    peers->broadcast(&r, sizeof r, root);
#define SHARE(vec)                                                                                 \
    (vec).at = share_items(own->arena, peers, root, (vec).at, (vec).count, sizeof *(vec).at)
    SHARE(r.activities);
    SHARE(r.levels);
    SHARE(r.records);
    SHARE(r.segments);
    SHARE(r.blocks);
    r.rank = root;
    return r;
}

ss_recordings ss_recorder_collect(ss_span_sink sink, const ss_peers *peers, const ss_indices *ranks)
{
    const track *own = track_of(sink.context, peers->index);
    ss_recordings recordings = {0};
    SS_EACH (rank, *ranks)
        SS_PUSH(own->arena, recordings, share(own, peers, (uint32_t)*rank, rank == ranks->at));
    return recordings;
}
