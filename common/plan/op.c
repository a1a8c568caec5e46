#include "common/plan/op.h"

const char *ss_collective_name(ss_collective type)
{
    static const char *const names[SS_COLLECTIVE_COUNT] = {
        "all_gather", "reduce_scatter", "all_reduce", "broadcast", "barrier", "object"};
    return names[type];
}

const char *ss_stream_name(ss_stream stream)
{
    static const char *const names[SS_STREAM_COUNT] = {"compute", "copy-in", "gather", "reduce",
                                                       "replica"};
    return names[stream];
}

const char *ss_phase_name(ss_phase phase)
{
    static const char *const names[SS_PHASE_COUNT] = {"init", "forward", "backward", "optimizer",
                                                      "save", "load",    "script"};
    return names[phase];
}

const char *ss_use_name(ss_use use)
{
    static const char *const names[SS_USE_COUNT] = {"parameters",  "gradients",     "optimizer",
                                                    "activations", "communication", "temporaries",
                                                    "checkpoint"};
    return names[use];
}
