/* Telling a person at a terminal how far long work has come. Only cli/ prints. */
#ifndef SS_BASE_PROGRESS_H
#define SS_BASE_PROGRESS_H

#include <stdint.h>

/* `what` is a literal, such as "simulating". Activities nest, and one lasts until `done` reaches
 * `total` or an outer one reports. Cheap, and does nothing without a listener. */
void ss_progress_report(const char *what, uint64_t done, uint64_t total);

/* For an activity of unknown length. */
static inline void ss_progress_begin(const char *what)
{
    ss_progress_report(what, 0, 0);
}

static inline void ss_progress_end(const char *what)
{
    ss_progress_report(what, 1, 1);
}

typedef void ss_progress_listener(const char *what, uint64_t done, uint64_t total);
void ss_progress_listen(ss_progress_listener *listener); /* accepts NULL */

#endif
