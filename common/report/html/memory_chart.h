/* One GPU's memory over the whole program, in a fixed number of columns. The axis is the program's
 * text, not time: a loop takes the same room however often it runs. */
#ifndef SS_REPORT_HTML_MEMORY_CHART_H
#define SS_REPORT_HTML_MEMORY_CHART_H

#include "common/report/report_data.h"

#define SS_MEMORY_COLUMNS 480
#define SS_FATAL_COLUMNS 10 /* the last, for a failed allocation that ends the job */

typedef struct ss_chart_section {
    uint32_t section, first, count; /* its places */
    double left, width;             /* in columns */
} ss_chart_section;

typedef struct ss_memory_chart {
    ss_arena *arena;
    const ss_result *result;
    const ss_recording *recording;
    const ss_op *ops;
    const ss_oom *oom; /* NULL unless it is this rank's */
    uint32_t device;   /* the one that runs out of memory, or else the fullest */
    SS_VEC(ss_chart_section) sections;
    uint32_t places;
    uint16_t *column_of; /* by place */
    ss_gpu_memory columns[SS_MEMORY_COLUMNS];
    size_t peak;         /* its column */
    uint32_t peak_place; /* and its operation */
} ss_memory_chart;

/* Of the first recording, which has reached some operation. */
const ss_memory_chart *ss_memory_chart_of(ss_arena *arena, const ss_report_data *data);

#endif
