#include "cli/catalogue.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/installed.h"
#include "common/base/text.h"

static int is_scenario(const struct dirent *entry)
{
    return entry->d_name[0] != '.' &&
           (ss_ends_with(entry->d_name, ".yaml") || ss_ends_with(entry->d_name, ".yml"));
}

static ss_status list_folder(ss_arena *arena, const char *folder, ss_strings *files, ss_error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_scenario, alphasort);
    if (count < 0)
        return ss_fail(err, SS_EINPUT, "%s: cannot list it: %s", folder, strerror(errno));
    const char *slash = ss_ends_with(folder, "/") ? "" : "/";
    for (int i = 0; i < count; i++) {
        SS_PUSH(arena, *files, ss_format(arena, "%s%s%s", folder, slash, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return count ? SS_OK : ss_fail(err, SS_EINPUT, "%s holds no .yaml scenario", folder);
}

static ss_status list_installed(ss_arena *arena, ss_strings *files, ss_error *err)
{
    const char *found = ss_find_installed(
        arena, (ss_places){"catalogue", "../share/shardsim/scenarios", SS_SCENARIO_DIR});
    char *folder = found ? realpath(found, NULL) : NULL;
    if (!folder)
        return ss_fail(err, SS_EINPUT,
                       "no scenarios in " SS_SCENARIO_DIR "; name a file or folder");
    ss_status status = list_folder(arena, folder, files, err);
    free(folder);
    return status;
}

ss_status ss_list_scenarios(ss_arena *arena, const ss_strings *operands, ss_strings *files_out,
                            ss_error *err)
{
    if (!operands->count)
        return list_installed(arena, files_out, err);
    SS_EACH (operand, *operands) {
        struct stat about;
        if (stat(*operand, &about) == 0 && S_ISDIR(about.st_mode))
            SS_TRY(list_folder(arena, *operand, files_out, err));
        else
            SS_PUSH(arena, *files_out, *operand);
    }
    return SS_OK;
}
