#include "common/plan/origin.h"

#include <string.h>

#include "common/base/text.h"

static bool is_installed(const char *file)
{
    return strstr(file, "site-packages/") || strstr(file, "dist-packages/") ||
           strstr(file, "/lib/python") || ss_starts_with(file, "<frozen ");
}

const ss_frame *ss_user_frame(const ss_stack *stack)
{
    const ss_frame *chosen = &stack->at[stack->count - 1];
    SS_EACH (frame, *stack)
        if (!is_installed(frame->file))
            chosen = frame;
    return chosen;
}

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
