#include "common/report/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/json_writer.h"
#include "common/base/output.h"
#include "common/base/progress.h"
#include "common/findings/words.h"
#include "common/report/trace_args.h"

#define SCRIPT_THREAD 1   /* below every stream's */
#define HOST_PROCESS 1000 /* a GPU's process is its number */
#define FIRST_STREAM 7    /* as the profiler numbers the default stream */
#define LAUNCH_US 4
#define STUCK_SHARE 0.1 /* of the trace: the length given to a collective that never ends */

/* All files of a job share one clock, so that they line up. */
typedef struct timescale {
    double origin, horizon;
} timescale;

typedef struct tracer {
    ss_arena *arena;
    ss_json json;
    timescale time;
    const ss_report_data *data;
    const ss_recording *recording;
    const ss_plan *plan;
    const ss_op *ops;
    double *stream_ends_us;
} tracer;

typedef struct row {
    uint64_t process, thread;
} row;

static const row script_row = {HOST_PROCESS, SCRIPT_THREAD};

static timescale find_timescale(const ss_report_data *data)
{
    double end = ss_recordings_end(data);
    double origin = end;
    SS_EACH (recording, data->recordings)
        if (recording->activities.count)
            origin = fmin(origin, recording->activities.at[0].queued);
    return (timescale){origin, end + fmax(STUCK_SHARE * (end - origin), 1e-3)};
}

/* Whole ones: Holistic Trace Analysis rounds fractions inward, which shortens every kernel. */
static double microseconds(const tracer *t, double seconds)
{
    return round((seconds - t->time.origin) * 1e6);
}

static double end_of(const tracer *t, const ss_activity *activity)
{
    return activity->is_stuck ? t->time.horizon : activity->end;
}

static void begin_event(tracer *t, const char *type, const char *name, row at, double start_us)
{
    ss_text_put(t->json.text, t->json.needs_comma ? ",\n" : "\n");
    t->json.needs_comma = false;
    ss_json_begin_object(&t->json, NULL);
    ss_json_string(&t->json, "ph", type);
    ss_json_string(&t->json, "name", name);
    ss_json_count(&t->json, "pid", at.process);
    ss_json_count(&t->json, "tid", at.thread);
    ss_json_real(&t->json, "ts", start_us);
}

/* Leaves the span's `args` open. */
static void begin_span(tracer *t, const char *category, const char *name, row at, double start_us,
                       double end_us)
{
    begin_event(t, "X", name, at, start_us);
    ss_json_real(&t->json, "dur", end_us - start_us);
    ss_json_string(&t->json, "cat", category);
    ss_json_begin_object(&t->json, "args");
}

static void end_args(tracer *t)
{
    ss_json_end_object(&t->json);
    ss_json_end_object(&t->json);
}

static void name_row(tracer *t, const char *what, row at, const char *name)
{
    begin_event(t, "M", what, at, 0);
    ss_json_begin_object(&t->json, "args");
    ss_json_string(&t->json, "name", name);
    end_args(t);
}

static uint32_t gpu_of(const ss_op *op)
{
    return op->device == SS_HOST ? 0 : op->device;
}

static row row_of(const ss_op *op)
{
    if (op->kind == SS_OP_SLEEP)
        return script_row;
    return (row){ss_runs_on_host(op) ? HOST_PROCESS : gpu_of(op), FIRST_STREAM + op->stream};
}

/* Those that have work. */
static void name_streams(tracer *t, uint64_t process, const char *prefix)
{
    bool *is_named = SS_NEW(t->arena, bool, t->plan->streams.count);
    SS_EACH (activity, t->recording->activities) {
        const ss_op *op = &t->ops[activity->op];
        if (op->kind == SS_OP_SLEEP || row_of(op).process != process || is_named[op->stream])
            continue;
        is_named[op->stream] = true;
        name_row(t, "thread_name", row_of(op),
                 ss_format(t->arena, "%s%s stream", prefix, t->plan->streams.at[op->stream]));
    }
}

static void name_rows(tracer *t)
{
    const char *ranks = ss_recorded_ranks(t->arena, t->data, t->recording);
    name_row(t, "process_name", script_row, ss_format(t->arena, "host of %s", ranks));
    name_row(t, "thread_name", script_row, "script");
    name_streams(t, HOST_PROCESS, "host work for the ");
    for (uint32_t gpu = 0; gpu < t->plan->machine.cluster.gpus_per_rank; gpu++) {
        name_row(t, "process_name", (row){gpu, 0}, ss_format(t->arena, "GPU %u of %s", gpu, ranks));
        name_streams(t, gpu, "");
    }
}

/* One end of the arrow from a launch to its kernel. */
static void write_flow(tracer *t, const char *end, row at, double at_us, uint64_t correlation)
{
    begin_event(t, end, "ac2g", at, at_us);
    ss_json_string(&t->json, "cat", "ac2g");
    ss_json_count(&t->json, "id", correlation);
    if (ss_equal(end, "f"))
        ss_json_string(&t->json, "bp", "e");
    ss_json_end_object(&t->json);
}

