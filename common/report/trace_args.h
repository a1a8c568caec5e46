/* A kernel's name and arguments in a trace, with the keys that PyTorch's profiler gives them. */
#ifndef SS_REPORT_TRACE_ARGS_H
#define SS_REPORT_TRACE_ARGS_H

#include "common/base/json_writer.h"
#include "common/exec/recording.h"

/* Never a name from the plan: trace tools tell communication and copies by theirs. */
const char *ss_kernel_name(const ss_op *op);

void ss_trace_write_origin(ss_json *json, const ss_plan *plan, const ss_op *op);

/* Of one call, or the `count` calls of a group. */
void ss_trace_write_calls(ss_json *json, const ss_plan *plan, uint32_t rank,
                          const ss_activity *calls, size_t count);

#endif
