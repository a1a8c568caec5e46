/* Fills and reads give a buffer a source, copies and broadcasts pass it on, and kernels use it. All
 * classes are followed a section at a time, each loop once, and then compared. A class stops at a
 * broadcast until its root's class has come as far. Ranks that share one program cannot differ, and
 * nothing is followed past the last placeholder or read, so most plans cost nothing. */
#include "common/findings/provenance.h"

#include "common/findings/buffer_table.h"

/* From the oldest to the newest. Loads on several sets of ranks are taken to read one checkpoint,
 * until every rank has it. */
enum { UNKNOWN, PLACEHOLDER, INITIAL, FIRST_LOAD };
enum { WEIGHTS, OPTIMIZER_STATE, CHANNELS };

typedef struct source {
    uint32_t age;
    uint32_t section;
} source;

/* The broadcasts of one class on one communicator, in this section. */
typedef struct broadcasts {
    uint16_t comm;
    SS_VEC(source) inputs;
} broadcasts;

typedef struct follower {
    const ss_class *plan_class;
    size_t next;
    bool has_offered;          /* its input to the broadcast that it stands at */
    bool has_loaded[CHANNELS]; /* the checkpoint that is being read */
    ss_buffer_table allocs;
    source *sources; /* by buffer */
    SS_VEC(broadcasts) offered;
    source held[CHANNELS]; /* as last written or used */
    source used[CHANNELS]; /* by this section's kernels */
    uint32_t written_in;   /* the last section that wrote weights, outside forward and backward */
} follower;

typedef struct tracer {
    ss_arena *scratch;
    const ss_plan *plan;
    SS_VEC(follower) followers; /* by class */
    uint32_t section;
    bool is_used[CHANNELS];      /* by any class, in this section */
    bool has_raised;             /* so that the job ends with its work undone */
    uint32_t load_age[CHANNELS]; /* of the checkpoint that is being read */
    uint32_t *early_ages;        /* by section: not 0 for a load whose values later fills take */
} tracer;

/* One placeholder spoils the whole. */
static source mix(source a, source b)
{
    if (a.age == PLACEHOLDER || b.age == PLACEHOLDER)
        return a.age == PLACEHOLDER ? a : b;
    return b.age > a.age ? b : a;
}

static source source_of(const follower *f, int32_t buffer)
{
    return buffer == SS_NONE ? (source){0} : f->sources[buffer];
}

static bool is_for(const follower *f, int32_t buffer, ss_use use)
{
    return f->allocs[buffer] && f->allocs[buffer]->alloc.use == use;
}

static void write_to(const tracer *t, follower *f, const ss_op *op, source values)
{
    int32_t buffer = op->buffers[0];
    if (buffer == SS_NONE || (!values.age && !f->sources[buffer].age))
        return;
    f->sources[buffer] = values;
    if (is_for(f, buffer, SS_USE_OPTIMIZER))
        f->held[OPTIMIZER_STATE] = values;
    if (!is_for(f, buffer, SS_USE_PARAMETERS))
        return;
    ss_phase phase = ss_origin_of(t->plan, op)->phase;
    f->held[WEIGHTS] = values;
    if (phase != SS_PHASE_FORWARD && phase != SS_PHASE_BACKWARD)
        f->written_in = op->section;
}

static source filled_with(const tracer *t, const follower *f, const ss_op *fill)
{
    if (fill->buffers[1] != SS_NONE)
        return source_of(f, fill->buffers[1]);
    if (fill->work.loaded_in)
        return (source){t->early_ages[fill->work.loaded_in], fill->work.loaded_in};
    return (source){fill->work.placeholder ? PLACEHOLDER : INITIAL, fill->section};
}

static source copied(const follower *f, const ss_op *copy)
{
    source values = source_of(f, copy->buffers[1]);
    if (copy->buffers[0] == SS_NONE || copy->buffers[1] == SS_NONE ||
        ss_overwrites(f->allocs, copy))
        return values;
    return mix(f->sources[copy->buffers[0]], values);
}

static broadcasts *broadcasts_on(const tracer *t, follower *f, uint16_t comm)
{
    SS_EACH (list, f->offered)
        if (list->comm == comm)
            return list;
    SS_PUSH(t->scratch, f->offered, (broadcasts){.comm = comm});
    return &f->offered.at[f->offered.count - 1];
}

