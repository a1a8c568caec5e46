/* Forks, threads, exits, and calls that are not provided. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/vgpu/mock.h"
#include "tests/unit/vgpu/real_library.h"

typedef int function(void);

static int use_a_gpu(void)
{
    return cudaSetDevice(1);
}

SS_TEST(a_child_can_use_cuda_only_if_its_parent_had_not)
{
    mock_start("T4");
    ss_vgpu_note("{}");
    OK(mock_fork(use_a_gpu));
    ck_assert_uint_eq(mock_records(SS_RECORD_HELLO).count, 2);
    mock_kernel(NULL);
    ck_assert_int_eq(mock_fork(use_a_gpu), cudaErrorInitializationError);
    mock_only(SS_RECORD_COMPUTE);
}

static int launch_and_exit(void)
{
    cudaLaunchKernel(NULL, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, NULL);
    exit(0);
}

SS_TEST(exiting_sends_the_last_batch)
{
    mock_start("T4");
    OK(mock_fork(launch_and_exit));
    mock_only(SS_RECORD_COMPUTE);
}

static int lack_a_coordinator(void)
{
    close(STDERR_FILENO);
    unsetenv(SS_SOCKET_VARIABLE);
    return use_a_gpu();
}

SS_TEST(without_a_coordinator_nothing_succeeds)
{
    mock_start("T4");
    ck_assert_int_eq(mock_fork(lack_a_coordinator), SS_EXIT_UNSUPPORTED);
}

static void *synchronize(SS_UNUSED void *unused)
{
    mock_kernel(NULL);
    OK(cudaDeviceSynchronize());
    return NULL;
}

SS_TEST(a_thread_that_waits_stops_no_other)
{
    pthread_t thread;

    mock_start("T4");
    mock.holds_syncs = true;
    OK(pthread_create(&thread, NULL, synchronize, NULL));
    while (!mock.is_holding)
        sched_yield();
    mock_kernel(NULL);
    ss_vgpu_note("{}");
    mock.holds_syncs = false;
    OK(pthread_join(thread, NULL));
    ck_assert_uint_eq(mock_records(SS_RECORD_COMPUTE).count, 2);
    mock_only(SS_RECORD_NOTE);
}

#define THREADS 4
#define ROUNDS 100

static void *churn(SS_UNUSED void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *memory = mock_device_memory(2 * MIB);
        mock_kernel(NULL);
        OK(cudaFree(memory));
    }
    return NULL;
}

SS_TEST(threads_share_one_connection_and_one_context)
{
    pthread_t threads[THREADS];
    size_t free_bytes;

    mock_start("T4");
    for (int i = 0; i < THREADS; i++)
        OK(pthread_create(&threads[i], NULL, churn, NULL));
    for (int i = 0; i < THREADS; i++)
        OK(pthread_join(threads[i], NULL));
    mock_only(SS_RECORD_CONTEXT);
    ck_assert_uint_eq(mock_records(SS_RECORD_COMPUTE).count, THREADS * ROUNDS);
    OK(cudaMemGetInfo(&free_bytes, NULL));
    ck_assert_uint_eq(free_bytes, MOCK_CAPACITY);
}

static void *load(const char *name)
{
    void *library =
        dlopen(ss_format(ss_test_arena(), "%s/%s", SS_VGPU_TEST_LIBRARIES, name), RTLD_NOW);

    ck_assert_msg(library, "%s", dlerror());
    return library;
}

static function *linked_before_we_look(void)
{
    void *caller = load("libcaller.so");

    __cudaRegisterFatBinary(NULL);
    ck_assert_int_eq(((function *)dlsym(caller, "ss_call_version"))(), SS_REAL_VERSION);
    return (function *)dlsym(caller, "ss_call_unknown");
}

static function *linked_afterwards(void)
{
    load("libcusolver.so");
    OK(cuInit(0));
    return (function *)dlsym(load("libcaller.so"), "ss_call_unknown");
}

static function *by_dlsym(void)
{
    void *real = load("libcusolver.so");

    OK(cuInit(0));
    return (function *)dlsym(real, "cusolverNeverHeardOf");
}

static function *by_entry_point(void)
{
    void *found;

    OK(cuGetProcAddress_v2("cuNeverHeardOf", &found, 14000, 0, NULL));
    return (function *)found;
}

static function *of_the_driver(void)
{
    return (function *)dlsym(RTLD_DEFAULT, "cuIpcGetMemHandle");
}

static int get_export_table(void)
{
    return cuGetExportTable(NULL, NULL);
}

static function *from_a_static_runtime(void)
{
    return get_export_table;
}

static const struct {
    function *(*find)(void);
    const char *name;
} unknown_calls[] = {
    {linked_before_we_look, "cusolverNeverHeardOf"},
    {linked_afterwards, "cusolverNeverHeardOf"},
    {by_dlsym, "cusolverNeverHeardOf"},
    {by_entry_point, "cuNeverHeardOf"},
    {of_the_driver, "cuIpcGetMemHandle"},
    {from_a_static_runtime, "the CUDA runtime that is linked into"},
};

SS_TEST_LOOP(an_unknown_call_is_exit_3_by_name, SS_COUNT(unknown_calls))
{
    mock_start("T4");
    ck_assert_int_eq(mock_fork(unknown_calls[row].find()), SS_EXIT_UNSUPPORTED);
    SS_ASSERT_CONTAINS(mock.unsupported, unknown_calls[row].name);
}
