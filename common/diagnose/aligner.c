#include "common/diagnose/aligner.h"

void ss_align_say(const ss_aligner *a, const char *format, ...)
{
    ss_text text = {.arena = a->arena};
    va_list arguments;
    va_start(arguments, format);
    ss_text_vprintf(&text, format, arguments);
    va_end(arguments);
    ss_strings_add_once(a->arena, &a->diagnosis->alignment, ss_text_string(&text));
}

void ss_align_blame(const ss_aligner *a, ss_ranks culprits)
{
    ss_diagnosis *diagnosis = a->diagnosis;
    ss_ranks_merge(a->arena, &diagnosis->bystanders, &diagnosis->findings.at[0].ranks);
    diagnosis->bystanders = ss_ranks_without(a->arena, &diagnosis->bystanders, &culprits);
    diagnosis->culprits = culprits;
}
