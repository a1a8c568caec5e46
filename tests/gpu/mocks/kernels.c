/* Kernels are known by name. Each thread of the grid runs the module's own code for it, in turn;
 * only the sum over a block's threads is done differently. */
#include "backend/pass.h"
#include "tests/gpu/mocks/mock.h"

#define STAND_IN SS_KERNEL_KINDS

static struct {
    const char *name;
    const void *entry;
    bool loaded;
} kernels[STAND_IN + 1] = {
#define NAME(suffix, kind) [kind] = {"ss_pass_" #suffix},
    SS_PASSES(NAME) SS_PATTERN_PASSES(NAME) NAME(stand_in, STAND_IN)};

typedef struct launch {
    uint64_t threads;
    union {
        ss_kernel kernel;
        ss_stand_in sweep;
    };
} launch;

static size_t find_kernel(const void *entry)
{
    size_t kind = 0;
    while (kind <= STAND_IN && kernels[kind].entry != entry)
        kind++;
    MOCK_REQUIRE(entry && kind <= STAND_IN, "no such kernel");
    return kind;
}

static void spend(uint64_t bytes, double *clock)
{
    *clock += (double)bytes / MOCK_MEMORY_BYTES_PER_S;
}

static void *reach(const void *pointer, uint64_t count, uint64_t width, double *clock)
{
    MOCK_REQUIRE((uintptr_t)pointer % width == 0, "a pointer is not aligned for its type");
    spend(count * width, clock);
    return count > 0 ? mock_reach(pointer, count * width) : NULL;
}

static void *reach_elements(const void *pointer, uint64_t count, ss_dtype dtype, double *clock)
{
    MOCK_REQUIRE(dtype == SS_FP32 || dtype == SS_BF16 || dtype == SS_FP16 || dtype == SS_UINT8,
                 "kernels have no such dtype");
    return reach(pointer, count, ss_pass_width(dtype), clock);
}

static bool run_pattern(const launch *pass, double *clock)
{
    ss_kernel k = pass->kernel;
    bool checks = k.kind == SS_KERNEL_PATTERN_CHECK;
    uint64_t width = k.pattern.width;
    MOCK_REQUIRE(width == 1 || width == 2 || width == 4 || width == 8, "no element is that wide");
    if (checks) {
        k.source = reach(k.source, k.count, width, clock);
        k.cell = reach(k.cell, SS_PATTERN_CELLS, sizeof *k.cell, clock);
    } else {
        k.target = reach(k.target, k.count, width, clock);
    }
    for (uint64_t thread = 0; thread < pass->threads; thread++) {
        ss_pattern_share share = ss_pattern_thread(k.kind, &k, thread, pass->threads);
        if (checks)
            ss_pattern_add_share(&k, share);
    }
    return true;
}

static bool run_pass(void *argument, double *clock)
{
    const launch *pass = argument;
    ss_kernel k = pass->kernel;
    if (ss_is_pattern_kernel(k.kind))
        return run_pattern(pass, clock);
    bool adds = ss_pass_adds_to_cell(k.kind);
    if (ss_pass_reads_source(k.kind))
        k.source = reach_elements(k.source, k.count, k.source_dtype, clock);
    if (!adds || k.kind == SS_KERNEL_COMPARE)
        k.target = reach_elements(k.target, k.count, k.target_dtype, clock);
    if (!adds && ss_pass_reads_target(k.kind, k.accumulate))
        spend(k.count * ss_pass_width(k.target_dtype), clock);
    if (k.kind == SS_KERNEL_ADAM) {
        spend(2 * k.count * ss_pass_width(k.other_dtype), clock); /* they are written too */
        k.moment1 = reach_elements(k.moment1, k.count, k.other_dtype, clock);
        k.moment2 = reach_elements(k.moment2, k.count, k.other_dtype, clock);
    }
    if (adds || k.kind == SS_KERNEL_CLIP)
        k.cell = reach(k.cell, 1, sizeof *k.cell, clock);
    uint64_t sum = 0;
    for (uint64_t thread = 0; thread < pass->threads; thread++)
        sum += ss_pass_thread(k.kind, &k, thread, pass->threads);
    if (adds)
        *k.cell += sum;
    return true;
}

static bool run_stand_in(void *argument, double *clock)
{
    const launch *pass = argument;
    ss_stand_in sweep = pass->sweep;
    for (size_t i = 0; i < 3; i++)
        sweep.operands[i] = reach(sweep.operands[i], sweep.counts[i], sizeof(ss_words4), clock);
    uint64_t *cell = reach(sweep.cell, 1, sizeof *cell, clock);
    for (uint64_t thread = 0; thread < pass->threads; thread++)
        *cell += ss_stand_in_thread(&sweep, thread, pass->threads);
    return true;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    MOCK_CALL(cudaErrorNoKernelImageForDevice);
    mock_device();
    *attr = (struct cudaFuncAttributes){.maxThreadsPerBlock = SS_BLOCK_THREADS};
    kernels[find_kernel(func)].loaded = true;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    MOCK_CALL(cudaErrorLaunchFailure);
    size_t kind = find_kernel(func);
    MOCK_REQUIRE(kernels[kind].loaded, "loading a kernel on first use can deadlock with NCCL");
    MOCK_REQUIRE(gridDim.x > 0 && gridDim.x <= INT32_MAX && gridDim.y == 1 && gridDim.z == 1 &&
                     blockDim.x == SS_BLOCK_THREADS && blockDim.y == 1 && blockDim.z == 1 &&
                     sharedMem == 0,
                 "the kernels are not written for this grid");
    launch pass = {.threads = (uint64_t)gridDim.x * blockDim.x};
    if (kind == STAND_IN) {
        pass.sweep = *(const ss_stand_in *)args[0];
    } else {
        pass.kernel = *(const ss_kernel *)args[0];
        MOCK_REQUIRE(pass.kernel.kind == kind, "the argument is for another kernel");
    }
    mock_enqueue(stream, (mock_task){kind == STAND_IN ? run_stand_in : run_pass}, &pass,
                 sizeof pass);
    return cudaSuccess;
}

/* What the code that nvcc generates calls. No public header declares these, and only the arguments
 * that are used are named. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define PRIVATE(declaration)                                                                       \
    declaration;                                                                                   \
    declaration
#define IGNORED(name)                                                                              \
    PRIVATE(void name(void))                                                                       \
    {                                                                                              \
    }
#define FORBIDDEN(name)                                                                            \
    PRIVATE(void name(void))                                                                       \
    {                                                                                              \
        mock_misuse(#name, "a launch by <<<>>> has no status");                                    \
    }

PRIVATE(void *__cudaRegisterFatBinary(void))
{
    return kernels;
}

PRIVATE(void __cudaRegisterFunction(void *binary, const void *entry, const char *name))
{
    (void)binary;
    for (size_t kind = 0; kind <= STAND_IN; kind++)
        if (kernels[kind].name && strcmp(kernels[kind].name, name) == 0)
            kernels[kind].entry = entry;
}

IGNORED(__cudaRegisterFatBinaryEnd)
IGNORED(__cudaUnregisterFatBinary)
IGNORED(__cudaInitModule)
FORBIDDEN(__cudaPopCallConfiguration)
FORBIDDEN(__cudaGetKernel)
FORBIDDEN(__cudaLaunchKernel)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
