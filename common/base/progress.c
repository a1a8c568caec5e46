#include "common/base/progress.h"

static ss_progress_listener *current;

void ss_progress_report(const char *what, uint64_t done, uint64_t total)
{
    if (current)
        current(what, done, total);
}

void ss_progress_listen(ss_progress_listener *listener)
{
    current = listener;
}