/* When the host has done with an activity: it is free by the time that it queues the next. */
static double launch_end_us(const tracer *t, size_t index)
{
    const ss_activity *activity = &t->recording->activities.at[index];
    double end = t->ops[activity->op].kind == SS_OP_SLEEP
                     ? microseconds(t, activity->end)
                     : microseconds(t, activity->queued) + LAUNCH_US;
    return index + 1 < t->recording->activities.count
               ? fmin(end, microseconds(t, activity[1].queued))
               : end;
}

/* NCCL makes one kernel of a group, so `count` activities may share it. */
static void write_kernel(tracer *t, size_t index, size_t count)
{
    const ss_activity *activity = &t->recording->activities.at[index];
    const ss_op *op = &t->ops[activity->op];
    bool is_memcpy = op->kind == SS_OP_COPY && op->work.crosses_to_host;
    row stream = row_of(op);
    uint64_t correlation = index + 1;
    double queued = microseconds(t, activity->queued);
    /* A kernel too short for the format takes its microsecond from the next. */
    double start = fmax(microseconds(t, activity->start), t->stream_ends_us[op->stream]);
    double end = start + 1;
    for (size_t i = 0; i < count; i++)
        end = fmax(end, microseconds(t, end_of(t, &activity[i])));
    t->stream_ends_us[op->stream] = end;

    begin_span(t, "cuda_runtime", is_memcpy ? "cudaMemcpyAsync" : "cudaLaunchKernel", script_row,
               queued, launch_end_us(t, index + count - 1));
    ss_json_count(&t->json, "correlation", correlation);
    end_args(t);
    write_flow(t, "s", script_row, queued, correlation);

    begin_span(t, is_memcpy ? "gpu_memcpy" : "kernel", ss_kernel_name(op), stream, start, end);
    ss_json_count(&t->json, "device", stream.process);
    ss_json_count(&t->json, "stream", stream.thread);
    ss_json_count(&t->json, "correlation", correlation);
    ss_trace_write_origin(&t->json, t->plan, op);
    if (op->kind == SS_OP_CALL)
        ss_trace_write_calls(&t->json, t->plan, t->recording->rank, activity, count);
    else
        ss_json_count(&t->json, "bytes", op->work.bytes);
    end_args(t);
    write_flow(t, "f", stream, start, correlation);
}

static void write_host_work(tracer *t, const ss_activity *activity)
{
    const ss_op *op = &t->ops[activity->op];

    begin_span(t, "cpu_op", ss_kernel_name(op), row_of(op), microseconds(t, activity->start),
               microseconds(t, activity->end));
    ss_trace_write_origin(&t->json, t->plan, op);
    end_args(t);
}

static void write_memory(tracer *t, const ss_activity *activity)
{
    begin_event(t, "C", "memory", (row){gpu_of(&t->ops[activity->op]), 0},
                microseconds(t, activity->queued));
    ss_json_begin_object(&t->json, "args");
    ss_json_count(&t->json, "allocated", activity->allocated);
    ss_json_count(&t->json, "reserved", activity->reserved);
    end_args(t);
}

/* The script's spans, each inside the one before. */
typedef enum nesting { BY_SECTION, BY_STEP, BY_PHASE, NESTINGS } nesting;

static bool shares_span(const tracer *t, const ss_activity *a, const ss_activity *b, nesting depth)
{
    return t->ops[a->op].section == t->ops[b->op].section &&
           (depth < BY_STEP || a->step == b->step) &&
           (depth < BY_PHASE || ss_origin_of(t->plan, &t->ops[a->op])->phase ==
                                    ss_origin_of(t->plan, &t->ops[b->op])->phase);
}

static const char *span_name(const tracer *t, const ss_activity *first, nesting depth)
{
    const ss_op *op = &t->ops[first->op];
    if (depth == BY_SECTION)
        return ss_section_label(t->arena, t->plan, op->section);
    if (depth == BY_STEP)
        return ss_format(t->arena, "ProfilerStep#%" PRIu64, first->step);
    return ss_phase_name(ss_origin_of(t->plan, op)->phase);
}

static void write_annotations(tracer *t, nesting depth)
{
    const ss_activity *all = t->recording->activities.at;
    size_t count = t->recording->activities.count;
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && shares_span(t, &all[first], &all[next], depth))
            next++;
        if (depth != BY_SECTION && !all[first].step)
            continue;
        begin_span(t, "user_annotation", span_name(t, &all[first], depth), script_row,
                   microseconds(t, all[first].queued),
                   next < count ? microseconds(t, all[next].queued) : launch_end_us(t, count - 1));
        end_args(t);
    }
}

static size_t group_length(const tracer *t, size_t first)
{
    const ss_program *program = ss_recorded_program(t->data, t->recording);
    size_t last = first;
    while (last + 1 < t->recording->activities.count &&
           ss_continues_group(program, &t->recording->activities.at[last]))
        last++;
    return last + 1 - first;
}

