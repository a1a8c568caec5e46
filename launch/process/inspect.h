/* What the kernel says of processes that are not our children. */
#ifndef SS_LAUNCH_INSPECT_H
#define SS_LAUNCH_INSPECT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

pid_t ss_process_parent(pid_t process); /* 0 if it is gone */

/* What has been seen of a process so far. Start with zeroes. */
typedef struct ss_activity_watch {
    uint32_t busy_samples; /* in a row */
    double cpu_seconds;    /* when it was last found at work */
} ss_activity_watch;

/* Take a sample. False if it only sleeps, but for threads that poll now and then. */
bool ss_process_is_at_work(pid_t process, ss_activity_watch *watch);

/* A descriptor by which its status outlives it; -1 if the kernel has none. */
int ss_process_hold(pid_t process);

/* The status, as waitpid() gives it, of a process that is ending. False if it is lost. */
bool ss_process_status(pid_t process, int held, int *status_out);

/* How many processes this machine has killed for want of memory. */
uint64_t ss_host_oom_kills(void);

#endif
