/* Doubles of cudart, cuBLAS and NCCL in host memory, for the unmodified GPU module. They are
 * strict: a call that the real library forbids, or that only works by luck, ends the process with
 * FAKE_MISUSE. They keep a virtual clock, so that measured times are exact. They are no GPU.
 *
 * Settings come from the environment:
 *   FAKE_GPU_COUNT      GPUs of the host [8]
 *   FAKE_GPU_NAME       what they are called
 *   FAKE_GPU_MEMORY     bytes of each [256 MiB]
 *   FAKE_GPU_DRIVER     the driver's CUDA version; 0: no driver
 *   FAKE_GPU_SEED       picks the order in which streams run
 *   FAKE_GPU_QUEUE      pieces of work that a stream holds before a launch blocks [1024]
 *   FAKE_GPU_LOG        PREFIX: on exit, write calls made, work done and leaks to PREFIX.RANK
 *   FAKE_GPU_DROP_WAIT  N: the Nth cudaStreamWaitEvent() does nothing
 *   FAKE_GPU_RANK       the rank that those below apply to [all]
 *   FAKE_GPU_FAIL       FUNCTION:N: its Nth call fails
 *   FAKE_GPU_STALL      COLLECTIVE:N: that call is accepted, and never runs
 *   FAKE_GPU_CORRUPT    COLLECTIVE:N: that call delivers one wrong bit
 *   FAKE_GPU_SLOWDOWN   a factor on the time of products
 *
 * This is the core, which lives in the double of cudart. */
#ifndef SS_TESTS_FAKE_H
#define SS_TESTS_FAKE_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

#define FAKE_MISUSE 98

/* The virtual machine. */
#define FAKE_HALF_FLOPS 400e12
#define FAKE_FP32_FLOPS 50e12
#define FAKE_MEMORY_BYTES_PER_S 2e12
#define FAKE_HOST_BYTES_PER_S 25e9
#define FAKE_BUS_BYTES_PER_S 100e9
#define FAKE_LATENCY_SECONDS 10e-6

/* control.c */

/* Begins each entry point: takes the one lock until it returns, and fails if this call is to. */
#define FAKE_CALL(failure)                                                                         \
    __attribute__((cleanup(fake_leave))) bool fails = fake_enter(__func__);                        \
    if (fails)                                                                                     \
    return (failure)
bool fake_enter(const char *function);
void fake_leave(const bool *unused);
void fake_lock(void);
void fake_unlock(void);
double fake_seconds_since_call(void); /* real ones */

#define FAKE_REQUIRE(condition, rule) ((condition) ? (void)0 : fake_misuse(__func__, rule))
_Noreturn void fake_misuse(const char *where, const char *rule);

uint64_t fake_setting(const char *name, uint64_t otherwise);
bool fake_is_chosen_rank(void);
bool fake_is_chosen_call(const char *setting, const char *function); /* the one under way */
uint64_t fake_random(uint64_t bound);
double fake_tally(const char *name, double more); /* for the log; returns the total */

/* device.c */
int fake_device(void); /* the calling thread's, which it must have set */
uint64_t fake_capacity(void);

/* memory.c. The host cannot touch a device pointer. This gives the memory behind one, or behind a
 * pinned one, after checking that all `bytes` lie in one live allocation. */
void *fake_reach(const void *pointer, uint64_t bytes);

/* queue.c */
typedef struct fake_task {
    /* Does the work and moves `*clock` to its end; false if it must wait. */
    bool (*run)(void *argument, double *clock);
    bool peers_wait; /* other processes depend on it */
} fake_task;

/* Keeps a copy of the argument. Blocks while the stream is full. */
void fake_enqueue(cudaStream_t stream, fake_task task, const void *argument, size_t bytes);
bool fake_has_room(cudaStream_t stream);
void fake_synchronize(void); /* blocks, for ever if need be */

#endif
