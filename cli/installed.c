#include "cli/installed.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

const char *ss_find_installed(ss_arena *arena, ss_places places)
{
    char folder[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", folder, sizeof folder - 1) > 0 ? strrchr(folder, '/') : NULL;
    if (slash)
        *slash = '\0';
    const char *paths[] = {ss_format(arena, "%s/%s", folder, places.in_build_tree),
                           ss_format(arena, "%s/%s", folder, places.under_prefix),
                           places.as_configured};
    for (size_t i = 0; i < SS_COUNT(paths); i++)
        if (access(paths[i], F_OK) == 0)
            return paths[i];
    return NULL;
}
