#include "cli/output_paths.h"

#include <string.h>
#include <sys/stat.h>

typedef struct output {
    const char *option, *path;
} output;

static bool is_same_inode(const char *one, const char *other, mode_t type)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && (a.st_mode & S_IFMT) == type &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static const char *folder_of(ss_arena *arena, const char *path)
{
    return ss_format(arena, "%.*s.", (int)(basename(path) - path), path);
}

/* Devices and pipes take any number of writers. */
static bool is_same_file(ss_arena *arena, const char *one, const char *other)
{
    struct stat about;
    if (!one || !other)
        return false;
    if (stat(one, &about) == 0)
        return is_same_inode(one, other, S_IFREG);
    return ss_equal(basename(one), basename(other)) &&
           is_same_inode(folder_of(arena, one), folder_of(arena, other), S_IFDIR);
}

static ss_status check_path(ss_arena *arena, const output *own, const output *first,
                            const ss_strings *inputs, ss_error *err)
{
    if (ss_equal(own->path, "-"))
        return ss_fail(err, SS_EINPUT, "standard output is for the result; give a path, not '-'");
    SS_EACH (input, *inputs)
        if (is_same_file(arena, own->path, *input))
            return ss_fail(err, SS_EINPUT, "%s would replace the input %s; give another path",
                           own->option, *input);
    for (const output *other = first; other < own; other++)
        if (is_same_file(arena, own->path, other->path))
            return ss_fail(err, SS_EINPUT, "%s and %s both name %s; give each its own path",
                           other->option, own->option, own->path);
    return SS_OK;
}

/* Two outputs bring their input up to date: `import`'s scenario, and a run's profile. */
ss_status ss_cli_check_output_paths(const ss_cli *cli, const ss_strings *inputs, ss_error *err)
{
    const ss_options *options = &cli->options;
    bool is_exempt = ss_equal(options->output, "-") || ss_equal(cli->command, "import");
    const output outputs[] = {{"--output", is_exempt ? NULL : options->output},
                              {"--save-plan", options->save_plan},
                              {"--html", options->html},
                              {"--trace", options->trace},
                              {"--memory-snapshot", options->memory_snapshot}};
    for (size_t i = 0; i < SS_COUNT(outputs); i++)
        SS_TRY(check_path(cli->arena, &outputs[i], outputs, inputs, err));
    return SS_OK;
}
