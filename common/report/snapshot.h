/* One rank's memory history, as torch.cuda.memory._dump_snapshot() writes it. */
#ifndef SS_REPORT_SNAPSHOT_H
#define SS_REPORT_SNAPSHOT_H

#include "common/report/report_data.h"

/* Of the first recording. On SS_ESYSTEM an earlier file is as it was. */
ss_status ss_snapshot_save(const ss_report_data *data, const char *path, ss_error *err);

#endif
