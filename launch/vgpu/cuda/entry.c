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

static const struct {
    int status;
    const char *name, *text;
} errors[] = {
    {cudaSuccess, "CUDA_SUCCESS", "no error"},
    {cudaErrorInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {cudaErrorMemoryAllocation, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {cudaErrorInitializationError, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {cudaErrorNoDevice, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {cudaErrorDeviceUninitialized, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {cudaErrorInvalidResourceHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {cudaErrorNotReady, "CUDA_ERROR_NOT_READY", "device not ready"},
    {cudaErrorNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {cudaErrorStreamCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "operation not permitted when stream is capturing"},
    {cudaErrorCapturedEvent, "CUDA_ERROR_CAPTURED_EVENT",
     "operation not permitted on an event last recorded in a capturing stream"},
};

/* These are all that this driver returns. */
int ss_error_text(int status, const char **text, bool as_name)
{
    if (!text)
        return cudaErrorInvalidValue;
    *text = NULL;
    for (size_t i = 0; i < SS_COUNT(errors); i++)
        if (errors[i].status == status)
            *text = as_name ? errors[i].name : errors[i].text;
    return *text ? cudaSuccess : cudaErrorInvalidValue;
}
