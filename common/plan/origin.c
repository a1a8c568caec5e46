#include "common/plan/origin.h"

const char *ss_phase_name(ss_phase phase)
{
    static const char *const names[SS_PHASE_COUNT] = {"init", "forward", "backward", "optimizer",
                                                      "save", "load",    "script"};
    return names[phase];
}

const char *ss_section_kind_name(ss_section_kind kind)
{
    static const char *const names[SS_SECTION_KINDS] = {"setup", "step", "eval",
                                                        "save",  "load", "other"};
    return names[kind];
}
