#include "common/plan/op.h"

const char *ss_use_name(ss_use use)
{
    static const char *const names[SS_USE_COUNT] = {"parameters",  "gradients",     "optimizer",
                                                    "activations", "communication", "temporaries",
                                                    "checkpoint"};
    return names[use];
}