static bool is_in_section(const tracer *t, const follower *f)
{
    const ss_program *program = f->plan_class->program;
    return f->next < program->ops.count && program->ops.at[f->next].section <= t->section;
}

/* False while the root may yet come. One that makes the call in another section leaves the buffer
 * as it is. */
static bool take_broadcast(const tracer *t, follower *f, const ss_op *op)
{
    const uint32_t *members = ss_comm_members(ss_comm_of(t->plan, op), f->plan_class->rank);
    follower *root = &t->followers.at[t->plan->class_of[members[op->call.peer]]];
    broadcasts *own = broadcasts_on(t, f, op->call.comm);
    if (!f->has_offered)
        SS_PUSH(t->scratch, own->inputs, source_of(f, op->buffers[1]));
    size_t number = own->inputs.count;
    const broadcasts *sent = broadcasts_on(t, root, op->call.comm);
    f->has_offered = sent->inputs.count < number && is_in_section(t, root);
    if (sent->inputs.count >= number)
        write_to(t, f, op, sent->inputs.at[number - 1]);
    return !f->has_offered;
}

/* Shards that differ show when classes are compared, so a gather keeps its own input's source. */
static bool take_call(const tracer *t, follower *f, const ss_op *op)
{
    if (op->call.type == SS_BROADCAST)
        return take_broadcast(t, f, op);
    write_to(t, f, op, op->call.type == SS_ALL_GATHER ? source_of(f, op->buffers[1]) : (source){0});
    return true;
}

static void use(tracer *t, follower *f, int channel, int32_t first, int32_t second)
{
    source values = mix(source_of(f, first), source_of(f, second));
    f->used[channel] = mix(f->used[channel], values);
    t->is_used[channel] |= values.age != UNKNOWN;
}

/* A read for an earlier section hands the payload what the fills have shown already. */
static void take_read(const tracer *t, follower *f, const ss_op *read)
{
    int channel = read->file.content == SS_CONTENT_WEIGHTS ? WEIGHTS : OPTIMIZER_STATE;
    if (read->file.section < read->section)
        return;
    f->has_loaded[channel] = true;
    write_to(t, f, read, (source){t->load_age[channel], read->section});
}

/* False if it has to wait. */
static bool take(tracer *t, follower *f, const ss_op *op)
{
    f->has_loaded[WEIGHTS] |= t->early_ages[op->section] != 0;
    switch (op->kind) {
    case SS_OP_ALLOC:
        f->allocs[op->buffers[0]] = op;
        f->sources[op->buffers[0]] = (source){0};
        break;
    case SS_OP_FILL:
        write_to(t, f, op, filled_with(t, f, op));
        break;
    case SS_OP_ZERO:
        if (op->buffers[0] != SS_NONE && is_for(f, op->buffers[0], SS_USE_OPTIMIZER))
            write_to(t, f, op, (source){INITIAL, op->section});
        else
            write_to(t, f, op, (source){0});
        break;
    case SS_OP_READ:
        take_read(t, f, op);
        break;
    case SS_OP_COPY:
        write_to(t, f, op, copied(f, op));
        break;
    case SS_OP_CALL:
        return take_call(t, f, op);
    case SS_OP_COMPUTE:
        use(t, f, WEIGHTS, op->buffers[1], op->buffers[2]);
        break;
    case SS_OP_UPDATE:
        use(t, f, OPTIMIZER_STATE, op->buffers[2], op->buffers[3]);
        break;
    case SS_OP_RAISE:
        t->has_raised = true;
        break;
    default:
        break;
    }
    return true;
}

/* False if classes wait for each other, which is a hang and a finding of its own. */
static bool follow_section(tracer *t)
{
    bool has_moved = true;
    bool is_done = false;
    while (has_moved && !is_done) {
        has_moved = false;
        is_done = true;
        SS_EACH (f, t->followers) {
            const ss_op *ops = f->plan_class->program->ops.at;
            for (; is_in_section(t, f) && take(t, f, &ops[f->next]); f->next++)
                has_moved = true;
            is_done &= !is_in_section(t, f);
        }
    }
    return is_done;
}

