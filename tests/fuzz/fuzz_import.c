/* One config file, or two with a NUL between them, under an old and a new transformers. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/document.h"
#include "common/import/import.h"
#include "tests/fuzz/fuzz.h"

#define MODEL "{\"model_type\": \"llama\", \"num_hidden_layers\": 1, \"dtype\": \"bfloat16\"}"

static const char *hold_in_memory(ss_arena *arena, const char *text, ss_indices *descriptors)
{
    int file = memfd_create("input", MFD_CLOEXEC);

    SS_INVARIANT(file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text));
    SS_PUSH(arena, *descriptors, file);
    return ss_format(arena, "/proc/self/fd/%d", file);
}

static void import_and_print(ss_arena *arena, ss_job_files files, const char *release)
{
    const ss_import *import = NULL;
    ss_node *printed = NULL;
    ss_job *job = NULL;
    ss_error err;

    SS_PUSH(arena, files.overrides, (ss_override){"transformers", release});
    if (ss_import_job(arena, &files, &job, &import, &err) != SS_OK)
        return;
    const char *yaml = ss_import_print(arena, import, false);
    SS_INVARIANT(ss_parse_yaml(arena, "job.yaml", yaml, &printed, &err) == SS_OK);
    SS_INVARIANT(ss_job_read(arena, printed, "job.yaml", &job, &err) == SS_OK);
}

SS_FUZZ(import)
{
    ss_job_files files = {0};
    ss_indices descriptors = {0};

    /* Without these no path is absolute, so no file of the machine is opened. */
    if (memchr(bytes, '/', length) || memchr(bytes, '\\', length))
        return;
    files.model = hold_in_memory(arena, MODEL, &descriptors);
    for (size_t at = 0; at < length && files.configs.count < 2; at += strlen(bytes + at) + 1)
        SS_PUSH(arena, files.configs, hold_in_memory(arena, bytes + at, &descriptors));
    import_and_print(arena, files, "4.52.3");
    import_and_print(arena, files, "5.17.0");
    SS_EACH (file, descriptors)
        close(*file);
}
