#include "common/report/measured.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/output.h"
#include "common/base/size.h"
#include "common/exec/outcome.h"
#include "common/findings/words.h"

static const struct {
    const char *key, *words, *unit;
    double scale;
} MICROBENCHES[SS_MICROBENCHES] = {
    [SS_MICROBENCH_FP32] = {"fp32_flops", "fp32 GEMMs", "TFLOP/s", 1e12},
    [SS_MICROBENCH_HALF] = {"half_flops", "16-bit GEMMs", "TFLOP/s", 1e12},
    [SS_MICROBENCH_MEMORY] = {"memory_bytes_per_s", "copies in its memory", "GB/s", 1e9},
    [SS_MICROBENCH_HOST_LINK] = {"host_bytes_per_s", "copies from the host", "GB/s", 1e9},
    [SS_MICROBENCH_NODE_LINKS] = {"node_bytes_per_s", "all-gathers inside its node", "GB/s", 1e9},
};

static const char *cuda_release(ss_arena *arena, int version)
{
    return ss_format(arena, "%d.%d", version / 1000, version % 1000 / 10);
}

static const char *nccl_release(ss_arena *arena, int version)
{
    return ss_format(arena, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

static double algorithm_bandwidth(const ss_traffic *traffic)
{
    return traffic->seconds > 0 ? (double)traffic->bytes / traffic->seconds : NAN;
}

static double bus_bandwidth(const ss_traffic *traffic)
{
    return algorithm_bandwidth(traffic) * ss_bus_factor(traffic->type, traffic->ranks);
}

static void write_traffic_json(ss_json *json, const ss_plan *plan, const ss_traffic *traffic)
{
    ss_json_begin_object(json, NULL);
    ss_json_string(json, "op", ss_collective_name(traffic->type));
    ss_json_string(json, "group", plan->comms.at[traffic->comm].name);
    ss_json_count(json, "group_size", traffic->ranks);
    ss_json_count(json, "calls", traffic->calls);
    ss_json_count(json, "bytes", traffic->bytes);
    ss_json_real(json, "seconds", traffic->seconds);
    ss_json_real(json, "algorithm_bytes_per_s", algorithm_bandwidth(traffic));
    ss_json_real(json, "bus_bytes_per_s", bus_bandwidth(traffic));
    ss_json_end_object(json);
}

static void write_rank_json(ss_json *json, const ss_rank_health *rank)
{
    ss_json_begin_object(json, NULL);
    ss_json_string(json, "host", rank->host);
    ss_json_string(json, "bus_id", rank->bus_id);
    ss_json_string(json, "cpus", rank->cpus[0] ? rank->cpus : NULL);
    for (size_t microbench = 0; microbench < SS_MICROBENCHES; microbench++)
        ss_json_real(json, MICROBENCHES[microbench].key,
                     rank->speeds[microbench] > 0 ? rank->speeds[microbench] : NAN);
    ss_json_end_object(json);
}

static void write_slow_rank_json(ss_json *json, const ss_slow_rank *slow)
{
    ss_json_begin_object(json, NULL);
    ss_json_count(json, "rank", slow->rank);
    ss_json_string(json, "in", MICROBENCHES[slow->microbench].key);
    ss_json_real(json, "share_of_median", slow->share);
    ss_json_end_object(json);
}

void ss_measured_write_json(ss_json *json, const char *key, const ss_plan *plan,
                            const ss_measured *measured)
{
    ss_arena *arena = json->text->arena;
    ss_json_begin_object(json, key);
    ss_json_string(json, "gpu", measured->profile.gpu);
    ss_json_string(json, "cuda", cuda_release(arena, measured->cuda_version));
    ss_json_string(json, "nccl", nccl_release(arena, measured->nccl_version));
    ss_json_bool(json, "shared_device", measured->shared_device);
    ss_json_begin_object(json, "memory");
    ss_json_count(json, "peak_allocated", measured->peak_allocated);
    ss_json_count(json, "peak_reserved", measured->peak_reserved);
    ss_json_count(json, "capacity", measured->capacity);
    ss_json_count(json, "outside_allocator", measured->outside_allocator);
    ss_json_end_object(json);
    ss_json_real(json, "step_seconds", measured->step_seconds);
    ss_json_begin_array(json, "collectives");
    SS_EACH (traffic, measured->traffic)
        write_traffic_json(json, plan, traffic);
    ss_json_end_array(json);
    ss_json_begin_array(json, "ranks");
    SS_EACH (rank, measured->ranks)
        write_rank_json(json, rank);
    ss_json_end_array(json);
    ss_json_begin_array(json, "slow_ranks");
    SS_EACH (slow, measured->slow_ranks)
        write_slow_rank_json(json, slow);
    ss_json_end_array(json);
    ss_json_end_object(json);
}

static void write_beside(ss_text *text, const char *what, const char *measured,
                         const char *predicted)
{
    ss_text_printf(text, "  %-24s %12s %12s\n", what, measured, predicted);
}

static void write_figures_text(ss_text *text, const ss_measured *measured)
{
    ss_arena *arena = text->arena;
    const ss_outcome *predicted = measured->predicted;
    write_beside(text, "", "measured", "predicted");
    write_beside(text, "peak allocated", ss_format_bytes(arena, measured->peak_allocated),
                 ss_format_bytes(arena, predicted->peak_allocated));
    write_beside(text, "peak reserved", ss_format_bytes(arena, measured->peak_reserved),
                 ss_format_bytes(arena, predicted->peak_reserved));
    if (!isnan(measured->step_seconds) && !isnan(predicted->step.seconds))
        write_beside(text, "last step", ss_format_seconds(arena, measured->step_seconds),
                     ss_format_seconds(arena, predicted->step.seconds));
    ss_text_printf(text, "  Of a GPU's %s, %s was held outside the allocator.\n",
                   ss_format_bytes(arena, measured->capacity),
                   ss_format_bytes(arena, measured->outside_allocator));
}

static void write_traffic_text(ss_text *text, const ss_plan *plan, const ss_measured *measured)
{
    if (measured->traffic.count > 0)
        ss_text_printf(text, "  %-15s %-8s %7s %12s %11s %11s\n", "collective", "group", "calls",
                       "mean size", "algbw GB/s", "busbw GB/s");
    SS_EACH (traffic, measured->traffic)
        ss_text_printf(text, "  %-15s %-8s %7" PRIu64 " %12s %11.2f %11.2f\n",
                       ss_collective_name(traffic->type),
                       ss_printable(text->arena, plan->comms.at[traffic->comm].name),
                       traffic->calls,
                       ss_format_bytes(text->arena, traffic->bytes / traffic->calls),
                       algorithm_bandwidth(traffic) / 1e9, bus_bandwidth(traffic) / 1e9);
}

static void write_health_text(ss_text *text, const ss_measured *measured)
{
    if (measured->shared_device)
        ss_text_printf(text, "  Ranks shared a GPU, so these times say nothing of a real job.\n");
    else if (measured->slow_ranks.count == 0 && measured->ranks.count > 1)
        ss_text_printf(text, "  No rank is slower than the others.\n");
    SS_EACH (slow, measured->slow_ranks) {
        const ss_rank_health *rank = &measured->ranks.at[slow->rank];
        ss_text_printf(
            text, "  Rank %u (%s, GPU %s) is slow in %s: %.1f %s, %.0f%% of the median.\n",
            slow->rank, ss_printable(text->arena, rank->host),
            ss_printable(text->arena, rank->bus_id), MICROBENCHES[slow->microbench].words,
            rank->speeds[slow->microbench] / MICROBENCHES[slow->microbench].scale,
            MICROBENCHES[slow->microbench].unit, 100 * slow->share);
    }
}

void ss_measured_write_text(ss_text *text, const ss_plan *plan, const ss_measured *measured)
{
    ss_arena *arena = text->arena;
    ss_text_printf(text, "Measured on %zu x %s (CUDA %s, NCCL %s)\n", measured->ranks.count,
                   ss_printable(arena, measured->profile.gpu),
                   cuda_release(arena, measured->cuda_version),
                   nccl_release(arena, measured->nccl_version));
    write_figures_text(text, measured);
    write_traffic_text(text, plan, measured);
    write_health_text(text, measured);
}

ss_status ss_profile_save(ss_arena *arena, const ss_measured *measured, const char *path,
                          ss_error *err)
{
    ss_text text = {.arena = arena};
    ss_json json = {.text = &text};
    ss_profile_write_json(&json, NULL, &measured->profile);
    ss_text_append(&text, "\n", 1);
    return ss_write_file(path, text.bytes, text.length, err);
}
