/* What the symptoms of FSDP1 and FSDP2 say alike. */
#ifndef SS_PLANNER_FSDP_CLAUSES_H
#define SS_PLANNER_FSDP_CLAUSES_H

#define SS_FSDP_LONE_FORWARD "Every forward gathers weights, under no_grad too"
#define SS_FSDP_SKIPPED_MODULE                                                                     \
    "A skipped unit is neither gathered nor reduced, and calls pair up by their order, not by "    \
    "module"

#endif
