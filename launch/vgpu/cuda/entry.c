#include "launch/vgpu/cuda/entry.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "launch/vgpu/api/driver.h"
#include "launch/vgpu/core/client.h"
#include "launch/vgpu/loader/guard.h"

#define NAME_BYTES 128

typedef struct entry {
    const char *name;
    void *function;
} entry;

static const entry entries[] = {
#define SS_API(name, parameters, status) {#name, (void *)(name)},
#include "launch/vgpu/cuda/driver.def"
};

static void *provided(const char *name)
{
    for (const entry *row = entries; row < entries + SS_COUNT(entries); row++)
        if (strcmp(row->name, name) == 0)
            return row->function;
    return NULL;
}

int ss_entry_point(const char *name, void **function, unsigned version, int *found)
{
    char second[NAME_BYTES];

    if (!name || !function)
        return cudaErrorInvalidValue;
    (void)snprintf(second, sizeof second, "%s_v2", name);
    /* Where we have both, CUDA 13 brought the second. */
    void *original = provided(name), *newer = provided(second);
    *function = newer && (!original || version >= 13000) ? newer : original;
    if (!*function)
        *function = ss_guard_trap(name);
    if (found)
        *found = CU_GET_PROC_ADDRESS_SUCCESS;
    return cudaSuccess;
}

int ss_export_table(const void *caller)
{
    Dl_info place;
    const char *library = dladdr(caller, &place) ? basename(place.dli_fname) : "a library";

    /* The compilers want it only for their cache. */
    static const char *const optional[] = {"libnvrtc", "libnvJitLink"};
    for (size_t i = 0; i < SS_COUNT(optional); i++)
        if (strncmp(library, optional[i], strlen(optional[i])) == 0)
            return cudaErrorNotSupported;
    ss_unsupported("cuGetExportTable, for the CUDA runtime that is linked into %s", library);
}