static void end_section(follower *f)
{
    for (int channel = 0; channel < CHANNELS; channel++) {
        if (f->used[channel].age)
            f->held[channel] = f->used[channel];
        f->used[channel] = (source){0};
    }
    SS_EACH (list, f->offered)
        list->inputs.count = 0;
}

/* Once all have read a checkpoint or been sent it, the next load may be of another. */
static void close_checkpoint(tracer *t, int channel)
{
    SS_EACH (f, t->followers)
        if (!f->has_loaded[channel] && f->held[channel].age != t->load_age[channel])
            return;
    t->load_age[channel]++;
    SS_EACH (f, t->followers)
        f->has_loaded[channel] = false;
}

static ss_unequal_values compare(ss_arena *arena, const tracer *t, int channel)
{
    source newest = {0};
    SS_EACH (f, t->followers) {
        source held = f->held[channel];
        if (held.age > newest.age || (held.age == newest.age && held.section < newest.section))
            newest = held;
    }
    ss_unequal_values found = {.is_checkpoint = newest.age >= FIRST_LOAD,
                               .section = newest.section};
    SS_EACH (f, t->followers) {
        uint32_t age = f->held[channel].age;
        if (age)
            ss_ranks_merge(arena, age == newest.age ? &found.holders : &found.others,
                           &f->plan_class->ranks);
        if (age == PLACEHOLDER && !found.is_checkpoint)
            found.section = f->written_in;
    }
    return found;
}

/* The last section in which some class gets other values than the model's first, or SS_NONE. It
 * marks the early loads on its way. */
static int64_t last_doubt(tracer *t)
{
    int64_t last = SS_NONE;
    SS_EACH (program, t->plan->programs)
        SS_EACH (op, program->ops) {
            bool is_fill = op->kind == SS_OP_FILL;
            bool is_loaded = op->kind == SS_OP_READ || (is_fill && op->work.loaded_in);
            if (is_fill && op->work.loaded_in)
                t->early_ages[op->work.loaded_in] = FIRST_LOAD;
            if ((is_loaded || (is_fill && op->work.placeholder)) && op->section > last)
                last = op->section;
        }
    return last;
}

static void start_followers(tracer *t)
{
    SS_EACH (plan_class, t->plan->classes) {
        uint32_t buffers = plan_class->program->buffer_count;
        SS_PUSH(t->scratch, t->followers,
                (follower){.plan_class = plan_class,
                           .allocs = SS_NEW(t->scratch, const ss_op *, buffers),
                           .sources = SS_NEW(t->scratch, source, buffers)});
    }
}

static ss_unequal_values trace(ss_arena *arena, tracer *t, int64_t last)
{
    bool is_settled[CHANNELS] = {false};
    start_followers(t);
    for (; t->section < t->plan->sections.count; t->section++) {
        if (t->early_ages[t->section])
            t->early_ages[t->section] = t->load_age[WEIGHTS];
        if (!follow_section(t))
            return (ss_unequal_values){0};
        SS_EACH (f, t->followers)
            end_section(f);
        for (int channel = 0; channel < CHANNELS; channel++) {
            close_checkpoint(t, channel);
            if (!t->is_used[channel])
                continue;
            ss_unequal_values found = compare(arena, t, channel);
            if (found.others.count)
                return found;
            t->is_used[channel] = false;
            is_settled[channel] = t->section >= last;
        }
        if (is_settled[WEIGHTS] && is_settled[OPTIMIZER_STATE])
            break;
    }
    return t->has_raised ? (ss_unequal_values){0} : compare(arena, t, WEIGHTS);
}

ss_unequal_values ss_find_unequal_values(ss_arena *arena, const ss_plan *plan)
{
    ss_unequal_values found = {0};
    if (plan->programs.count == 1)
        return found;
    tracer t = {.scratch = ss_arena_create(), .plan = plan, .load_age = {FIRST_LOAD, FIRST_LOAD}};
    t.early_ages = SS_NEW(t.scratch, uint32_t, plan->sections.count);
    int64_t last = last_doubt(&t);
    if (last != SS_NONE)
        found = trace(arena, &t, last);
    ss_arena_free(t.scratch);
    return found;
}