static void write_rank_events(tracer *t)
{
    name_rows(t);
    for (nesting depth = 0; depth < NESTINGS; depth++)
        write_annotations(t, depth);
    for (size_t i = 0, count = 0; i < t->recording->activities.count; i += count) {
        const ss_activity *activity = &t->recording->activities.at[i];
        count = group_length(t, i);
        if (ss_runs_on_host(&t->ops[activity->op]))
            write_host_work(t, activity);
        else
            write_kernel(t, i, count);
        if (!i || activity->allocated != activity[-1].allocated)
            write_memory(t, activity);
    }
}

/* A driver only asks the ranks for each action or step, and waits until they have done it. */
static void write_driver_events(tracer *t)
{
    name_row(t, "process_name", script_row, "driver");
    const ss_activity *all = t->recording->activities.at;
    size_t count = t->recording->activities.count;
    double free_at = 0;
    for (size_t first = 0, next = 0; first < count; first = next) {
        double end = free_at;
        for (; next < count && shares_span(t, &all[first], &all[next], BY_STEP); next++)
            end = fmax(end, microseconds(t, end_of(t, &all[next])));
        begin_span(
            t, "cpu_op",
            ss_format(t->arena, "wait for the ranks: %s", span_name(t, &all[first], BY_SECTION)),
            script_row, free_at, end);
        end_args(t);
        free_at = end;
    }
}

static void write_devices(tracer *t, uint32_t count)
{
    const ss_cluster *cluster = &t->plan->machine.cluster;
    ss_json_begin_array(&t->json, "deviceProperties");
    for (uint32_t i = 0; i < count; i++) {
        ss_json_begin_object(&t->json, NULL);
        ss_json_count(&t->json, "id", i);
        ss_json_string(&t->json, "name", cluster->gpu->name);
        ss_json_count(&t->json, "totalGlobalMem", cluster->gpu_memory);
        ss_json_end_object(&t->json);
    }
    ss_json_end_array(&t->json);
}

/* Holistic Trace Analysis takes the first "rank" in a file for the file's, and a file with none for
 * rank 0's. So the driver is numbered after the last rank. */
static void write_header(tracer *t, bool is_driver)
{
    const ss_machine *machine = &t->plan->machine;
    ss_json_count(&t->json, "schemaVersion", 1);
    ss_json_begin_object(&t->json, "distributedInfo");
    ss_json_string(&t->json, "backend", "nccl");
    ss_json_count(&t->json, "rank", is_driver ? machine->world_size : t->recording->rank);
    ss_json_count(&t->json, "world_size", machine->world_size);
    ss_json_end_object(&t->json);
    write_devices(t, is_driver ? 0 : machine->cluster.gpus_per_rank);
    ss_json_begin_object(&t->json, "shardsim");
    ss_json_string(&t->json, "stands_for",
                   is_driver ? "the driver" : ss_recorded_ranks(t->arena, t->data, t->recording));
    ss_json_string(&t->json, "times", t->data->is_measured ? "measured" : "predicted");
    ss_json_bool(&t->json, "lacks_start", t->recording->lacks_early_activities);
    ss_json_end_object(&t->json);
    ss_json_string(&t->json, "displayTimeUnit", "ms");
    ss_json_count(&t->json, "baseTimeNanoseconds", 0);
}

static ss_status save_trace(tracer t, bool is_driver, const char *folder, ss_error *err)
{
    t.arena = ss_arena_create();
    t.ops = ss_recorded_program(t.data, t.recording)->ops.at;
    t.stream_ends_us = SS_NEW(t.arena, double, t.plan->streams.count);
    ss_text text = {.arena = t.arena};
    t.json.text = &text;
    const char *name =
        is_driver ? "driver.json" : ss_format(t.arena, "rank-%u.json", t.recording->rank);
    ss_json_begin_object(&t.json, NULL);
    write_header(&t, is_driver);
    ss_json_string(&t.json, "traceName", name);
    ss_json_begin_array(&t.json, "traceEvents");
    if (is_driver)
        write_driver_events(&t);
    else
        write_rank_events(&t);
    ss_json_end_array(&t.json);
    ss_json_end_object(&t.json);
    ss_text_put(&text, "\n");
    ss_status status =
        ss_write_file(ss_format(t.arena, "%s/%s", folder, name), text.bytes, text.length, err);
    ss_arena_free(t.arena);
    return status;
}

ss_status ss_traces_save(const ss_report_data *data, const char *folder, ss_error *err)
{
    if (mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
        return ss_fail(err, SS_ESYSTEM, "cannot make the folder %s: %s", folder, strerror(errno));
    tracer t = {.time = find_timescale(data), .data = data, .plan = data->result->plan};
    SS_EACH (recording, data->recordings) {
        ss_progress_report("traces", (size_t)(recording - data->recordings.at),
                           data->recordings.count);
        t.recording = recording;
        SS_TRY(save_trace(t, false, folder, err));
    }
    ss_progress_end("traces");
    t.recording = &data->recordings.at[0];
    const ss_runtime *runtime = &t.plan->runtime;
    return runtime->has_profiler && !runtime->profiled.count ? save_trace(t, true, folder, err)
                                                             : SS_OK;
}
