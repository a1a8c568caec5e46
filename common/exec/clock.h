/* The simulated clock of one class's host and streams. The GPUs of one process work in turn, so
 * they share the streams. A run has no clock: every function accepts NULL, and then times are 0. */
#ifndef SS_EXEC_CLOCK_H
#define SS_EXEC_CLOCK_H

#include "common/exec/loop_state.h"
#include "common/exec/outcome.h"
#include "common/exec/span.h"
#include "common/machine/cost.h"

#define SS_MOST_MARGINS (1U << 22)

/* What all classes' clocks share. */
typedef struct ss_timing {
    ss_arena *arena;
    const ss_plan *plan;
    ss_costs costs;
    ss_span_sink spans;
    SS_VEC(ss_spread) spreads; /* by communicator, once needed */
    /* By how much each comparison of two times was won, while a loop is being watched. */
    bool keeps_margins;
    SS_VEC(double) margins;
} ss_timing;

typedef struct ss_moment {
    double now;  /* when the work so far will be done; infinite if never */
    double busy; /* seconds of work so far */
} ss_moment;

typedef struct ss_stream_clock {
    ss_moment moment;
    uint64_t fused_bytes;
} ss_stream_clock;

typedef struct ss_clock {
    ss_timing *timing;
    uint32_t rank;
    double host;
    SS_VEC(ss_stream_clock) streams;
    double talks_until; /* when its last call ends */
    double delay;       /* that calls have caused to kernels queued before them */
    ss_moment step_start;
    ss_step_time step;
} ss_clock;

/* When the host queued a piece of work, and how long that takes by itself. */
typedef struct ss_ticket {
    double queued, seconds;
} ss_ticket;

/* Whether `a` is after `b`. All choices between times go through here. */
static inline bool ss_is_later(ss_timing *timing, double a, double b)
{
    if (timing->keeps_margins && timing->margins.count < SS_MOST_MARGINS)
        SS_PUSH(timing->arena, timing->margins, a - b);
    return a > b;
}

static inline double ss_later(ss_timing *timing, double a, double b)
{
    return ss_is_later(timing, a, b) ? a : b;
}

static inline double ss_host_time(const ss_clock *clock)
{
    return clock ? clock->host : 0;
}

/* The host's side, in program order. `bytes_before` of a call's group take the same links first. */
ss_ticket ss_clock_launch(ss_clock *clock, const ss_op *op);
ss_ticket ss_clock_launch_call(ss_clock *clock, const ss_op *op, double bytes_before);
void ss_clock_sleep(ss_clock *clock, const ss_op *op);
void ss_clock_host_waits(ss_clock *clock, double until);
void ss_clock_synchronize(ss_clock *clock);

/* A stream's side, in its own order. */
void ss_clock_run(ss_clock *clock, const ss_op *op,
                  ss_ticket ticket); /* a kernel or a step's mark */
double ss_clock_ready(ss_clock *clock, uint16_t stream, double queued); /* for work queued then */
void ss_clock_stream_waits(ss_clock *clock, uint16_t stream, double queued, double until);
/* The rank has been in the call since `entered`, and its data moves from `start`. */
void ss_clock_run_call(ss_clock *clock, const ss_op *op, uint64_t seq, double entered, double start,
                       double seconds);

void ss_clock_describe(ss_clock *clock, ss_loop_state *state);

static inline double ss_call_bytes(const ss_op *op)
{
    uint64_t numel =
        op->call.numel_in > op->call.numel_out ? op->call.numel_in : op->call.numel_out;
    return (double)numel * (double)ss_dtype_bytes(op->dtype);
}

#endif
