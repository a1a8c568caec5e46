/* Timelines in the Chrome trace format, as PyTorch's profiler writes it. */
#ifndef SS_REPORT_TRACE_H
#define SS_REPORT_TRACE_H

#include "common/report/report_data.h"

/* Write rank-N.json for each recording, and driver.json if the job profiles its driver. The folder
 * is made if it is missing. On SS_ESYSTEM each file is either whole or as it was. */
ss_status ss_traces_save(const ss_report_data *data, const char *folder, ss_error *err);

#endif
